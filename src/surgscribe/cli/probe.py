from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli import options
from surgscribe.cli.reporting import report
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import whole_numbers


def run(
    data: options.LabelledData,
    encoder: options.Encoder,
    task: options.Task = "phase",
    percent: Annotated[
        str, typer.Option(help="Shares of the training videos, such as 10,50,100. By default, 100.")
    ] = "",
    shots: Annotated[str, typer.Option(help="Examples a class, such as 1,4,16.")] = "",
    seeds: Annotated[int, typer.Option(help="Random draws of each share or number of shots.")] = 5,
    window: Annotated[int, typer.Option(help="Frames in a window.")] = 32,
    split: Annotated[
        str | None, typer.Option(help="The videos to test on: test (the default), all, or 49-80.")
    ] = None,
    train_on: Annotated[
        str | None, typer.Option(help="The videos to train on: train (the default), or 1-40.")
    ] = None,
    leave_one_out: Annotated[
        bool, typer.Option("--leave-one-out", help="Test each video after training on the others.")
    ] = False,
    fold: options.Fold = None,
    footage: options.Footage = None,
    fps: options.Fps = None,
    ignore_class: options.IgnoreClass = None,
    null_triplets: options.NullTriplets = True,
    precision: options.Precision = "auto",
    device: options.Device = None,
    save: Annotated[
        Path | None, typer.Option(help="A folder for the probe fitted on all training videos.")
    ] = None,
    per_class: options.PerClass = False,
    out: options.ResultOut = None,
    as_json: options.AsJson = False,
    force: options.Force = False,
) -> None:
    """Train a linear classifier on an encoder's frozen embeddings, and score it."""
    from surgscribe.core.writing import check_folder
    from surgscribe.datasets.labels import read_labels
    from surgscribe.encoders import load_encoder
    from surgscribe.recognition.probing import evaluate_probe
    from surgscribe.recognition.results import check_destination

    percents, examples = whole_numbers(percent, "--percent"), whole_numbers(shots, "--shots")
    if out:
        check_destination(out, force)
    if save:
        check_folder(save, force)
        if out and (
            out.resolve().is_relative_to(save.resolve()) or out.resolve() in save.resolve().parents
        ):
            raise SurgscribeError(f"{out} and {save} overlap. Give --out and --save a folder each.")
    labels = read_labels(data, task, fold=fold, fps=fps, footage=footage)
    result = evaluate_probe(
        labels.without(ignore_class or ()),
        load_encoder(encoder, device=device, precision=precision),
        split=split,
        train_on=train_on,
        leave_one_out=leave_one_out,
        window=window,
        percents=percents,
        shots=examples,
        seeds=seeds,
        null_triplets=null_triplets,
    )
    if save:
        result.fit_probe().save(save, force)
    report(result, out, force, per_class, as_json)
