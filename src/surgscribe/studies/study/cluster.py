"""Run a study's steps on the workers of a cluster, which file them in the study's own folder."""

import json
import logging
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.workers import load_once, run_jobs
from surgscribe.datasets.scenes import read_scenes
from surgscribe.studies.study.plan import Plan
from surgscribe.studies.study.schedule import Schedule
from surgscribe.studies.study.steps import Step, StepId

logger = logging.getLogger(__name__)

# PyTorch has one random state for a whole process, so a worker's threads must take turns.
_one_at_a_time = threading.Lock()


class _StudySpec(NamedTuple):
    """All that a worker needs to make the same schedule."""

    plan: str
    out: Path
    device: str | None

    def schedule(self) -> Schedule:
        plan = Plan.model_validate(json.loads(self.plan))
        data = read_scenes(str(plan.data), vocabulary=plan.vocabulary, features=plan.features)
        return Schedule(plan, data, self.out, self.device)


class ClusterRunner:
    def __init__(self, plan: Plan, out: Path, device: str | None, scheduler: str) -> None:
        table = plan.model_dump()
        paths = {"data": Path.exists, "vocabulary": Path.is_file, "encoder": Path.is_dir}
        for key, is_path in paths.items():  # The last two may also be names.
            if table[key] and is_path(path := Path(table[key])):
                table[key] = str(path.absolute())
        self._spec = _StudySpec(json.dumps(table, default=str), out.absolute(), device)
        self._scheduler = scheduler

    def estimate_seconds(self) -> float:
        """For one worker. It builds every graph, so that others find their images in the cache."""
        ((_, seconds),) = run_jobs(_estimate, [self._spec], self._scheduler)
        if isinstance(seconds, SurgscribeError):
            raise seconds
        return seconds

    def run_steps(self, steps: Sequence[Step]) -> None:
        """Do all that can be done, and then raise what failed."""
        distinct = {(step.folder, step.epochs, step.test_on): step for step in steps}
        left = [step for step in distinct.values() if not step.is_done]
        jobs = list(enumerate(step.id for step in left))
        ended, failures = run_jobs(partial(_run, self._spec), jobs, self._scheduler), []
        for count, ((number, id), failure) in enumerate(ended, start=1):
            if failure or (failure := _out_of_sight(left[number])):
                failures.append(f"{id}: {failure}")
            else:
                logger.info("[%d/%d] %s is done.", count, len(left), id)
        if failures:
            raise SurgscribeError("\n".join(failures))


def _out_of_sight(step: Step) -> SurgscribeError | None:
    for folder in (step.runs.parent, step.runs, step.folder):
        if folder.is_dir():
            list(folder.iterdir())  # Or NFS goes on remembering that the result was not there.
    if step.is_done:
        return None
    return SurgscribeError(
        f"A worker trained it, but the result is not in {step.folder}. "
        "Put the data, --out and SURGSCRIBE_CACHE on a disk that all machines share."
    )


def _estimate(spec: _StudySpec) -> float:
    with _one_at_a_time:
        return spec.schedule().estimate_seconds()


def _run(spec: _StudySpec, job: tuple[int, StepId]) -> None:
    with _one_at_a_time:
        step = load_once(_StudySpec.schedule, spec).step(job[1])
        with step.locked():
            step.run()
