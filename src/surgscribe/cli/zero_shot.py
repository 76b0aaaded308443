from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli import options
from surgscribe.cli.reporting import report
from surgscribe.core.names import whole_numbers


def run(
    data: options.LabelledData,
    encoder: options.Encoder,
    task: options.Task = "phase",
    prompts: Annotated[
        Path | None, typer.Option(help="A line for each class, JSON, or SurgLaVi's annotations.")
    ] = None,
    own_prompts: Annotated[
        bool, typer.Option("--own-prompts", help="Declare these the encoder's authors' prompts.")
    ] = False,
    window: Annotated[str, typer.Option(help="Frames in a window, or several: 1,8,16,32.")] = "16",
    split: Annotated[
        str | None, typer.Option(help="test (the default), all, or videos such as 49-80.")
    ] = None,
    fold: options.Fold = None,
    footage: options.Footage = None,
    fps: options.Fps = None,
    ignore_class: options.IgnoreClass = None,
    null_triplets: options.NullTriplets = True,
    precision: options.Precision = "auto",
    device: options.Device = None,
    per_class: options.PerClass = False,
    out: options.ResultOut = None,
    as_json: options.AsJson = False,
    force: options.Force = False,
) -> None:
    """Recognise a data set's classes from prompts alone, and score that."""
    from surgscribe.datasets.labels import read_labels
    from surgscribe.encoders import load_encoder
    from surgscribe.recognition.results import check_destination
    from surgscribe.recognition.zero_shot import evaluate_zero_shot

    windows = whole_numbers(window, "--window")
    if out:
        check_destination(out, force)
    labels = read_labels(data, task, fold=fold, fps=fps, footage=footage)
    result = evaluate_zero_shot(
        labels.without(ignore_class or ()),
        load_encoder(encoder, device=device, precision=precision),
        split=split,
        windows=windows,
        prompts=prompts,
        own_prompts=own_prompts,
        null_triplets=null_triplets,
    )
    report(result, out, force, per_class, as_json)
