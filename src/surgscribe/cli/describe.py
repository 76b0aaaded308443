import json
from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli.options import AsJson, Device, Force, Recordings, Scheduler
from surgscribe.core.errors import SurgscribeError


def run(
    model: Annotated[
        str, typer.Argument(help="A folder from `train` or `probe --save`, or an encoder.")
    ],
    inputs: Recordings,
    out: Annotated[Path, typer.Option(help="The library: each recording gets a folder in it.")],
    fps: Annotated[float, typer.Option(help="Frames a second to look at.")] = 1.0,
    image_fps: Annotated[
        float | None, typer.Option(help="The rate at which images are numbered. Default: 1.")
    ] = None,
    prompts: Annotated[
        Path | None, typer.Option(help="For an encoder: a file with a sentence for each phase.")
    ] = None,
    phases: Annotated[
        str | None,
        typer.Option(help="For an encoder: cholec80, autolaparo, or names with commas between."),
    ] = None,
    detections: Annotated[
        Path | None, typer.Option(help="Another detector's boxes: COCO results or YOLO text.")
    ] = None,
    evidence_from: Annotated[
        Path | None,
        typer.Option(help="The training data, to show its pictures of other patients as evidence."),
    ] = None,
    describe_unfamiliar: Annotated[
        bool,
        typer.Option(
            "--describe-unfamiliar",
            help="Also describe frames unlike the training data. They may show faces.",
        ),
    ] = False,
    device: Device = None,
    scheduler: Scheduler = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Turn recordings into timelines and reports. If it is killed, the same command resumes."""
    from surgscribe.review.describing import describe

    result = describe(
        model,
        inputs,
        out,
        fps=fps,
        image_fps=image_fps,
        prompts=prompts,
        phases=phases,
        detections=detections,
        evidence_from=evidence_from,
        describe_unfamiliar=describe_unfamiliar,
        device=device,
        scheduler=scheduler,
        force=force,
    )
    reports = {name: str(result.report(name)) for name in result.names}
    if as_json:
        print(
            json.dumps({"reports": reports, "reused": result.reused, "failures": result.failures})
        )
    else:
        print("".join(f"{path}\n" for path in reports.values()), end="")
    if result.failures:
        raise SurgscribeError("\n  ".join(["These could not be described:", *result.failures]))
