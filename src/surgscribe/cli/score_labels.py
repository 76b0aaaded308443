from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli.options import AsJson, Fold, Force, NullTriplets, PerClass, ResultOut, Task
from surgscribe.cli.reporting import report


def run(
    predictions: Annotated[
        Path, typer.Argument(help="A folder with a text file for each video, or one table.")
    ],
    truth: Annotated[
        Path, typer.Argument(help="A data set's folder, or files as for predictions.")
    ],
    task: Task = "phase",
    split: Annotated[
        str | None, typer.Option(help="A standard split, or videos such as 49-80.")
    ] = None,
    fold: Fold = None,
    first_class: Annotated[
        int | None, typer.Option(help="The predictions' number for the first class, such as 0.")
    ] = None,
    frame_step: Annotated[
        int, typer.Option(help="Multiply the predictions' frame numbers, such as by 25.")
    ] = 1,
    partial: Annotated[
        bool, typer.Option("--partial", help="Score the frames that both sides have.")
    ] = False,
    relaxed: Annotated[
        int, typer.Option(help="Add figures that forgive this many frames at each transition.")
    ] = 0,
    null_triplets: NullTriplets = True,
    name: Annotated[str | None, typer.Option(help="The model's name in tables.")] = None,
    per_class: PerClass = False,
    out: ResultOut = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Score per-frame predictions: accuracy and F1, or mAP for tools and triplets."""
    from surgscribe.recognition.results import check_destination
    from surgscribe.studies.score_labels import score_labels

    if out:
        check_destination(out, force)
    result = score_labels(
        predictions,
        truth,
        task,
        split=split,
        fold=fold,
        first_class=first_class,
        frame_step=frame_step,
        partial=partial,
        relaxed=relaxed,
        null_triplets=null_triplets,
        name=name,
    )
    report(result, out, force, per_class, as_json)
