"""What a study's finished steps said, by method and seed, and its scores."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from surgscribe.captioning import Caption, Predictions
from surgscribe.core.parser import TripletParser
from surgscribe.core.scene import Facts
from surgscribe.scoring import CaptionScores
from surgscribe.studies.compare import Comparison, compare_scores
from surgscribe.studies.score import score_predictions
from surgscribe.studies.study.schedule import Schedule
from surgscribe.studies.study.steps import Step


class ParsedCaption(NamedTuple):
    """One caption beside its reference, as triplets."""

    caption: Caption
    stated: Facts
    true: Facts
    retrieved: list[Facts]


class Outcomes:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule, self.data = schedule, schedule.data
        self.scenes = {scene.id: scene for scene in self.data.scenes}
        self.parser = TripletParser(self.data.vocabulary)
        self.steps = cache(self._steps)
        self.predictions = cache(self._predictions)
        self.scores = cache(self._scores)
        self.comparison = cache(self._comparison)

    def parsed(self, captions: Iterable[Caption]) -> list[ParsedCaption]:
        def facts(text: str | None) -> Facts:
            return self.parser.parse(text or "").triplets

        return [
            ParsedCaption(
                caption,
                facts(caption.text),
                facts(self.scenes[caption.id].caption),
                [facts(scene.caption) for scene in caption.evidence],
            )
            for caption in captions
        ]

    def names_absent(self, frame: ParsedCaption) -> bool:
        """Whether the caption names an instrument that is not in the scene."""
        present = {tool.name for tool in self.scenes[frame.caption.id].instruments}
        return not present.issuperset(self.parser.parse(frame.caption.text).mentions)

    def _steps(self, name: str) -> list[tuple[Step, ...]]:
        """For each seed, the step of each fold."""
        name = self.schedule.plan.methods[name].top_evidence_of or name
        by_fold = (self.schedule.finals(name, fold) for fold in self.schedule.folds)
        return list(zip(*by_fold, strict=True))

    def _predictions(self, name: str) -> list[Predictions]:
        """For each seed, the captions of all folds together."""
        recipe, runs = self.schedule.recipe(name), []
        for steps in self.steps(name):
            captions = [caption for step in steps for caption in step.captions()]
            if self.schedule.plan.methods[name].top_evidence_of:
                captions = [caption.top_evidence(self.parser) for caption in captions]
            run = {
                "model": name,
                "inputs": recipe.inputs,
                "encoder": recipe.source,
                "seed": steps[0].job.seed,
                "data": self.data.name,
                **self.data.vocabulary.stamp(),
                "split": self.schedule.scored_on,
            }
            sequences = tuple(self.scenes[caption.id].sequence for caption in captions)
            # The schedule refuses a fold that would test on a sequence it trains on.
            runs.append(Predictions(tuple(captions), sequences, frozenset(), run))
        return runs

    def _scores(self, name: str) -> list[CaptionScores]:
        return [score_predictions(run, self.data, floor=False) for run in self.predictions(name)]

    def _comparison(self, names: tuple[str, ...]) -> Comparison:
        """The last method against each of the others."""
        return compare_scores({name: self.scores(name) for name in names}, names[-1])
