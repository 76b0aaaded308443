"""The head and its second opinion on the class, together."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray

from surgscribe.core.logistic import Linear, LogisticProblem
from surgscribe.core.scene import Scene
from surgscribe.encoders.cache import Vectors
from surgscribe.perception.backbone import FrameFeatures
from surgscribe.perception.detector.head import Head, Maps, read_boxes, read_peaks
from surgscribe.perception.detector.training import fit_head
from surgscribe.perception.observation import Candidates
from surgscribe.perception.patch_network import Effort

_INVERSE_PENALTY = 0.03


class Detector(NamedTuple):
    head: Head
    classifier: Linear
    """Of the class, from all patches of a box."""

    @classmethod
    def fit(
        cls,
        features: Sequence[FrameFeatures],
        scenes: Sequence[Scene],
        classes: list[str],
        effort: Effort,
    ) -> tuple[Self, list[Scene]]:
        """Also returns the scenes, with a box for each instrument that had none."""
        head, located = fit_head(features, scenes, classes, effort)
        rows = [
            frame.of_boxes([tool.box for tool in scene.instruments if tool.box])[0]
            for frame, scene in zip(features, located, strict=True)
        ]
        labels = np.array([classes.index(t.name) for scene in located for t in scene.instruments])
        problem = LogisticProblem(np.concatenate(rows), labels, len(classes))
        return cls(head, problem.fit(_INVERSE_PENALTY, balanced=True)), located

    def detect(self, features: FrameFeatures) -> Candidates:
        found = read_peaks(self._maps(features))
        inside, around = features.of_boxes(found.boxes)
        both = np.sqrt(found.classes * self.classifier.chances(inside))
        classes = both / both.sum(axis=1, keepdims=True)
        return found._replace(classes=classes, inside=inside, around=around)

    def activity(self, features: FrameFeatures, boxes: Vectors) -> Vectors:
        """For boxes that came from elsewhere."""
        return read_boxes(self._maps(features), boxes).active

    def weights(self) -> dict[str, NDArray[Any]]:
        return self.head.named("head") | self.classifier.named("class")

    @classmethod
    def stored(cls, weights: Mapping[str, NDArray[Any]]) -> Self:
        classifier = Linear.stored(weights, "class")
        head = Head(len(weights["head.mean"]), len(classifier.bias))
        return cls(head.restored(weights, "head"), classifier)

    @torch.inference_mode()
    def _maps(self, features: FrameFeatures) -> Maps:
        maps: Maps = self.head(torch.from_numpy(features.grid)[None])
        return maps.of(0)
