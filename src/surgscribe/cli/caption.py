from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli.options import Data, Device, Force, ModelFolder, TestSplit, Vocabulary
from surgscribe.core.writing import refuse_overwrite


def run(
    model: ModelFolder,
    data: Data,
    out: Annotated[Path, typer.Option(help="The JSON Lines file to write.")],
    split: TestSplit = None,
    detect: Annotated[
        bool, typer.Option("--detect", help="Find the instruments in the pictures; read no label.")
    ] = False,
    vocabulary: Vocabulary = None,
    device: Device = None,
    force: Force = False,
) -> None:
    """Caption scenes, each with its triplets and its evidence."""
    refuse_overwrite(out, force)

    from surgscribe.captioning import load_model

    predictions = load_model(model, device).caption(
        data, split, vocabulary=vocabulary, detect=detect
    )
    predictions.save(out, force)
    print(f"Wrote {len(predictions)} captions to {out}.")
