from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli.options import Data, Device, Force, ModelFolder


def run(
    model: ModelFolder,
    data: Data,
    out: Annotated[Path, typer.Option(help="The folder for the model with the larger memory.")],
    split: Annotated[
        str | None,
        typer.Option(help="all, or splits and sequences. By default, the training ones."),
    ] = None,
    device: Device = None,
    force: Force = False,
) -> None:
    """Add annotated scenes to a model's memory, without training it again."""
    from surgscribe.captioning import load_model
    from surgscribe.core.writing import check_folder

    check_folder(out, force)
    larger = load_model(model, device).remember(data, split)
    larger.save(out, force)
    assert larger.captioner
    print(f"Saved the model to {out}. It remembers {len(larger.captioner.corpus.examples)} scenes.")
