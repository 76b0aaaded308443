"""The part of training that lets a model read raw pictures."""

import logging
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from surgscribe.captioning.measuring import (
    TOO_FEW,
    Trial,
    accuracy_in_words,
    folds_of,
    measure,
    wanting_labels,
)
from surgscribe.captioning.model import digests_of
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.parser import TripletParser
from surgscribe.core.progress import progress_bar
from surgscribe.core.scene import UNSPECIFIED, Scene
from surgscribe.core.vocabulary import Vocabulary
from surgscribe.datasets.scenes.scene_set import sequences_of
from surgscribe.encoders.hardware import choose_device, side_by_side
from surgscribe.perception.backbone import Backbone
from surgscribe.perception.patch_network import Effort
from surgscribe.perception.perception import Perception
from surgscribe.perception.training import card_for, fit_perception, with_boxes_of
from surgscribe.scoring.scenes import NothingToScore

logger = logging.getLogger(__name__)


class Trained(NamedTuple):
    perception: Perception
    scenes: list[Scene]
    """Those that it learned from, each instrument with a box."""
    card: dict[str, Any]
    """What the model's card says of it."""


def train_perception(
    scenes: Sequence[Scene],
    vocabulary: Vocabulary,
    backbone: Backbone,
    seed: int,
    device: str | None,
    measures: bool,
) -> Trained:
    parser = TripletParser(vocabulary)
    spelt_out = [_with_captioned_actions(scene, parser) for scene in scenes]
    examples = list(zip(spelt_out, backbone.embed_scenes(scenes), strict=True))
    card = card_for(examples, list(vocabulary.instruments), backbone)
    if not (card.classes or card.phases or card.anatomy):
        raise SurgscribeError(
            "The training scenes have no instrument or anatomy, and under two phases. Label some."
        )
    folds = folds_of(scenes) if measures else []
    stopped, where = threading.Event(), choose_device(device)
    checkpoints: list[Path] = []
    with progress_bar("Fitting and measuring" if folds else "Fitting", 1 + len(folds)) as advance:

        def go_on(share: float) -> None:
            if stopped.is_set():
                raise InterruptedError
            advance(share)

        def fitted(left_out: set[str]) -> tuple[Trial, list[Scene]]:
            taught = [pair for pair in examples if pair[0].sequence not in left_out]
            tested = [pair for pair in examples if pair[0].sequence in left_out]
            effort = Effort(seed, where, go_on, checkpoints)
            perception, located = fit_perception(taught, card, effort)
            return Trial.of(perception, tested), located

        (whole, located), *trials = side_by_side(fitted, [set(), *folds], stopped)
    perception = replace(whole.perception, device=device)
    about = {"detector": card, "trained_on": sequences_of(scenes), "digests": digests_of(scenes)}
    about["accuracy"] = TOO_FEW if measures else None
    if trials:
        with suppress(NothingToScore):  # Each kind of label is in one video alone.
            perception, about["caution"], evaluation = measure(perception, [t for t, _ in trials])
            evaluation.notes.extend(filter(None, [wanting_labels(evaluation)]))
            accuracy = accuracy_in_words(evaluation, bool(card.classes))
            about |= {"accuracy": accuracy, "measured": evaluation.to_dict()}
    for checkpoint in checkpoints:
        checkpoint.unlink(missing_ok=True)
    return Trained(perception, list(map(with_boxes_of, scenes, located)), about)


def varied_sample(scenes: list[Scene], most: int) -> list[Scene]:
    """Evenly spaced within each video's situations, and favouring the brief ones."""
    if len(scenes) <= most:
        return scenes
    situations = [
        (s.sequence, s.phase, frozenset(t.triplet for t in s.instruments)) for s in scenes
    ]
    sizes, met = Counter(situations), Counter[object]()
    turns = []
    for situation in situations:
        # Multiples of the golden ratio spread any number of first picks evenly.
        turns.append((0.5 + met[situation] * 0.6180339887) % 1 * sizes[situation] ** 0.5)
        met[situation] += 1
    return [scenes[row] for row in np.sort(np.argsort(turns, kind="stable")[:most])]


def _with_captioned_actions(scene: Scene, parser: TripletParser) -> Scene:
    """What a person's caption says fills in the actions and targets that the labels lack."""
    if not (scene.caption and scene.labelled.caption):
        return scene
    facts, tools = sorted(parser.parse(scene.caption).triplets), []
    for tool in scene.instruments:
        own = [f for f in facts if f.instrument == tool.name and tool.action in (None, f.action)]
        if tool.active and not tool.target and len(own) == 1:
            target = None if own[0].target == UNSPECIFIED else own[0].target
            tool = replace(tool, action=own[0].action, target=target)
        tools.append(tool)
    return replace(scene, instruments=tuple(tools))
