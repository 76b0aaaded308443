import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli.options import AsJson, Force, TableOut

logger = logging.getLogger(__name__)


def run(
    results: Annotated[
        list[Path], typer.Argument(help="Saved results, or folders that hold several.")
    ],
    metrics: Annotated[
        str, typer.Option(help="The metrics to show, where a task has them.")
    ] = "accuracy,f1,f1_all_classes,map",
    published: Annotated[bool, typer.Option(help="Quote the published figures.")] = True,
    out: TableOut = None,
    plots: Annotated[
        Path | None, typer.Option(help="A folder for scores against window and training data.")
    ] = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Put saved recognition results into one table, across encoders and tasks."""
    from surgscribe.core.table import check_table_path
    from surgscribe.studies.results import collect_results

    if out:
        check_table_path(out, force)
    overview = collect_results(results, metrics=metrics, quote=published)
    if plots and not overview.plot(plots, force):
        logger.warning("Nothing to plot: no model has several windows or amounts of training data.")
    if out:
        overview.table().save(out, force)
    print(json.dumps(overview.to_dict()) if as_json else overview)
