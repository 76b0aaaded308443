from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli.options import Data, Device, Force, Vocabulary
from surgscribe.core.writing import refuse_overwrite


def run(
    model: Annotated[Path, typer.Argument(help="A folder that `train` wrote.")],
    data: Data,
    out: Annotated[Path, typer.Option(help="The JSON Lines file to write.")],
    split: Annotated[
        str | None,
        typer.Option(help="all, or splits and sequences. By default test, if there is one."),
    ] = None,
    vocabulary: Vocabulary = None,
    device: Device = None,
    force: Force = False,
) -> None:
    """Caption scenes, each with its triplets and its evidence."""
    refuse_overwrite(out, force)

    from surgscribe.captioning import load_model

    predictions = load_model(model, device).caption(data, split, vocabulary=vocabulary)
    predictions.save(out, force)
    print(f"Wrote {len(predictions)} captions to {out}.")
