"""Train the head, after finding a box for each labelled instrument that has none."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from surgscribe.core.cache import cache_folder
from surgscribe.core.scene import Box, Scene
from surgscribe.perception.backbone import FrameFeatures
from surgscribe.perception.detector.head import Head, Maps, iou
from surgscribe.perception.detector.pseudo_boxes import (
    Tools,
    fill_boxes,
    pseudo_boxes,
    standardisation,
)
from surgscribe.perception.pooling import bells
from surgscribe.perception.training_loop import TrainingLoop, annealed

_BATCH = 16
_PASSES = 14
_LEAST_STEPS, _MOST_STEPS = 250, 2000
_EPOCHS = 25
"""Equal shares of the steps, between which a checkpoint may be saved."""
_LEARNING_RATE = 4e-3
_WARM_UP = 0.1
_ENOUGH_BOXES = 20


class Targets(NamedTuple):
    centre: Tensor
    box: Tensor
    active: Tensor
    classes: Tensor
    present: Tensor
    """For each class, whether the picture holds one."""
    unknown: Tensor
    """For each class, whether the picture may hold one that has no label."""
    knows_activity: Tensor


class Effort(NamedTuple):
    seed: int
    device: torch.device
    advance: Callable[[float], None]
    """Is told of each share of the work that is done. They add up to 1."""


def fit_head(
    features: Sequence[FrameFeatures], scenes: Sequence[Scene], classes: list[str], effort: Effort
) -> tuple[Head, list[Scene]]:
    """The head, and the scenes with a box for each instrument. Boxes are in the grids' region."""
    boxed = [at for at, scene in enumerate(scenes) if all(tool.box for tool in scene.instruments)]
    frames = [scene.instruments for scene in scenes]
    if len(boxed) < len(scenes) and sum(len(frames[at]) for at in boxed) < _ENOUGH_BOXES:
        frames = pseudo_boxes(features, frames, classes, np.random.default_rng(effort.seed))
    elif len(boxed) < len(scenes):
        advance = effort.advance
        effort = effort._replace(advance=lambda share: advance(share / 2))
        first = _trained(
            [features[at] for at in boxed], [scenes[at] for at in boxed], classes, effort
        )
        frames = [locate(first, *pair, classes) for pair in zip(features, frames, strict=True)]
    located = [replace(s, instruments=tools) for s, tools in zip(scenes, frames, strict=True)]
    return _trained(features, located, classes, effort), located


@torch.inference_mode()
def locate(head: Head, features: FrameFeatures, tools: Tools, classes: list[str]) -> Tools:
    if all(tool.box for tool in tools):
        return tools
    maps = head(torch.from_numpy(features.grid)[None]).of(0)
    chances = maps.centre.sigmoid()[..., None] * maps.classes.softmax(dim=-1)
    boxes = maps.box.flatten(0, 1)
    return fill_boxes(tools, chances, classes, lambda patch: Box(*boxes[patch].tolist()))


def _trained(
    features: Sequence[FrameFeatures], scenes: Sequence[Scene], classes: list[str], effort: Effort
) -> Head:
    grids = [torch.from_numpy(frame.grid) for frame in features]
    head = Head(grids[0].shape[-1], len(classes))
    head.initialise(np.random.default_rng(effort.seed))
    head.mean, head.scale = standardisation(grids)
    targets = _targets(scenes, classes, grids[0].shape)
    counts = targets.present.sum(dim=0).clamp(min=1)
    # Frames with a rare instrument are drawn more often; empty ones as the commonest are.
    importance = (targets.present * (counts.max() / counts).sqrt()).amax(dim=1).clamp(min=1)
    shares = functional.normalize(importance.double(), p=1, dim=0).numpy()
    steps = int(np.clip(_PASSES * len(grids) / _BATCH, _LEAST_STEPS, _MOST_STEPS)) // _EPOCHS

    def loss_of(random: np.random.Generator, rows: NDArray[np.int64]) -> Tensor:
        batch = torch.stack([grids[row] for row in rows]).to(effort.device)
        wanted = Targets(*(part[rows].to(effort.device) for part in targets))
        if random.random() < 0.5:
            batch, wanted = batch.flip(2), _mirrored(wanted)
        return _loss(head(batch, random), wanted)

    def rates(epoch: int, step: int) -> list[float]:
        done = (epoch + (step + 1) / steps) / _EPOCHS
        rate = annealed(_LEARNING_RATE, 0, max(done - _WARM_UP, 0), 1 - _WARM_UP)
        return [rate * min(done / _WARM_UP, 1)]

    content = [np.int64(effort.seed), *(f.pooled for f in features), *(t.numpy() for t in targets)]
    key = hashlib.sha256(b"".join(part.tobytes() for part in content)).hexdigest()[:16]
    checkpoint = cache_folder("training") / f"detector-{key}.safetensors"
    loop = TrainingLoop(head.to(effort.device), checkpoint, effort.seed, weight_decay=0.05)
    effort.advance((first := loop.resume() or 0) / _EPOCHS)
    for epoch in range(first, _EPOCHS):
        random = loop.random(epoch)
        batches = list(random.choice(len(grids), (steps, _BATCH), p=shares))
        for _ in loop.steps(batches, partial(loss_of, random), partial(rates, epoch)):
            effort.advance(1 / (steps * _EPOCHS))
        loop.save_if_due(epoch + 1)
    checkpoint.unlink(missing_ok=True)
    return head.cpu().eval()


def _targets(scenes: Sequence[Scene], classes: list[str], shape: Sequence[int]) -> Targets:
    rows = []
    for scene in scenes:
        tools = scene.instruments
        present = [name in {tool.name for tool in tools} for name in classes]
        unknown = [name in scene.labelled.unknown_classes for name in classes]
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
        rows.append((*parts, present, unknown, scene.labelled.actions))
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
    if targets.unknown.any():  # What looks like a class that nobody labelled is no background.
        unlabelled = (maps.classes.detach().softmax(dim=-1) * targets.unknown[:, None, None]).sum(
            -1
        )
        centres = centres * (1 - unlabelled * ~near)
    knows_activity = targets.knows_activity[:, None, None].expand_as(near)[near]
    weights, box, wanted = targets.centre[near] ** 2, maps.box[near], targets.box[near]
    classes = targets.classes[near].long()
    details = (
        2 * (box - wanted).abs().sum(dim=1)
        + (1 - iou(box, wanted))
        + functional.cross_entropy(
            maps.classes[near], classes, reduction="none", label_smoothing=0.05
        )
        + 0.3 * mismatch(maps.active[near], targets.active[near], knows_activity, reduction="none")
    )
    return (centres.sum() + details @ weights) / weights.sum().clamp(min=_BATCH)
