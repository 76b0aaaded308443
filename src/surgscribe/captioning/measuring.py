"""Measure a perception on its own training videos, each left out in turn, and calibrate it so."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from surgscribe.captioning.predictor import usual_step
from surgscribe.captioning.statements import AIM, UNMEASURED_CAUTION, Rule, stated
from surgscribe.core.errors import name_some
from surgscribe.core.names import label
from surgscribe.core.scene import UNLABELLED, Scene, claims_about
from surgscribe.encoders.cache import Vectors
from surgscribe.perception.calibration import Calibration, Cues
from surgscribe.perception.guesses import with_guesses
from surgscribe.perception.observation import Observation
from surgscribe.perception.perception import Perception
from surgscribe.perception.training import Example, phase_order
from surgscribe.scoring.evaluation import Evaluation
from surgscribe.scoring.scenes import commonest_answer, score_scenes
from surgscribe.scoring.statements import Pair, can_judge, is_right

T = TypeVar("T")
_Frame = tuple[Observation, Cues | None, Scene]
"""What was seen, its cues if it was described, and its label."""

LEAST_VIDEOS = 3
_MOST_FOLDS = 4
_CAUTIONS = (0.0, *np.geomspace(0.05, 20, 24).round(3).tolist())
_WEAK_F1 = 0.5
TOO_FEW = (
    "This model learned from too few operations to measure how often it is right: that takes "
    f"{LEAST_VIDEOS}. So it says little, and even that may be wrong."
)


class Trial(NamedTuple):
    """A perception, and what it saw in the labelled videos that it had not trained on."""

    perception: Perception
    truth: list[Scene]
    observations: list[Observation]

    @classmethod
    def of(cls, perception: Perception, examples: Sequence[Example]) -> "Trial":
        seen = [perception.observe(scene.unlabelled(), frame, True) for scene, frame in examples]
        return cls(perception, [scene for scene, _ in examples], seen)


class Measured(NamedTuple):
    perception: Perception
    caution: float
    evaluation: Evaluation


def folds_of(scenes: Sequence[Scene]) -> list[set[str]]:
    """Videos with like labels are dealt out in turn, so that each fold gets some of every kind."""
    kinds = {scene.sequence: (*scene.labelled[:2], bool(scene.phase)) for scene in scenes}
    names, count = sorted(kinds, key=kinds.__getitem__), min(len(kinds), _MOST_FOLDS)
    return [set(names[start::count]) for start in range(count if count >= LEAST_VIDEOS else 0)]


def measure(perception: Perception, trials: Sequence[Trial]) -> Measured:
    """`perception` learned from all videos, and is calibrated on all trials. To score a trial, its
    order of phases, calibration and caution are learned from the other trials alone."""
    card = perception.card

    def others(own: int, values: Sequence[list[T]]) -> list[T]:
        return [value for at, some in enumerate(values) if at != own for value in some]

    phases = [
        [
            (s, o.phases)
            for s, o in zip(t.truth, t.observations, strict=True)
            if s.phase and len(o.phases)
        ]
        for t in trials
    ]

    def with_order(model: Perception, known: list[tuple[Scene, Vectors]]) -> Perception:
        if not (model.phase_classifier and known):
            return model
        scenes, chances = zip(*known, strict=True)
        return replace(model, phase_order=phase_order(scenes, card, chances))

    seen = [
        _over_time(with_order(t.perception, others(at, phases)), t) for at, t in enumerate(trials)
    ]
    cued = [[(cues, truth) for _, cues, truth in frames if cues] for frames in seen]

    def guessed(frames: list[_Frame], calibration: Calibration) -> list[Pair]:
        return [
            (with_guesses(one, cues, calibration, card) if cues else one.scene, truth)
            for one, cues, truth in frames
        ]

    guesses = [
        guessed(frames, Calibration.fit(others(at, cued), card)) for at, frames in enumerate(seen)
    ]
    tallies = [_tallies(pairs, bool(card.actions)) for pairs in guesses]
    predicted, truth, floor = [], [], []
    for at, (trial, pairs) in enumerate(zip(trials, guesses, strict=True)):
        rule, model = Rule(_caution(others(at, tallies))), trial.perception
        speaks = UNLABELLED._replace(instruments=bool(card.classes), actions=bool(card.actions))
        usual = commonest_answer(others(at, [t.truth for t in trials]), bool(card.actions))
        for scene, given in pairs:
            # Labels that only this video has could not have been learned, and are not asked for.
            known = given.labelled
            known = known._replace(
                instruments=known.instruments and bool(model.detector),
                actions=known.actions
                and bool(model.actions and model.actions.videos[:, :-1].any()),
            )
            phase = given.phase if model.phase_classifier else None
            predicted.append(replace(stated(scene, rule), labelled=speaks))
            truth.append(replace(given, labelled=known, phase=phase))
            floor.append(usual)
    perception = with_order(perception, others(-1, phases))
    perception = replace(perception, calibration=Calibration.fit(others(-1, cued), card))
    return Measured(
        perception, _caution(others(-1, tallies)), score_scenes(predicted, truth, floor)
    )


def accuracy_in_words(evaluation: Evaluation) -> str:
    def operations(metric: str) -> str:
        count = sum(metric in scores for scores in evaluation.by_video.values())
        return f"On {count} operation{'s' * (count > 1)} that it had not seen"

    sentences = []
    if (precision := evaluation.get("statement_precision")) is not None:
        sentences.append(
            f"{operations('statement_precision')}, {precision:.0%} of this model's statements "
            "about instruments were right. Where it is unsure, it says less."
        )
    if (accuracy := evaluation.get("phase_accuracy")) is not None:
        start = "It" if sentences else f"{operations('phase_accuracy')}, this model"
        sentences.append(f"{start} named the phase rightly {accuracy:.0%} of the time.")
    return " ".join(sentences) or TOO_FEW


def wanting_labels(evaluation: Evaluation) -> str:
    """The classes that too few videos show, or that the model mostly misses, commonest first."""
    weak = [
        row for row in evaluation.by_class if row["videos"] < LEAST_VIDEOS or row["f1"] < _WEAK_F1
    ]
    weak.sort(key=lambda row: (row["kind"] == "triplet", -row["frames"]))
    names = (" > ".join(map(label, row["name"].split(" > "))) for row in weak)
    return (
        f"More labels, from more operations, would help most for: {name_some(names, 8)}."
        if weak
        else ""
    )


def _over_time(perception: Perception, trial: Trial) -> list[_Frame]:
    seen: list[Observation] = []
    for _, own in groupby(trial.observations, lambda one: one.scene.sequence):
        sequence = list(own)
        seen += perception.over_time(sequence, usual_step(sequence))
    return [
        (
            one,
            perception.cues(one)
            if perception.actions and one.scene.status == "described"
            else None,
            truth,
        )
        for one, truth in zip(seen, trial.truth, strict=True)
    ]


def _tallies(pairs: Sequence[Pair], with_actions: bool) -> list[NDArray[np.float64]]:
    """For each video and caution: how many statements are right, and how many are made."""
    tallies = []
    fit = (pair for pair in pairs if pair[1].labelled.actions or not with_actions)
    for _, own in groupby(fit, lambda pair: pair[1].sequence):
        options = [
            ([claims_about(tool, chances) for tool in scene.candidates], truth)
            for scene, truth in own
            for chances in [scene.chances]
        ]
        rows = []
        for rule in map(Rule, _CAUTIONS):
            said = [
                (c.triplet, truth) for tools, truth in options for c in map(rule.choose, tools) if c
            ]
            verdicts = [is_right(*pair) for pair in said if can_judge(*pair)]
            rows.append([sum(verdicts), len(verdicts)])
        if np.any(rows):
            tallies.append(np.array(rows, float))
    return tallies


def _caution(tallies: list[NDArray[np.float64]]) -> float:
    """The least that reaches the aim, with a standard error over the videos to spare."""
    if len(tallies) < 2:
        return UNMEASURED_CAUTION
    right, made = np.moveaxis(np.array(tallies), -1, 0)
    total = made.sum(axis=0).clip(min=1)
    precision = right.sum(axis=0) / total
    spread = np.sqrt(((right - precision * made) ** 2).sum(axis=0) * len(made) / (len(made) - 1))
    reaches = np.flatnonzero(precision - spread / total >= AIM)
    return _CAUTIONS[reaches[0] if len(reaches) else -1]
