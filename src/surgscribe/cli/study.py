from pathlib import Path
from typing import Annotated

import typer

from surgscribe.cli.options import Device, Features, Scheduler, TrainOn


def run(
    plan: Annotated[str, typer.Argument(help="grac-paper, cross-validation, or a TOML file.")],
    out: Annotated[Path, typer.Option(help="The folder for its runs and its report.")],
    data: Annotated[Path | None, typer.Argument(help="A data set, in place of the file's.")] = None,
    inputs: Annotated[str | None, typer.Option(help="visual, layout, labelled or pixels.")] = None,
    features: Features = None,
    seed: Annotated[list[int] | None, typer.Option(help="Repeat it for several seeds.")] = None,
    protocol: Annotated[str | None, typer.Option(help="holdout or leave-one-out.")] = None,
    train_on: TrainOn = None,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Only say how long it would take.")
    ] = False,
    device: Device = None,
    scheduler: Scheduler = None,
) -> None:
    """Train and compare many captioners. Run again, it does only what is new or unfinished."""
    from surgscribe.studies.study import Study

    study = Study(
        plan,
        data,
        out,
        inputs=inputs,
        features=features,
        seeds=seed or None,
        protocol=protocol,
        train_on=train_on,
        device=device,
        scheduler=scheduler,
    )
    if estimate:
        print(f"About {study.estimate_minutes():.0f} minutes of training are left.")
    else:
        print(f"{study.run()}\n\nThe report is {out / 'report' / 'report.html'}.")
