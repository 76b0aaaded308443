"""A study from its file to its report."""

import logging
from pathlib import Path

from surgscribe.captioning.job import locked
from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.names import Names, whole_numbers, with_commas
from surgscribe.core.writing import check_folder
from surgscribe.datasets.scenes import SceneSet, read_scenes
from surgscribe.studies.study.cluster import ClusterRunner
from surgscribe.studies.study.outcomes import Outcomes
from surgscribe.studies.study.plan import BUILT_IN, built_in_file, read_plan
from surgscribe.studies.study.report import Report, build_report
from surgscribe.studies.study.schedule import Schedule, run_steps

logger = logging.getLogger(__name__)


class Study:
    """`plan` is a TOML file or the name of a built-in study. The other arguments replace its own.

    Running it again in the same folder trains only what is new, changed or was interrupted.
    With `scheduler`, the workers of that Dask cluster do the training.
    """

    def __init__(
        self,
        plan: str | Path,
        data: str | Path | SceneSet | None,
        out: str | Path,
        *,
        inputs: str | None = None,
        features: str | None = None,
        seeds: Names | int | None = None,
        protocol: str | None = None,
        train_on: Names | None = None,
        device: str | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.out = Path(out)
        check_folder(self.out / "report", force=True)
        scenes = data if isinstance(data, SceneSet) else None
        if scenes is not None and scheduler:
            raise SurgscribeError("A cluster's workers read the data themselves. Give its path.")
        changes = {
            "data": data and str(data) if scenes is None else str(scenes.path),
            "inputs": inputs,
            "features": features,
            "seeds": None if seeds is None else whole_numbers(seeds, "seeds"),
            "protocol": protocol,
            "train_on": with_commas(train_on),
        }
        is_built_in = plan in BUILT_IN
        chosen = read_plan(built_in_file(str(plan)) if is_built_in else Path(plan), changes)
        if chosen.data is None:
            raise SurgscribeError(f"{plan} names no data. Give a data set's folder after it.")
        if scenes is None:
            scenes = read_scenes(
                chosen.data, vocabulary=chosen.vocabulary, features=chosen.features
            )
        if is_built_in:
            chosen = read_plan(built_in_file(str(plan), scenes.name), changes)
        self.schedule = Schedule(chosen, scenes, self.out, device)
        self._cluster = (
            None if scheduler is None else ClusterRunner(chosen, self.out, device, scheduler)
        )

    def __repr__(self) -> str:
        plan = self.schedule.plan
        return f"<Study {plan.title!r} of {name_some(plan.methods)} in {self.out}>"

    def estimate_minutes(self) -> float:
        """Of the work that is left. It also checks every method, and writes nothing."""
        return (self._cluster or self.schedule).estimate_seconds() / 60

    def run(self) -> Report:
        logger.info("About %.0f min of training are left.", self.estimate_minutes())
        run = self._cluster.run_steps if self._cluster else run_steps
        for steps in self.schedule.stages():
            run(steps)
        with locked(self.out / "runs" / "report.lock"):
            report = build_report(Outcomes(self.schedule))
            report.save(self.out / "report")
        return report
