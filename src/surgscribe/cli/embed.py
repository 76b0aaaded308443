from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli.options import AsJson, Device, Force, Precision, Recordings, Scheduler
from surgscribe.core.errors import SurgscribeError


def run(
    inputs: Recordings,
    encoder: Annotated[str, typer.Option(help="A model's name or folder, or a plug-in.")],
    fps: Annotated[
        float | None,
        typer.Option(
            help="Samples a second of video, and the rate of numbered images. Default: 1."
        ),
    ] = None,
    window: Annotated[
        int | None, typer.Option(help="Frames in a window. Default: 16 for SurgCLIP, else 1.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Also export .npz files to this folder.")] = None,
    precision: Precision = "auto",
    device: Device = None,
    scheduler: Scheduler = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Embed recordings into the cache that every task, window and prompt set shares."""
    from surgscribe.encoders.embedding import embed_recordings
    from surgscribe.video.sources import find_recordings

    recordings = find_recordings(inputs, fps)
    report = embed_recordings(
        encoder,
        recordings,
        fps=1.0 if fps is None else fps,
        window=window,
        out=out,
        force=force,
        device=device,
        precision=precision,
        scheduler=scheduler,
    )
    summary = (
        f"{sum(report.frames.values())} frames are in the cache, "
        f"{report.encoded} of them newly encoded in {report.precision}."
    )
    print(dumps(asdict(report)) if as_json else summary)
    if report.failures:
        raise SurgscribeError("\n".join(report.failures))
