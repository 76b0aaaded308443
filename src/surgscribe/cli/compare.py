import json
from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli import options


def run(
    runs: Annotated[
        list[str], typer.Argument(help="Files of predictions. NAME=FILE names a file's method.")
    ],
    references: Annotated[Path, typer.Option(help=options.REFERENCES_HELP)],
    method: Annotated[
        str | None, typer.Option(help="The method to test against the rest. By default, the first.")
    ] = None,
    metrics: options.Metrics = None,
    inputs: Annotated[
        str | None, typer.Option(help="The kind of input of the runs that state none.")
    ] = None,
    split: options.ScoredSplit = None,
    vocabulary: options.Vocabulary = None,
    resamples: Annotated[int, typer.Option(help="How many times to resample.")] = 10_000,
    seed: Annotated[int, typer.Option(help="The bootstrap's seed.")] = 0,
    all_tests: Annotated[
        bool, typer.Option("--all-tests", help="Show the tests of every metric, as --json does.")
    ] = False,
    out: options.TableOut = None,
    as_json: options.AsJson = False,
    force: options.Force = False,
) -> None:
    """Compare methods over seeds, with paired bootstraps over frames and over videos."""
    from surgscribe.core.table import check_table_path, save_tables, show_tables
    from surgscribe.studies.compare import compare_files

    if out:
        check_table_path(out, force)
    rankings = compare_files(
        runs,
        references,
        metrics,
        chosen=method,
        inputs=inputs,
        split=split,
        vocabulary=vocabulary,
        resamples=resamples,
        seed=seed,
    )
    tables = [table for ranking in rankings for table in ranking.tables(all_tests)]
    if out:
        save_tables(tables, out, force)
    summary = {"rankings": [ranking.to_dict() for ranking in rankings]}
    print(json.dumps(summary) if as_json else show_tables(tables))
