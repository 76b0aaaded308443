"""Describe with a trained captioner: instruments, triplets and, if it has them, phases."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import tee

import numpy as np

from surgscribe.captioning import Model
from surgscribe.captioning.predictor import LEAST_SCORE, Glimpse, Glimpsed, Watcher
from surgscribe.core.cache import fingerprint
from surgscribe.core.timeline import Origin, Status
from surgscribe.core.vocabulary import ROLES
from surgscribe.datasets.captions import RUN_FORMAT_VERSION
from surgscribe.encoders.registry import without_path
from surgscribe.perception.backbone import Backbone, View
from surgscribe.review.describing.describer import (
    NOTHING,
    UNMEASURED,
    Describer,
    Observation,
    Picture,
)
from surgscribe.review.describing.journal import Arrays, Entry
from surgscribe.review.describing.sampling import Sampling
from surgscribe.review.describing.screening import has_tissue_colours
from surgscribe.review.wording import label


class CaptionerDescriber(Describer):
    def __init__(self, model: Model, given_boxes: bool, screens: bool) -> None:
        self._watcher, self._perception = Watcher(model, given_boxes), model.perception
        self._screens = screens
        card, vocabulary = model.card, self._watcher.vocabulary
        # Without a detector of its own, a model still needs something to compare moments by.
        self._backbone = model.perception.backbone if model.perception else Backbone("colours")
        encoder = self._backbone.encoder
        self.key = fingerprint([card.model_dump(mode="json"), _digest(model), encoder.identity])
        self.trained_on = [*card.trained_on, *(card.detector.videos if card.detector else ())]
        self.instruments = list(vocabulary.instruments)
        self.phases = card.detector.phases if card.detector else ()
        self.phrases = {role: dict(getattr(vocabulary, role)) for role in ROLES}
        self.phrases["phases"] = {phase: [label(phase)] for phase in self.phases}
        self.origin = Origin(
            kind="captioner",
            model=card.model,
            encoder=without_path(encoder.name),
            space=fingerprint([encoder.identity, "whole"]),
            training_videos=len(card.trained_on),
            accuracy=UNMEASURED,
        )
        self.run = {
            "format_version": RUN_FORMAT_VERSION,
            "model": card.model,
            "inputs": "detections" if given_boxes else "pixels",
            "encoder": card.recipe.source,
            "seed": card.seed,
            **vocabulary.stamp(),
        }

    def lanes(self) -> AbstractContextManager[int]:
        from surgscribe.encoders.hardware import one_thread_each

        return one_thread_each()

    def vouches_for(self, picture: Picture) -> bool:
        """Skin has the colours of tissue, so without a detector it takes an instrument in view."""
        has_instrument = any(
            detection.confidence >= LEAST_SCORE for detection in picture.detections
        )
        return bool(self._perception) or has_instrument or not self._screens

    def look(self, pictures: Sequence[Picture]) -> list[tuple[Status, Arrays]]:
        views = self._backbone.see([self._backbone.shrink(p.whole) for p in pictures])
        return list(map(self._look_at, pictures, views))

    def observe(self, sampling: Sampling, entries: Iterator[Entry]) -> Iterator[Observation]:
        kept, again = tee(entry for entry in entries if entry.status == "described")
        frames = (
            Glimpsed(
                sampling.labels[number],
                float(sampling.times[number]),
                Glimpse(*(arrays[name] for name in Glimpse._fields)),
            )
            for number, _, arrays, _ in kept
        )
        for watched, (number, _, arrays, _) in zip(self._watcher.watch(frames), again, strict=True):
            yield Observation(number, "described", arrays["vector"], arrays["phases"], watched)

    def _look_at(self, picture: Picture, view: View) -> tuple[Status, Arrays]:
        perception = self._perception
        if self._screens and not (
            perception.familiarity.knows(view.pooled[None])[0]
            if perception
            else has_tissue_colours(picture.small)
        ):
            return "unfamiliar", {}
        glimpse = self._watcher.glimpse(view, picture.whole, picture.detections)
        phases = perception.phase_chances(view, glimpse.candidates) if perception else NOTHING
        arrays = glimpse._asdict() | {"vector": view.pooled, "phases": phases}
        return "described", {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def _digest(model: Model) -> str:
    corpus = model.captioner.corpus
    digest = hashlib.sha256(fingerprint(corpus.describe()).encode())
    seeing = model.perception.weights() if model.perception else {}
    for weights in (model.captioner.weights(), corpus.features(), seeing):
        for name in sorted(weights):
            digest.update(weights[name].tobytes())
    return digest.hexdigest()
