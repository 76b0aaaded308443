"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Device = Annotated[
    str | None, typer.Option(help="cpu, cuda or cuda:N. By default, a GPU where there is one.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace an earlier result.")]
Data = Annotated[Path, typer.Argument(help="A data set's folder, or a scenes.jsonl.")]
Features = Annotated[
    str | None, typer.Option(help="The folder of released features, where there are several.")
]
Vocabulary = Annotated[
    str | None, typer.Option(help="A built-in vocabulary or a TOML file, for reading triplets.")
]
