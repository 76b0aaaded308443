"""Turn a plan into steps, and run those that are not done."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from filelock import Timeout

from surgscribe.captioning.graphs import Recipe
from surgscribe.captioning.job import Job, recipe_for
from surgscribe.captioning.registry import CAPTIONERS
from surgscribe.core.errors import SurgscribeError, look_up, name_some
from surgscribe.datasets.scenes import SceneSet
from surgscribe.datasets.scenes.scene_set import sequences_of
from surgscribe.studies.study.plan import Plan
from surgscribe.studies.study.steps import Step, StepId

logger = logging.getLogger(__name__)

_SECONDS_TO_LEARN_A_FRAME = 0.05
"""Roughly, for a detector on two cores."""


class Fold(NamedTuple):
    train_on: tuple[str, ...]
    test_on: str


class Schedule:
    def __init__(self, plan: Plan, data: SceneSet, out: Path, device: str | None) -> None:
        self.plan, self.data = plan, data
        self._runs, self._device = out / "runs", device
        self._jobs: dict[tuple[Recipe, float], Job] = {}
        self._train_on = plan.train_on or data.training_splits
        self.scored_on = plan.test_on if plan.protocol == "holdout" else self._train_on
        self.folds = self._folds()
        self.trained = [name for name, method in plan.methods.items() if not method.top_evidence_of]

    def recipe(self, name: str) -> Recipe:
        method = self.plan.methods[trained := self.plan.methods[name].top_evidence_of or name]
        inputs = method.inputs or self.plan.inputs
        encoder = self.plan.encoder if inputs in (None, "visual", "pixels") else None
        return recipe_for(self.data, method.model or trained, inputs, encoder)

    def trials(self, name: str, fold: Fold) -> list[Step]:
        """One for each combination of the values to tune."""
        tune = self.plan.methods[name].tune
        choices = (dict(zip(tune, values, strict=True)) for values in product(*tune.values()))
        seed = self.plan.seeds[0]
        ids = (StepId(name, fold.train_on, seed, choice, None) for choice in choices if choice)
        return list(map(self.step, ids))

    def tuned(self, name: str, fold: Fold) -> dict[str, Any]:
        """The best trial's values, by its own criterion; the first trial's until all are done."""
        if not (trials := self.trials(name, fold)):
            return {}
        best = min(trials, key=_cost) if all(trial.is_done for trial in trials) else trials[0]
        settings = best.job.settings.model_dump()
        return {key: settings[key] for key in self.plan.methods[name].tune}

    def finals(self, name: str, fold: Fold) -> list[Step]:
        """One for each seed."""
        test_on = None if self.plan.methods[name].dev_only else fold.test_on
        choice = self.tuned(name, fold)
        ids = (StepId(name, fold.train_on, seed, choice, test_on) for seed in self.plan.seeds)
        return list(map(self.step, ids))

    def steps(self, name: str) -> list[Step]:
        stages = product((self.trials, self.finals), self.folds)
        return [step for stage, fold in stages for step in stage(name, fold)]

    def processor_seconds(self) -> float:
        steps = (step for name in self.trained for step in self.steps(name))
        return sum({k: v for step in steps for k, v in step.processor_seconds().items()}.values())

    def estimate_seconds(self) -> float:
        """Time one training step of each method that has work left."""
        total = 0.0
        for name in self.trained:
            steps = self.steps(name)
            if epochs := sum(step.epochs_left() for step in steps):
                job = steps[0].job
                seeing = _SECONDS_TO_LEARN_A_FRAME * len(job.corpus.examples)
                total += epochs * (
                    seeing if job.needs_detector else job.captioner().seconds_to_fit()
                )
        return total

    def stages(self) -> Iterator[list[Step]]:
        """Steps that can run side by side. Each list must be done before the next is asked for."""
        for stage in (self.trials, self.finals):
            pairs = product(self.trained, self.folds)
            yield [step for name, fold in pairs for step in stage(name, fold)]

    def _folds(self) -> list[Fold]:
        training = sequences_of(self.data.captioned(self._train_on))
        if self.plan.protocol == "leave-one-out":
            if len(training) < 2:
                raise SurgscribeError(f"Leaving one out needs two sequences in {self.data.path}.")
            return [Fold(tuple(s for s in training if s != out), out) for out in training]
        tested = sequences_of(self.data.select(self.plan.test_on))
        if shared := [sequence for sequence in tested if sequence in training]:
            raise SurgscribeError(
                f"{name_some(shared)} would be both trained and tested on. "
                "Change train_on or test_on so that they share no sequence."
            )
        return [Fold(training, self.plan.test_on)]

    def step(self, id: StepId) -> Step:
        name, train_on, seed, choice, test_on = id
        method, recipe = self.plan.methods[name], self.recipe(name)
        model, changes = method.model or name, method.settings | choice
        entry = look_up(CAPTIONERS, model, "model")
        settings = entry.settings(changes)
        # Graphs are the slow part of a job, and most methods need the same ones.
        if (kind := (recipe, entry.captioner.reach(settings))) not in self._jobs:
            self._jobs[kind] = Job.prepare(
                self.data, model, changes, recipe, self._train_on, seed, self._device
            )
        corpus = self._jobs[kind].corpus.only(train_on)
        job = replace(self._jobs[kind], name=model, settings=settings, seed=seed, corpus=corpus)
        step = Step(job, self._runs, method.epochs, id, changes)
        if test_on is None and not step.selects:
            raise SurgscribeError(
                f"Method {name!r} does not choose a duration, so it cannot use tune or dev_only."
            )
        return step


def run_steps(steps: Sequence[Step]) -> None:
    """Processes that share a folder share its work: each passes over steps that another holds, and
    waits for those only at the end."""
    for wait in (False, True):
        for number, step in enumerate(steps, start=1):
            with suppress(Timeout), step.locked(wait):
                if not step.is_done:
                    logger.info("[%d/%d] %s", number, len(steps), step.id)
                    step.run()


def _cost(trial: Step) -> tuple[float, float]:
    """Few development scenes often give equal CIDEr-D, and then the loss decides."""
    selection = trial.selection()
    assert selection is not None
    chosen = selection.history[selection.epochs - 1]
    return chosen.cost(trial.job.settings.model_dump()["select_by"]), chosen.cost("loss")
