import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surgscribe.cli.options import AsJson, Force

if TYPE_CHECKING:
    from surgscribe.recognition.results import Result

Task = Annotated[
    str, typer.Option(help="phase, step, action, tool, instrument, triplet, verb or target.")
]
Fold = Annotated[
    int | None, typer.Option(help="A cross-validation fold of CholecT50, GraSP or MultiBypass140.")
]
NullTriplets = Annotated[bool, typer.Option(help="Count the six null triplets in the triplet mAP.")]
PerClass = Annotated[bool, typer.Option("--per-class", help="Also print each class's figures.")]
Out = Annotated[
    Path | None,
    typer.Option(help="A folder for scores, predictions and plots, or a .json, .csv, .md or .tex."),
]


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
    out: Out = None,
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


def report(result: "Result", out: Path | None, force: bool, per_class: bool, as_json: bool) -> None:
    if out:
        result.save(out, force)
    print(
        json.dumps(result.to_dict()) if as_json else "\n\n".join(map(str, result.tables(per_class)))
    )
