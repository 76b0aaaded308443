"""Intersection over union of predicted and labelled anatomy, over all frames together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from surgscribe.core.masks import read_mask
from surgscribe.core.names import class_key
from surgscribe.core.regions import coverage
from surgscribe.core.scene import Scene
from surgscribe.core.streams import grouped

_SIZE_WITHOUT_MASK = 640, 360


class Overlap(NamedTuple):
    """One class in one frame, as shares of that frame."""

    video: str
    name: str
    both: float
    either: float
    true: float
    known: float


def overlaps(said: Scene, truth: Scene) -> Iterator[Overlap]:
    """A class that is only boxed has no outline to compare with."""
    boxed = {region.name for region in truth.anatomy if not region.outlines}
    if not (classes := sorted(truth.labelled.anatomy - boxed)):
        return
    height, width = read_mask(truth.mask, None).shape if truth.mask else _SIZE_WITHOUT_MASK[::-1]
    spelt = {class_key(name): name for name in classes}
    regions = (replace(r, name=spelt.get(class_key(r.name), r.name)) for r in said.anatomy)
    found = coverage(replace(said, anatomy=tuple(regions)), classes, (width, height)) == 1
    labels = coverage(truth, classes, (width, height))
    for name, is_said, own in zip(classes, found, labels, strict=True):
        is_true, is_known = own == 1, ~np.isnan(own)
        parts = is_said & is_true, (is_said | is_true) & is_known, is_true, is_known
        yield Overlap(truth.sequence, name, *(int(np.count_nonzero(p)) / own.size for p in parts))


def anatomy_scores(found: Sequence[Overlap]) -> dict[str, float]:
    ious = list(map(_iou, _by_class(found).values()))
    return {"anatomy_miou": round(fmean(ious), 6)} if ious else {}


def anatomy_floor(found: Sequence[Overlap]) -> dict[str, float]:
    """Of calling every pixel the largest class."""
    classes = _by_class(found).values()
    shares = [sum(o.true for o in own) / sum(o.known for o in own) for own in classes]
    return {"anatomy_miou": round(max(shares) / len(shares), 6)} if shares else {}


def anatomy_by_class(found: Sequence[Overlap]) -> Iterator[dict[str, Any]]:
    for name, own in sorted(_by_class(found).items()):
        videos = [overlap.video for overlap in own if overlap.true]
        counts = {"frames": len(videos), "videos": len(set(videos))}
        iou = _iou(own)
        scores = {"f1": round(2 * iou / (1 + iou), 6), "ap": None, "iou": round(iou, 6)}
        yield {"kind": "anatomy", "name": name, **counts, **scores}


def _by_class(found: Sequence[Overlap]) -> dict[str, list[Overlap]]:
    """Of the classes that the labels have somewhere."""
    classes = grouped((overlap.name, overlap) for overlap in found)
    return {name: own for name, own in classes.items() if any(o.true for o in own)}


def _iou(own: Sequence[Overlap]) -> float:
    return sum(overlap.both for overlap in own) / sum(overlap.either for overlap in own)
