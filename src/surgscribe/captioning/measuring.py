"""Measure a perception on its own training videos, each left out in turn, and calibrate it so."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress, groupby
from typing import NamedTuple, Self

import numpy as np

from surgscribe.captioning.predictor import usual_step
from surgscribe.captioning.statements import AIM, LIKELY, UNMEASURED_CAUTION, Rule, stated
from surgscribe.core.errors import name_some
from surgscribe.core.names import label
from surgscribe.core.scene import UNLABELLED, Claim, Scene, claims_about
from surgscribe.perception.calibration import Calibration, Cues
from surgscribe.perception.card import PerceptionCard
from surgscribe.perception.guesses import with_guesses
from surgscribe.perception.observation import Observation
from surgscribe.perception.perception import Perception
from surgscribe.perception.training import Example, phase_order
from surgscribe.scoring.evaluation import Evaluation
from surgscribe.scoring.scenes import commonest_answer, score_scenes
from surgscribe.scoring.statements import can_judge, is_right

LEAST_VIDEOS = 3
_MOST_FOLDS = 4
_CAUTIONS = (0.0, *np.geomspace(0.05, 20, 24).round(3).tolist())
_WEAK_F1 = 0.5
TOO_FEW = (
    "This model learned from too few operations to measure how often it is right: that takes "
    f"{LEAST_VIDEOS}. So it says little, and even that may be wrong."
)
_NOTHING_CHECKED = (
    "On operations that it had not seen, this model made no statement that could be checked. So "
    "how often it is right is not known."
)


class Trial(NamedTuple):
    """A perception, and what it saw in the labelled videos that it had not trained on."""

    perception: Perception
    truth: list[Scene]
    observations: list[Observation]

    @classmethod
    def of(cls, perception: Perception, examples: Sequence[Example]) -> Self:
        """A kind of label that only these videos have was not learned, so is not asked for."""
        actions = perception.actions
        knows_actions = bool(actions and actions.videos[:, :-1].any())
        truth = [
            replace(
                scene,
                phase=scene.phase if perception.phase_classifier else None,
                labelled=scene.labelled._replace(
                    instruments=scene.labelled.instruments and bool(actions),
                    actions=scene.labelled.actions and knows_actions,
                    anatomy=scene.labelled.anatomy if perception.anatomy else frozenset(),
                ),
            )
            for scene, _ in examples
        ]
        seen = [perception.observe(scene.unlabelled(), frame, True) for scene, frame in examples]
        return cls(perception, truth, seen)


class _Frame(NamedTuple):
    """Of a trial, after the frames around it have had their say."""

    truth: Scene
    observation: Observation
    cues: Cues | None
    is_typical: bool
    """False if it shows an instrument that the trial never saw, but the whole model has."""

    def guessed(self, calibration: Calibration, card: PerceptionCard) -> Scene:
        if self.cues is None:
            return self.observation.scene
        return with_guesses(self.observation, self.cues, calibration, card)


class Measured(NamedTuple):
    perception: Perception
    caution: float
    evaluation: Evaluation


def folds_of(scenes: Sequence[Scene]) -> list[set[str]]:
    """Videos with like labels are dealt out in turn, so that each fold gets some of every kind."""
    kinds = {
        scene.sequence: (*scene.labelled[:2], bool(scene.phase), bool(scene.labelled.anatomy))
        for scene in scenes
    }
    names, count = sorted(kinds, key=kinds.__getitem__), min(len(kinds), _MOST_FOLDS)
    return [set(names[start::count]) for start in range(count if count >= LEAST_VIDEOS else 0)]


def measure(perception: Perception, trials: Sequence[Trial]) -> Measured:
    """`perception` learned from all videos, and is calibrated on all trials. To score a trial, its
    order of phases, calibration and caution are learned from the other trials alone."""
    card = perception.card
    rests = [[*trials[:at], *trials[at + 1 :]] for at in range(len(trials))]
    seen = [list(_frames(trial, rest)) for trial, rest in zip(trials, rests, strict=True)]
    speaks_of = UNLABELLED._replace(
        instruments=bool(card.classes), actions=bool(card.actions), anatomy=frozenset(card.anatomy)
    )
    predicted, floor = [], []
    for own, rest in zip(seen, rests, strict=True):
        calibration, caution = _calibrated([some for some in seen if some is not own], card)
        said = (stated(frame.guessed(calibration, card), Rule(caution)) for frame in own)
        predicted += [replace(scene, labelled=speaks_of) for scene in said]
        taught = [scene for trial in rest for scene in trial.truth]
        floor += [commonest_answer(taught, speaks_of.actions)] * len(own)
    evaluation = score_scenes(predicted, [scene for t in trials for scene in t.truth], floor)
    calibration, caution = _calibrated(seen, card)
    perception = replace(_with_order(perception, trials), calibration=calibration)
    return Measured(perception, caution, evaluation)


def accuracy_in_words(evaluation: Evaluation, makes_statements: bool = True) -> str:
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
    if (overlap := evaluation.get("anatomy_miou")) is not None:
        start = "Its" if sentences else f"{operations('anatomy_miou')}, this model's"
        sentences.append(f"{start} outlines of anatomy overlapped the true ones by {overlap:.0%}.")
    if sentences and makes_statements and precision is None:
        sentences.append("Too few operations had labels to check what it says about instruments.")
    return " ".join(sentences) or _NOTHING_CHECKED


def wanting_labels(evaluation: Evaluation) -> str:
    """The classes that too few videos show, or that the model mostly misses, commonest first."""
    weak = [
        row for row in evaluation.by_class if row["videos"] < LEAST_VIDEOS or row["f1"] < _WEAK_F1
    ]
    weak.sort(key=lambda row: (row["kind"] == "triplet", -row["frames"]))
    names = (" > ".join(map(label, row["name"].split(" > "))) for row in weak)
    advice = f"More labels, from more operations, would help most for: {name_some(names, 8)}."
    return advice if weak else ""


def _with_order(perception: Perception, trials: Sequence[Trial]) -> Perception:
    """Its order of phases, knowing how the trials erred."""
    known = [
        (scene, seen.phases)
        for trial in trials
        for scene, seen in zip(trial.truth, trial.observations, strict=True)
        if scene.phase and len(seen.phases)
    ]
    if not (perception.phase_classifier and known):
        return perception
    scenes, chances = zip(*known, strict=True)
    return replace(perception, phase_order=phase_order(scenes, perception.card, chances))


def _frames(trial: Trial, others: Sequence[Trial]) -> Iterator[_Frame]:
    perception, truth = _with_order(trial.perception, others), iter(trial.truth)
    counts = perception.actions.videos[:, -1, -1] if perception.actions else ()
    learned = set(compress(perception.card.classes, counts))
    for _, own in groupby(trial.observations, lambda seen: seen.scene.sequence):
        sequence = list(own)
        for seen in perception.over_time(sequence, usual_step(sequence)):
            scene, has_cues = next(truth), perception.actions and seen.scene.status == "described"
            is_typical = learned.issuperset(tool.name for tool in scene.instruments)
            yield _Frame(scene, seen, perception.cues(seen) if has_cues else None, is_typical)


def _calibrated(trials: Sequence[list[_Frame]], card: PerceptionCard) -> tuple[Calibration, float]:
    """A calibration on these trials, and with it the least caution that reaches the aim.

    A model of all the videos does better than its trials, which leaves it a margin.
    """
    frames = [frame for trial in trials for frame in trial if frame.is_typical]
    calibration = Calibration.fit([(f.cues, f.truth) for f in frames if f.cues], card)
    options = [
        (_options(frame.guessed(calibration, card)), frame.truth)
        for frame in frames
        if frame.cues and (frame.truth.labelled.actions or not card.actions)
    ]
    if len({truth.sequence for own, truth in options if own}) < 2:
        return calibration, UNMEASURED_CAUTION
    for caution in _CAUTIONS:
        said = ((c, truth) for own, truth in options for c in Rule(caution).choose_all(own))
        verdicts = [
            is_right(c.triplet, truth) for c, truth in said if c and can_judge(c.triplet, truth)
        ]
        if sum(verdicts) >= AIM * len(verdicts):
            break
    return calibration, caution


def _options(scene: Scene) -> list[list[Claim]]:
    """What could be said of each likely candidate."""
    chances = scene.chances
    return [claims_about(tool, chances) for tool in scene.candidates if tool.confidence >= LIKELY]
