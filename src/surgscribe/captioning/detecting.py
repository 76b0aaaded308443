"""The part of training that lets a model describe raw pictures."""

import logging
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from surgscribe.captioning.graphs import Recipe
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Scene
from surgscribe.datasets.scenes import SceneSet

if TYPE_CHECKING:
    from surgscribe.perception.perception import Perception

logger = logging.getLogger(__name__)

MAX_FRAMES = 4000
FOR_DESCRIBING = {"grounded": {"fact_weight": 5.0}}
"""Defaults beside a detector: timelines and search rest on the triplets, more than the wording."""


def backbone_for(data: SceneSet, recipe: Recipe, named: bool, device: str | None) -> str | None:
    """The detector's backbone: the encoder that the user `named`, or else the default."""
    if not recipe.encoder or not any(scene.instruments for scene in data.scenes):
        return None

    from surgscribe.encoders import load_encoder
    from surgscribe.perception.backbone import DEFAULT_BACKBONE, has_patches

    if not named:
        return DEFAULT_BACKBONE
    load_encoder(recipe.encoder, precision="float32")  # A wrong name is an error of its own.
    if has_patches(recipe.encoder, device):
        return recipe.encoder
    logger.warning("%s has no patch features, so the model gets no detector.", recipe.encoder)
    return None


def fit_detector(
    data: SceneSet,
    train_on: str | None,
    recipe: Recipe,
    backbone: str,
    max_frames: int,
    seed: int,
    device: str | None,
) -> tuple["Perception", SceneSet]:
    """Also returns the scenes for the captioner to train on, each instrument with a box."""
    from surgscribe.perception.perception import Perception

    if max_frames < 1:
        raise SurgscribeError("--max-frames must be 1 or more.")
    choice = train_on or data.training_splits
    data.captioned(choice)  # Without captions, fail before the slow part.
    scenes = data.select(choice)
    # A scene with neither a caption nor an instrument may be unlabelled, rather than empty.
    labelled = [s for s in scenes if s.caption or (s.instruments and s.has_picture)]
    sample = varied_sample(labelled, max_frames)
    if not any(scene.instruments for scene in sample):
        raise SurgscribeError(
            f"No scene of {choice} in {data.path} has an instrument. "
            "Add some, or pass --no-detector."
        )
    logger.info("Fitting the detector on %d of %d labelled frames.", len(sample), len(labelled))
    classes = list(data.vocabulary.instruments)
    perception, located = Perception.fit(sample, classes, backbone, seed, device)
    keeps_all = recipe.pooling == "crops" and all(map(recipe.can_build, labelled))
    return perception, replace(data, scenes=tuple(scenes if keeps_all else located))


def varied_sample(scenes: list[Scene], most: int) -> list[Scene]:
    """Evenly spaced within each video's situations, and favouring the brief ones."""
    if len(scenes) <= most:
        return scenes
    situations = [
        (s.sequence, s.phase, frozenset((t.name, t.action, t.target) for t in s.instruments))
        for s in scenes
    ]
    sizes, met = Counter(situations), Counter[object]()
    turns = []
    for situation in situations:
        # Multiples of the golden ratio spread any number of first picks evenly.
        turns.append((0.5 + met[situation] * 0.6180339887) % 1 * sizes[situation] ** 0.5)
        met[situation] += 1
    return [scenes[row] for row in np.sort(np.argsort(turns, kind="stable")[:most])]
