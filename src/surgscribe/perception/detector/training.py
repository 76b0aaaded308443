"""Train the head, after finding a box for each labelled instrument that has none."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from surgscribe.core.scene import Box, Scene
from surgscribe.perception.backbone import FrameFeatures
from surgscribe.perception.detector.head import Head, Maps, iou
from surgscribe.perception.detector.pseudo_boxes import (
    Tools,
    fill_boxes,
    pseudo_boxes,
)
from surgscribe.perception.patch_network import BATCH, Effort
from surgscribe.perception.pooling import bells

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


def fit_head(
    features: Sequence[FrameFeatures], scenes: Sequence[Scene], classes: list[str], effort: Effort
) -> tuple[Head, list[Scene]]:
    """The head, and the scenes with a box for each instrument. Boxes are in the grids' region."""
    boxed = [at for at, scene in enumerate(scenes) if all(tool.box for tool in scene.instruments)]
    frames = [scene.instruments for scene in scenes]
    if len(boxed) < len(scenes) and sum(len(frames[at]) for at in boxed) < _ENOUGH_BOXES:
        frames = pseudo_boxes(features, frames, classes, np.random.default_rng(effort.seed))
    elif len(boxed) < len(scenes):
        effort = effort.share(1 / 2)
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
    targets = _targets(scenes, classes, features[0].grid.shape)
    head = Head(features[0].grid.shape[-1], len(classes))
    return head.fit(features, targets, targets.present.numpy(), _loss, effort)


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


def _loss(maps: Maps, parts: list[Tensor], is_mirrored: bool) -> Tensor:
    targets = _mirrored(Targets(*parts)) if is_mirrored else Targets(*parts)
    mismatch: Callable[..., Tensor] = functional.binary_cross_entropy_with_logits
    centres = mismatch(maps.centre, targets.centre, reduction="none")
    centres = centres * (maps.centre.sigmoid() - targets.centre) ** 2
    near = targets.centre > 0.3
    if targets.unknown.any():  # What looks like a class that nobody labelled is no background.
        unlabelled = maps.classes.detach().softmax(dim=-1) * targets.unknown[:, None, None]
        centres = centres * (1 - unlabelled.sum(dim=-1) * ~near)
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
    return (centres.sum() + details @ weights) / weights.sum().clamp(min=BATCH)
