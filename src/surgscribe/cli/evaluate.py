import json
from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli import options


def run(
    source: Annotated[
        Path, typer.Argument(help="A model's folder, or a library that `describe` wrote.")
    ],
    data: options.Data,
    split: options.TestSplit = None,
    min_confidence: options.MinConfidence = None,
    per_class: options.PerClass = False,
    out: options.TableOut = None,
    device: options.Device = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
) -> None:
    """Score a model, or a described library, on the frames that have labels."""
    from surgscribe.core.table import check_table_path, show_tables
    from surgscribe.studies.evaluate import evaluate

    if out:
        check_table_path(out, force)
    result = evaluate(source, data, split, min_confidence=min_confidence, device=device)
    if out:
        result.save(out, force)
    print(
        json.dumps(result.to_dict()) if as_json else show_tables(result.tables()[: 2 + per_class])
    )
