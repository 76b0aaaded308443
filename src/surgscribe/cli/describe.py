import json
from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli import options
from surgscribe.core.errors import SurgscribeError


def run(
    model: options.AnyModel,
    inputs: options.Recordings,
    out: Annotated[Path, typer.Option(help="The library: each recording gets a folder in it.")],
    min_confidence: options.MinConfidence = None,
    fps: options.SampledFps = 1.0,
    image_fps: Annotated[
        float | None, typer.Option(help="The rate at which images are numbered. Default: 1.")
    ] = None,
    prompts: options.PhasePrompts = None,
    phases: options.Phases = None,
    detections: Annotated[
        Path | None, typer.Option(help="Another detector's boxes: COCO results or YOLO text.")
    ] = None,
    evidence_from: Annotated[
        Path | None,
        typer.Option(help="The training data, to show its pictures of other patients as evidence."),
    ] = None,
    describe_unfamiliar: options.DescribeUnfamiliar = False,
    device: options.Device = None,
    scheduler: options.Scheduler = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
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
        min_confidence=min_confidence,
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
