"""What a model takes from one picture alone, before other frames have their say."""

import json
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from safetensors import numpy as tensors

from surgscribe.core.scene import WHOLE_FRAME, Box, Region, Scene
from surgscribe.encoders.cache import Vectors

NOTHING = np.zeros(0, np.float32)
_NO_ROWS = np.zeros((0, 0), np.float32)


class Candidates(NamedTuple):
    """What may be instruments, a row for each."""

    boxes: Vectors = np.zeros((0, 4), np.float32)
    """In fractions of the picture that the model saw."""
    scores: Vectors = NOTHING
    """From 0 to 1: how clearly something is there."""
    classes: Vectors = _NO_ROWS
    """The chance of each class of the vocabulary."""
    active: Vectors = NOTHING
    """The chance that it is at work."""
    inside: Vectors = _NO_ROWS
    around: Vectors = _NO_ROWS
    """The features of its box, and of what lies around that."""
    action_logits: Vectors = _NO_ROWS
    """What its looks say of each action and each target."""

    @property
    def presence(self) -> Vectors:
        """For each class, how clearly the frame shows one."""
        return np.asarray((self.scores[:, None] * self.classes).max(axis=0, initial=0))

    def take(self, rows: Any) -> "Candidates":
        return Candidates(*(part[rows] if len(part) else part for part in self))


class Observation(NamedTuple):
    scene: Scene
    """All that is known of the frame so far."""
    region: Box = WHOLE_FRAME
    """The part of the frame that the model saw."""
    embedding: Vectors = NOTHING
    phases: Vectors = NOTHING
    """The chance of each."""
    novelty: float = 0.0
    candidates: Candidates = Candidates()
    tissue: Vectors = NOTHING
    """For a captioner that embeds crops: the features of the whole frame."""

    @property
    def time(self) -> float:
        return self.scene.time

    def to_bytes(self) -> bytes:
        """Of the scene, only what its picture decided."""
        arrays = self._asdict() | self.candidates._asdict()
        del arrays["scene"], arrays["candidates"]
        arrays["status"] = np.frombuffer(self.scene.status.encode(), np.uint8)
        arrays["may_show"] = self.scene.may_show
        regions = json.dumps([region.to_dict() for region in self.scene.anatomy])
        arrays["anatomy"] = np.frombuffer(regions.encode(), np.uint8)
        return tensors.save({name: np.ascontiguousarray(a) for name, a in arrays.items()})

    @classmethod
    def from_bytes(cls, scene: Scene, content: bytes) -> Self:
        arrays: dict[str, Any] = tensors.load(content)
        status, may_show = arrays.pop("status").tobytes().decode(), arrays.pop("may_show").item()
        anatomy = tuple(map(Region.from_dict, json.loads(arrays.pop("anatomy").tobytes())))
        return cls(
            replace(scene, status=status, may_show=may_show, instruments=(), anatomy=anatomy),
            Box(*arrays.pop("region").tolist()),
            novelty=arrays.pop("novelty").item(),
            candidates=Candidates(*map(arrays.pop, Candidates._fields)),
            **arrays,
        )
