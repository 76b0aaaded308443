from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli.options import AsJson, Data, Device, Features, Force, TrainOn, Vocabulary


def run(
    data: Data,
    out: Annotated[Path, typer.Option(help="The model's folder.")],
    model: Annotated[
        str | None, typer.Option(help="The captioner, such as grac or lookup.")
    ] = None,
    inputs: Annotated[
        str | None,
        typer.Option(help="visual, layout or labelled. By default visual, if there are pixels."),
    ] = None,
    seed: Annotated[int, typer.Option(help="The random seed.")] = 1,
    epochs: Annotated[
        int | None, typer.Option(help="Train once for this long, instead of choosing a duration.")
    ] = None,
    train_on: TrainOn = None,
    encoder: Annotated[
        str | None, typer.Option(help="The backbone, in place of DINOv2 and ResNet-18.")
    ] = None,
    detector: Annotated[
        bool, typer.Option(help="With pictures, also fit the detector that `describe` needs.")
    ] = True,
    max_frames: Annotated[
        int, typer.Option(help="With a detector: the most frames to learn from.")
    ] = 4000,
    features: Features = None,
    vocabulary: Vocabulary = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the captioner."),
    ] = None,
    device: Device = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Train a captioner on annotated scenes. If it is killed, the same command resumes."""
    from surgscribe.datasets.scenes import read_scenes

    scenes = read_scenes(data, vocabulary=vocabulary, features=features)

    from surgscribe.captioning import train

    trained = train(
        scenes,
        out,
        model=model,
        inputs=inputs,
        seed=seed,
        epochs=epochs,
        train_on=train_on,
        encoder=encoder,
        settings=dict(change.partition("=")[::2] for change in changes or ()),
        detector=detector,
        max_frames=max_frames,
        device=device,
        force=force,
    )
    print(trained.card.model_dump_json() if as_json else f"Saved the model to {out}.")
