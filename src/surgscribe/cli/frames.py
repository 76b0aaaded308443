from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli.options import AsJson, Force


def run(
    video: Annotated[
        list[Path], typer.Argument(help="A video file, or one operation's parts or folder.")
    ],
    out: Annotated[Path, typer.Option(help="The folder to write.")],
    fps: Annotated[float, typer.Option(help="Images for each second of video.")] = 1.0,
    image_format: Annotated[str, typer.Option("--format", help="jpg, or png (lossless).")] = "jpg",
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Extract a video's frames as images that sort in time order."""
    from surgscribe.video.extraction import extract_frames

    result = extract_frames(video, out, fps, image_format=image_format, force=force)
    summary = f"Wrote {result.frames} images from {result.duration:.2f} s of video to {out}."
    print(dumps(asdict(result)) if as_json else summary)
