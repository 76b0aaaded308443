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
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask cluster, such as tcp://node1:8786."),
]
Vocabulary = Annotated[
    str | None, typer.Option(help="A built-in vocabulary or a TOML file, for reading triplets.")
]
ModelFolder = Annotated[Path, typer.Argument(help="A folder that `train` wrote.")]
Recordings = Annotated[
    list[Path], typer.Argument(help="Videos, image folders, or folders of them.")
]
TestSplit = Annotated[
    str | None, typer.Option(help="all, or splits and sequences. By default test, if there is one.")
]
TrainOn = Annotated[
    str | None, typer.Option(help="all, or splits and sequences with commas between.")
]

DataSets = Annotated[
    list[Path], typer.Argument(help="Data sets: folders, exports, or tables of intervals.")
]

# Describing pictures.
AnyModel = Annotated[
    str, typer.Argument(help="A folder from `train` or `probe --save`, or an encoder.")
]
MinConfidence = Annotated[
    float | None,
    typer.Option(
        help="State only what has this chance; 0 states every best guess in full. By default, as "
        "much as keeps eight statements in ten right."
    ),
]
SampledFps = Annotated[float, typer.Option(help="Frames a second to look at.")]
PhasePrompts = Annotated[
    Path | None, typer.Option(help="For an encoder: a file with a sentence for each phase.")
]
Phases = Annotated[
    str | None,
    typer.Option(help="For an encoder: cholec80, autolaparo, or names with commas between."),
]
DescribeUnfamiliar = Annotated[
    bool,
    typer.Option(
        "--describe-unfamiliar",
        help="Also describe frames unlike surgery or the training data. They may show people.",
    ),
]

# Scoring captions.
REFERENCES_HELP = "A file of reference captions, or a data set's folder or CVAT export."
Metrics = Annotated[
    str | None,
    typer.Option(help="Such as cider_d,bleu4, or bleu, language or factual. By default, all."),
]
ScoredSplit = Annotated[
    str | None,
    typer.Option(help="The data set's split or sequences. By default, the predictions' own."),
]
TableOut = Annotated[Path | None, typer.Option(help="Save the table as .json, .csv, .md or .tex.")]

# Recognising classes.
Task = Annotated[
    str, typer.Option(help="phase, step, action, tool, instrument, triplet, verb or target.")
]
Fold = Annotated[
    int | None, typer.Option(help="A cross-validation fold of CholecT50, GraSP or MultiBypass140.")
]
NullTriplets = Annotated[bool, typer.Option(help="Count the six null triplets in the triplet mAP.")]
PerClass = Annotated[bool, typer.Option("--per-class", help="Also print each class's figures.")]
ResultOut = Annotated[
    Path | None,
    typer.Option(help="A folder for scores, predictions and plots, or a .json, .csv, .md or .tex."),
]
LabelledData = Annotated[
    Path, typer.Argument(help="A data set's folder as downloaded, or a CSV of labelled intervals.")
]
Encoder = Annotated[str, typer.Option(help="A Hugging Face name, a folder, or kind:argument.")]
Precision = Annotated[str, typer.Option(help="auto, float32, bfloat16, half-int8 or int8.")]
Footage = Annotated[
    Path | None, typer.Option(help="The folder of videos or frames, if it is not in DATA.")
]
Fps = Annotated[
    float | None, typer.Option(help="Frames a second to score. By default, the data set's own.")
]
IgnoreClass = Annotated[
    list[str] | None, typer.Option(help="Leave out a class and its frames. May be repeated.")
]
