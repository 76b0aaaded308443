"""A light network on a grid of patch features, and reading instruments from its answers."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from surgscribe.encoders.cache import Vectors
from surgscribe.perception.observation import Candidates
from surgscribe.perception.patch_network import PatchNetwork, mixing_blocks
from surgscribe.perception.pooling import bells

_WIDTH = 64
_LEAST_SCORE = 0.1
_MOST_CANDIDATES = 8
_SAME_OBJECT, _DUPLICATE = 0.5, 0.4
"""Intersections over union."""


class Maps(NamedTuple):
    """What each patch says. The leading axes are pictures, rows and columns."""

    centre: Tensor
    """The logit that an instrument's box is centred here."""
    box: Tensor
    active: Tensor
    classes: Tensor

    def of(self, picture: int) -> "Maps":
        return Maps(*(part[picture] for part in self))


class Head(PatchNetwork):
    def __init__(self, features: int, classes: int) -> None:
        # One product gives both the hidden features and a direct, linear vote on the class.
        super().__init__(features, _WIDTH + classes)
        self.blocks = mixing_blocks(_WIDTH, 2)
        self.answer = nn.Linear(_WIDTH, 6 + classes)

    def initialise(self, random: np.random.Generator) -> None:
        super().initialise(random)
        self.answer.bias.data[0] = -2.5  # Most patches hold no instrument.

    def forward(self, grids: Tensor, random: np.random.Generator | None = None) -> Maps:
        """Training gives `random`, for dropout."""
        projected = self._project(grids, random)
        hidden = functional.gelu(projected[..., :_WIDTH]).permute(0, 3, 1, 2)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        answers = self.answer(hidden.permute(0, 2, 3, 1))
        reach = 0.2 * functional.softplus(answers[..., 1:5])
        centres = _patch_centres(grids)
        boxes = torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], dim=-1)
        classes = answers[..., 6:] + 0.3 * projected[..., _WIDTH:]
        return Maps(answers[..., 0], boxes, answers[..., 5], classes)


def read_peaks(maps: Maps) -> Candidates:
    """The peaks of one picture. The patches that agree on a box vote on all about it."""
    chance = maps.centre.sigmoid()
    is_peak = functional.max_pool2d(chance[None], 3, 1, 1)[0] == chance
    scores, places = (chance * is_peak).flatten().sort(descending=True, stable=True)
    count = min(int((scores > _LEAST_SCORE).sum()), _MOST_CANDIDATES)
    proposed = maps.box.flatten(0, 1)[places[:count]]
    votes = chance**2 * (iou(maps.box, proposed[:, None, None]) > _SAME_OBJECT)
    found = _voted(maps, votes, scores[:count])
    boxes = torch.from_numpy(found.boxes)
    clashes = iou(boxes[:, None], boxes) >= _DUPLICATE
    kept: list[int] = []
    for row in range(count):
        if not clashes[row, kept].any():
            kept.append(row)
    return found.take(kept)


def read_boxes(maps: Maps, boxes: Vectors) -> Candidates:
    """What the head makes of boxes that came from elsewhere."""
    votes = torch.from_numpy(bells(boxes, maps.centre.shape)) ** 2
    return _voted(maps, votes, (votes * maps.centre.sigmoid()).amax(dim=(1, 2)))


def iou(first: Tensor, second: Tensor) -> Tensor:
    """Intersection over union, along the last axis."""
    sides = first[..., 2:].minimum(second[..., 2:]) - first[..., :2].maximum(second[..., :2])
    shared = _area(sides.clamp(min=0))
    both = _area(first[..., 2:] - first[..., :2]) + _area(second[..., 2:] - second[..., :2])
    return shared / (both - shared + 1e-9)


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]


def _voted(maps: Maps, votes: Tensor, scores: Tensor) -> Candidates:
    shares = functional.normalize(votes.flatten(1), p=1)
    return Candidates(
        boxes=(shares @ maps.box.flatten(0, 1)).clamp(0, 1).numpy(),
        scores=scores.numpy(),
        classes=(shares @ maps.classes.flatten(0, 1)).softmax(dim=1).numpy(),
        active=(shares @ maps.active.flatten()).sigmoid().numpy(),
    )


def _patch_centres(grids: Tensor) -> Tensor:
    down, across = ((torch.arange(n, device=grids.device) + 0.5) / n for n in grids.shape[1:3])
    return torch.stack(torch.meshgrid(across, down, indexing="xy"), dim=-1)
