"""Which structure each part of a picture shows."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from surgscribe.core.regions import coverage
from surgscribe.core.scene import Scene
from surgscribe.encoders.cache import Vectors
from surgscribe.perception.backbone import FrameFeatures
from surgscribe.perception.patch_network import Effort, PatchNetwork, mixing_blocks

_WIDTH = 96
_FINER = 3
"""Each side of a patch is told apart in this many places."""


class AnatomyHead(PatchNetwork):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__(features, _WIDTH)
        self.blocks = mixing_blocks(_WIDTH, 3)
        self.answer = nn.Conv2d(_WIDTH, (1 + classes) * _FINER**2, 1)

    @classmethod
    def trained(
        cls,
        examples: Sequence[tuple[Scene, FrameFeatures]],
        classes: Sequence[str],
        effort: Effort,
    ) -> Self:
        features = [frame for _, frame in examples]
        possible = np.array([_possible(scene, frame, classes) for scene, frame in examples])
        present = np.array([_certain(one).any(axis=(1, 2)) for one in possible])
        head = cls(features[0].grid.shape[-1], len(classes))
        return head.fit(features, [torch.from_numpy(possible)], present, _loss, effort)

    @classmethod
    def stored(cls, weights: Mapping[str, NDArray[Any]], classes: int) -> Self:
        return cls(len(weights["anatomy.mean"]), classes).restored(weights, "anatomy")

    def forward(self, grids: Tensor, random: np.random.Generator | None = None) -> Tensor:
        """Logits by picture, class, row and column. The background is the first class."""
        hidden = functional.gelu(self._project(grids, random)).permute(0, 3, 1, 2)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return functional.pixel_shuffle(self.answer(hidden), _FINER)

    @torch.inference_mode()
    def chances(self, features: FrameFeatures) -> Vectors:
        logits: Tensor = self(torch.from_numpy(features.grid)[None])
        return functional.avg_pool2d(logits, 3, 1, 1, count_include_pad=False)[0].softmax(0).numpy()


def _possible(scene: Scene, frame: FrameFeatures, classes: Sequence[str]) -> NDArray[np.bool_]:
    """For each class and place, whether the labels allow it there."""
    rows, columns, _ = frame.grid.shape
    covered = coverage(scene, classes, (_FINER * columns, _FINER * rows), frame.region)
    is_marked = (covered == 1).any(axis=0)
    return np.concatenate([~is_marked[None], np.where(is_marked, covered == 1, np.isnan(covered))])


def _certain(possible: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.asarray(possible & (possible.sum(axis=0) == 1))


def _loss(logits: Tensor, targets: list[Tensor], is_mirrored: bool) -> Tensor:
    """The chance of any allowed class, and Dice's overlap, without which thin ducts are lost."""
    possible = targets[0].flip(3) if is_mirrored else targets[0]
    chances = logits.softmax(dim=1)
    surprise = -(chances * possible).sum(dim=1).clamp(min=1e-6).log().mean()
    is_marked = possible & ~possible[:, :1]
    shared, said, marked = (
        part.sum(dim=(0, 2, 3))[1:]
        for part in (chances * is_marked, chances * (is_marked | ~possible), is_marked)
    )
    return surprise + (1 - (2 * shared + 1) / (said + marked + 1)).mean()
