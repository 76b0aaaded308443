from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli.options import AsJson, DataSets, Device, Features, Force, TrainOn, Vocabulary


def run(
    data: DataSets,
    out: Annotated[Path, typer.Option(help="The model's folder.")],
    model: Annotated[
        str | None, typer.Option(help="The captioner, such as grac or lookup.")
    ] = None,
    inputs: Annotated[
        str | None,
        typer.Option(help="visual, layout or labelled. By default visual, if there are pictures."),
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
    measure: Annotated[
        bool, typer.Option(help="With pictures, score the model on videos left out in turn.")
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
    """Learn whatever the labels hold, and measure the model. A killed run resumes."""
    from surgscribe.captioning import train

    trained = train(
        data,
        out,
        model=model,
        inputs=inputs,
        seed=seed,
        epochs=epochs,
        train_on=train_on,
        encoder=encoder,
        settings=dict(change.partition("=")[::2] for change in changes or ()),
        detector=detector,
        measure=measure,
        max_frames=max_frames,
        vocabulary=vocabulary,
        features=features,
        device=device,
        force=force,
    )
    card = trained.card
    if as_json:
        print(card.model_dump_json())
        return
    notes = [card.accuracy, *(card.measured or {}).get("notes", ())]
    if card.measured:
        notes.append(f"{out / 'card.md'} has its scores by video and by class.")
    print("\n".join(filter(None, [*notes, f"Saved the model to {out}."])))
