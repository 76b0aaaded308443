from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli.options import Force


def run(
    out: Annotated[
        Path | None, typer.Option(help="Keep the data, model and captions in this folder.")
    ] = None,
    force: Force = False,
) -> None:
    """Train, caption and score on a synthetic procedure, with no download."""
    from surgscribe.studies.demo import run_demo

    print(run_demo(out, force))
