from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli.options import Force


def run(
    out: Annotated[
        Path | None, typer.Option(help="Keep the data, models, captions and report here.")
    ] = None,
    force: Force = False,
) -> None:
    """Train, score and write a report on a synthetic procedure, with no download."""
    from surgscribe.studies.demo import run_demo

    print(run_demo(out, force))
