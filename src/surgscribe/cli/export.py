from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli import options


def run(
    source: Annotated[
        Path, typer.Argument(help="A library or a recording's folder from describe, or a data set.")
    ],
    out: Annotated[Path, typer.Option(help="The folder to write.")],
    format: Annotated[str, typer.Option(help="cvat, coco or scenes.")] = "scenes",
    split: Annotated[str, typer.Option(help="all, or splits and sequences.")] = "all",
    vocabulary: options.Vocabulary = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
) -> None:
    """Write predictions or a data set as CVAT, COCO or scenes.jsonl, with their pictures."""
    from surgscribe.review.export import export

    result = export(source, out, format, split=split, vocabulary=vocabulary, force=force)
    lines = [f"Wrote {result.scenes} scenes and {result.pictures} pictures to {out}."]
    if result.withheld:
        lines.append(f"Left out {result.withheld} frames whose pictures may not be shown.")
    if format == "cvat":
        lines.append(
            "In CVAT, make a task from images/ with labels.json as its raw labels, and upload "
            'annotations.xml as "CVAT 1.1".'
        )
    print(dumps(asdict(result), default=str) if as_json else "\n".join(lines))
