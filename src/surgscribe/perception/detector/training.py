"""Train the head, after finding a box for each labelled instrument that has none."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from surgscribe.core.progress import progress_bar
from surgscribe.core.scene import Box
from surgscribe.perception.detector.head import Head, Maps, overlap
from surgscribe.perception.detector.pseudo_boxes import (
    Tools,
    fill_boxes,
    place_without_boxes,
    standardisation,
)
from surgscribe.perception.pooling import bells

_BATCH = 16
_PASSES = 14
_LEAST_STEPS, _MOST_STEPS = 250, 2000
_LEARNING_RATE = 4e-3
_ENOUGH_BOXES = 20


class Targets(NamedTuple):
    centre: Tensor
    box: Tensor
    active: Tensor
    classes: Tensor
    present: Tensor
    """For each class, whether the picture holds one."""


def fit_head(
    grids: Tensor,
    colours: Callable[[], Tensor],
    frames: Sequence[Tools],
    classes: list[str],
    seed: int,
    device: torch.device,
) -> tuple[Head, Sequence[Tools]]:
    """The head, and the instruments with their boxes. `colours` gives those of the patches."""
    boxed = [row for row, tools in enumerate(frames) if all(tool.box for tool in tools)]
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        if len(boxed) < len(frames) and sum(len(frames[row]) for row in boxed) < _ENOUGH_BOXES:
            frames = place_without_boxes(grids, colours(), frames, classes)
        elif len(boxed) < len(frames):
            first = _trained(grids[boxed], [frames[row] for row in boxed], classes, device)
            frames = [locate(first, *pair, classes) for pair in zip(grids, frames, strict=True)]
        return _trained(grids, frames, classes, device), frames


@torch.inference_mode()
def locate(head: Head, grid: Tensor, tools: Tools, classes: list[str]) -> Tools:
    maps = head(grid[None]).of(0)
    chances = maps.centre.sigmoid()[..., None] * maps.classes.softmax(dim=-1)
    boxes = maps.box.flatten(0, 1)
    return fill_boxes(tools, chances, classes, lambda patch: Box(*boxes[patch].tolist()))


def _trained(
    grids: Tensor, frames: Sequence[Tools], classes: list[str], device: torch.device
) -> Head:
    head = Head(grids.shape[-1], len(classes))
    head.mean, head.scale = standardisation(grids)
    head.to(device)
    targets = _targets(frames, classes, grids.shape[1:3])
    counts = targets.present.sum(dim=0).clamp(min=1)
    # Frames with a rare instrument are drawn more often; empty ones as the commonest are.
    importance = (targets.present * (counts.max() / counts).sqrt()).amax(dim=1).clamp(min=1)
    steps = int(np.clip(_PASSES * len(grids) / _BATCH, _LEAST_STEPS, _MOST_STEPS))
    optimiser = torch.optim.AdamW(head.parameters(), _LEARNING_RATE, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, steps, pct_start=0.1)
    with progress_bar("Fitting the detector", steps) as advance:
        for step in range(steps):
            rows = torch.multinomial(importance, _BATCH, replacement=True)
            batch, wanted = grids[rows].to(device), Targets(*(t[rows].to(device) for t in targets))
            if step % 2:
                batch, wanted = batch.flip(2), _mirrored(wanted)
            optimiser.zero_grad()
            _loss(head(batch), wanted).backward()
            optimiser.step()
            schedule.step()
            advance(1)
    return head.cpu().eval()


def _targets(frames: Sequence[Tools], classes: list[str], shape: Sequence[int]) -> Targets:
    rows = []
    for tools in frames:
        present = [name in {tool.name for tool in tools} for name in classes]
        # A box with no weight anywhere stands for the background.
        labels = np.array(
            [
                (0, 0, 1, 1, 0, 0),
                *((*t.box.clipped(), t.active, classes.index(t.name)) for t in tools if t.box),
            ],
            np.float32,
        )
        weights = bells(labels[:, :4], shape)
        weights[0] = 0
        nearest = labels[weights.argmax(axis=0)]
        parts = weights.max(axis=0), nearest[..., :4], nearest[..., 4], nearest[..., 5]
        rows.append((*parts, present))
    return Targets(*(torch.from_numpy(np.array(p, np.float32)) for p in zip(*rows, strict=True)))


def _mirrored(targets: Targets) -> Targets:
    left, top, right, bottom = targets.box.flip(2).unbind(dim=-1)
    return targets._replace(
        centre=targets.centre.flip(2),
        box=torch.stack([1 - right, top, 1 - left, bottom], dim=-1),
        active=targets.active.flip(2),
        classes=targets.classes.flip(2),
    )


def _loss(maps: Maps, targets: Targets) -> Tensor:
    mismatch: Callable[..., Tensor] = functional.binary_cross_entropy_with_logits
    centres = mismatch(maps.centre, targets.centre, reduction="none")
    centres = centres * (maps.centre.sigmoid() - targets.centre) ** 2
    near = targets.centre > 0.3
    weights, box, wanted = targets.centre[near] ** 2, maps.box[near], targets.box[near]
    classes = targets.classes[near].long()
    details = (
        2 * (box - wanted).abs().sum(dim=1)
        + (1 - overlap(box, wanted))
        + functional.cross_entropy(
            maps.classes[near], classes, reduction="none", label_smoothing=0.05
        )
        + 0.3 * mismatch(maps.active[near], targets.active[near], reduction="none")
    )
    return (centres.sum() + details @ weights) / weights.sum().clamp(min=_BATCH)
