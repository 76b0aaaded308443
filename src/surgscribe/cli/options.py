"""Options that several commands share."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Device = Annotated[
    str | None, typer.Option(help="cpu, cuda or cuda:N. By default, a GPU where there is one.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace an earlier result.")]
