"""Guess where instruments are, when the labels say only which of them a frame holds."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from surgscribe.core.scene import Box, Instrument
from surgscribe.perception.backbone import FrameFeatures
from surgscribe.perception.patch_network import standardisation
from surgscribe.perception.pooling import bells

Tools = tuple[Instrument, ...]

_HALF_SIDE = 0.14
_STEPS, _BATCH = 300, 16
_PATCHES_OF_A_TIP = 12
_PRIOR_WEIGHT = 3.0
_PENALTY = 0.1 / 768
"""On the squared weights, for each feature."""


def pseudo_boxes(
    features: Sequence[FrameFeatures],
    frames: Sequence[Tools],
    classes: list[str],
    random: np.random.Generator,
) -> list[Tools]:
    """With no box to learn from. All the new boxes have one size."""
    grids = [torch.from_numpy(frame.grid) for frame in features]
    colours = torch.from_numpy(np.array([frame.colours for frame in features], np.float32))
    rows, columns, width = grids[0].shape
    mean, scale = standardisation(grids)
    prior = _instrument_prior(grids, colours, mean, scale)
    present = torch.tensor([[any(t.name == c for t in tools) for c in classes] for tools in frames])
    rarity = ((~present).sum(dim=0).clamp(min=1) / present.sum(dim=0).clamp(min=1)).sqrt()
    weights = torch.zeros(width, len(classes), requires_grad=True)
    bias = torch.zeros(len(classes), requires_grad=True)

    def logits(pictures: list[int]) -> Tensor:
        scaled = weights / scale[:, None]
        batch = torch.stack([grids[at] for at in pictures]).float()
        return batch @ scaled - mean @ scaled + bias + prior[pictures][..., None]

    optimiser = torch.optim.Adam([weights, bias], 0.08 / width**0.5)
    for _ in range(_STEPS):
        batch = random.integers(len(grids), size=_BATCH).tolist()
        by_patch = logits(batch).flatten(1, 2)
        strongest = by_patch.topk(min(_PATCHES_OF_A_TIP, rows * columns), dim=1).values.mean(dim=1)
        loss = functional.binary_cross_entropy_with_logits(
            strongest, present[batch].float(), pos_weight=rarity
        )
        optimiser.zero_grad()
        (loss + _PENALTY * width * weights.square().sum()).backward()
        optimiser.step()

    def box_at(patch: int) -> Box:
        x, y = (patch % columns + 0.5) / columns, (patch // columns + 0.5) / rows
        return Box(x - _HALF_SIDE, y - _HALF_SIDE, x + _HALF_SIDE, y + _HALF_SIDE)

    with torch.no_grad():
        return [
            fill_boxes(tools, logits([number])[0].sigmoid(), classes, box_at)
            for number, tools in enumerate(frames)
        ]


def fill_boxes(
    tools: Tools, chances: Tensor, classes: list[str], box_at: Callable[[int], Box]
) -> Tools:
    """Give each instrument that lacks a box the likeliest free place for its class."""
    taken = [tool.box for tool in tools if tool.box]
    filled = []
    for tool in tools:
        if tool.box is None:
            covered = bells(taken, chances.shape).max(axis=0, initial=0)
            free = chances[..., classes.index(tool.name)] * torch.from_numpy(1 - covered)
            taken.append(box_at(int(functional.avg_pool2d(free[None], 3, 1, 1).argmax())).clipped())
        filled.append(tool if tool.box else replace(tool, box=taken[-1]))
    return tuple(filled)


def _instrument_prior(
    grids: Sequence[Tensor], colours: Tensor, mean: Tensor, scale: Tensor
) -> Tensor:
    """A log chance for each patch, from its likeness to those that are far less red than usual.

    Without it, the tissue that tends to be in view with an instrument would be taken for it.
    """
    lit = colours.amax(dim=-1) > 25
    redness = (colours[..., 0] - colours[..., 1:].mean(dim=-1)) / (colours.sum(dim=-1) + 30)
    usual = redness.where(lit, torch.nan).flatten(1).nanmedian(dim=1).values
    pale = (lit & (redness < usual[:, None, None] / 2)).float()
    some = range(0, len(grids), 1 + len(grids) // 200)
    surprise = pale - pale[np.array(some)].mean()
    direction = sum(surprise[n].flatten() @ (grids[n].flatten(0, 1) - mean) for n in some)
    likeness = torch.stack([(grid - mean) @ (direction / scale**2) for grid in grids])
    standard = (likeness - likeness.mean()) / likeness.std().clamp(min=1e-9)
    return _PRIOR_WEIGHT * functional.logsigmoid(2 * (standard - 1))
