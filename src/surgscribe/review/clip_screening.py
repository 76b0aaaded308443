"""Screen every frame of a clip, as a person may come and go between two samples."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from surgscribe.core.scene import Box
from surgscribe.perception.pictures import shrunk
from surgscribe.perception.screening import Verdict, is_blank, verdict_on
from surgscribe.review.blanking import Described
from surgscribe.video.endoscope import FieldOfView, find_field_of_view, refined
from surgscribe.video.windows import Seconds

_MARGIN = 0.2
"""Seconds that are black on both sides of a foreign frame."""
_LONGEST_FADE = 2.0
_THUMBNAIL = (64, 36)


class _Look(NamedTuple):
    view: FieldOfView
    verdict: Verdict
    thumbnail: NDArray[np.uint8]
    """Of the endoscope's picture, in grey."""


def view_of(described: Described) -> FieldOfView:
    shown = [described.shown_at(sample.time) for sample in described.samples if sample.may_show]
    frames = described.footage.read(shown[:: len(shown) // 24 + 1], shrunk, skip_unreadable=True)
    return find_field_of_view([image for _, image in frames])


def screen(
    described: Described, view: FieldOfView, wanted: Collection[int]
) -> dict[int, FieldOfView]:
    """Those of the `wanted` frames that may be shown, each with the part of it that may."""

    def look(image: Image.Image) -> _Look:
        own = refined(view, small := shrunk(image))
        width, height = small.width * own.box.width * own.stretch, small.height * own.box.height
        picture = own.crop(small, (max(1, round(width)), max(1, round(height))))
        thumbnail = view.crop(small.convert("L"), _THUMBNAIL)
        verdict = verdict_on(picture, described.timeline.screened)
        if verdict == "foreign" and is_blank(picture):
            verdict = "doubtful"  # It needs no margin.
        return _Look(own, verdict, np.asarray(thumbnail))

    starts = described.footage.times.starts
    near = _near(starts, starts[sorted(wanted)], _LONGEST_FADE)
    read = dict(described.footage.read(np.flatnonzero(near), look, skip_unreadable=True))
    if not read:
        return {}
    frames, looks = np.array(list(read)), list(read.values())
    times, thumbnails = starts[frames], np.array([look.thumbnail for look in looks])
    foreign = np.array([look.verdict == "foreign" for look in looks])
    sampled = np.isin(frames, [described.shown_at(s.time) for s in described.samples if s.may_show])

    withheld = np.array([look.verdict != "shown" for look in looks])
    withheld |= _cut_in(thumbnails, sampled)
    clear = ~_near(times, times[foreign], _MARGIN)
    foreign |= ~_near(times, times[clear], _MARGIN)  # A verdict that flickers makes one run.
    foreign[list(_fading(thumbnails, times, foreign))] = True
    withheld |= _near(times, times[foreign], _MARGIN)
    shown = np.flatnonzero(~withheld & np.isin(frames, list(wanted))).tolist()
    first, stop = np.searchsorted(times, [times - _MARGIN, times + _MARGIN])
    return {int(frames[at]): _narrowed(view, looks[first[at] : stop[at]]) for at in shown}


def _near(times: Seconds, marks: Seconds, reach: float) -> NDArray[np.bool_]:
    """Which `times` are within `reach` of any of the rising `marks`."""
    before, after = np.searchsorted(marks, [times - reach - 1e-6, times + reach + 1e-6])
    return np.asarray(before < after)


def _narrowed(view: FieldOfView, looks: list[_Look]) -> FieldOfView:
    """Without the insets and panels of all these frames, as one frame alone may miss them."""
    insets = dict.fromkeys(inset for look in looks for inset in look.view.insets)
    left, top, right, bottom = zip(view.box, *(look.view.pane for look in looks), strict=True)
    shared = Box(max(left), max(top), min(right), min(bottom))
    return replace(view, box=shared, insets=tuple(insets))


def _cut_in(thumbnails: NDArray[np.uint8], sampled: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The frames between two cuts with no sample among them: other footage, whatever it shows."""
    steps = np.array([0.0, *map(_difference, thumbnails, thumbnails[1:])])
    usual = ndimage.percentile_filter(steps, 70, 13)
    scenes = np.cumsum(steps > np.maximum(4 * usual, 8))
    return ~np.isin(scenes, [0, *scenes[sampled], scenes[-1]])


def _difference(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> float:
    return float(np.abs(first.astype(np.int16) - second).mean())


def _fading(
    thumbnails: NDArray[np.uint8], times: Seconds, foreign: NDArray[np.bool_]
) -> Iterator[int]:
    """The frames beside foreign ones in which those still show through."""
    inside = ndimage.minimum_filter(thumbnails.max(axis=0) > 0, 7)

    def detail(at: int) -> NDArray[np.float32]:
        grey = thumbnails[at].astype(np.float32)
        fine = (grey - ndimage.uniform_filter(grey, 5))[inside]
        return np.asarray(fine / (np.linalg.norm(fine) + 1e-6))

    for is_foreign, group in groupby(range(len(times)), foreign.__getitem__):
        if not is_foreign:
            continue
        run = np.array(list(group))
        for edge, step in ((int(run[0]), -1), (int(run[-1]), 1)):
            # At its edge a fade is still half surgery, so it is compared from further in.
            depth = min(_LONGEST_FADE, times[run[-1]] - times[run[0]]) / 2
            core = run[np.abs(times[run] - (times[edge] - step * depth)).argmin()]
            ghost, at = detail(core), edge + step
            while (
                0 <= at < len(times)
                and abs(times[at] - times[edge]) <= _LONGEST_FADE
                and detail(at) @ ghost > 0.2
            ):
                yield at
                at += step
