import json
from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli import options


def run(
    model: options.AnyModel,
    inputs: Annotated[list[Path], typer.Argument(help="Pictures, clips, or folders of them.")],
    min_confidence: options.MinConfidence = None,
    fps: options.SampledFps = 1.0,
    image_fps: Annotated[
        float | None,
        typer.Option(help="Take a folder's images as one clip, numbered at this rate."),
    ] = None,
    prompts: options.PhasePrompts = None,
    phases: options.Phases = None,
    describe_unfamiliar: options.DescribeUnfamiliar = False,
    device: options.Device = None,
    as_json: options.AsJson = False,
) -> None:
    """Print a caption for each picture, and for each second of a clip. Nothing is written."""
    from surgscribe.captioning import load_model
    from surgscribe.core.escaping import printable

    scenes = load_model(model, device, prompts=prompts, phases=phases).predict(
        inputs,
        min_confidence=min_confidence,
        fps=fps,
        image_fps=image_fps,
        describe_unfamiliar=describe_unfamiliar,
    )
    if as_json:
        print(json.dumps({"scenes": scenes.records()}))
        return
    for scene in scenes:
        phase = f" [{scene.phase}]" if scene.phase and scene.labelled.instruments else ""
        print(
            printable(f"{scene.id}: {scene.caption or f'(not described: {scene.status})'}{phase}")
        )
