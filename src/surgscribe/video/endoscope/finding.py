"""From frames to their field of view: cut off panels and padding, then find insets and the lens."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from surgscribe.core.scene import WHOLE_FRAME, Box
from surgscribe.video.endoscope.lens import find_ellipse
from surgscribe.video.endoscope.seams import (
    BLACK,
    Frames,
    Seams,
    dividers,
    exactly,
    find_insets,
    merged,
    seams_of,
    without_shafts,
)
from surgscribe.video.endoscope.stereo import is_stereo
from surgscribe.video.endoscope.view import WIDESCREEN, FieldOfView, grid, in_pixels, radii, within

_PIXELS = 256 * 144
"""Frames are examined at about this size, which all lengths in pixels here refer to."""
_FILMED = 0.03
"""A frame with less `_shading` than this is blank or drawn."""
_STRETCHES = (1, 2, 1 / 2, 4 / 3, 3 / 4, 1.1, 1 / 1.1)


def find_field_of_view(images: Sequence[Image.Image]) -> FieldOfView:
    """The layout that most of these frames of one recording have. A single still will do."""
    if not images or min(images[0].size) < 64:
        return FieldOfView()
    size, images = images[0].size, images[:: 1 + len(images) // 64]
    whole = _shrunk(images, WHOLE_FRAME)
    filmed = _shading(whole).mean((1, 2)) > _FILMED
    if not filmed.any():
        return FieldOfView()
    images, whole = [images[i] for i in np.flatnonzero(filmed).tolist()], whole[filmed]
    pane, stereo, frames = WHOLE_FRAME, False, whole
    seen: list[Box] = []
    for remaining in (3, 2, 1, 0):
        seams = seams_of(frames)
        insets = find_insets(*seams)
        seen += [inset.placed(pane).rounded() for inset in insets]
        part, paired = _next_pane(frames, seams, insets)
        if part == WHOLE_FRAME or not remaining:
            break
        pane, stereo = part.placed(pane).rounded(), stereo or paired
        frames = _shrunk(images, pane)
    if _shading(frames).mean() < 0.15 or pane.area < 0.08:
        return FieldOfView()
    shape = size[0] * pane.width / (size[1] * pane.height)
    stretch = 1.0 if not stereo else 2.0 if shape < 0.95 else 0.5 if shape > 2.3 else 1.0
    # A cut may have taken one of an inset's sides, so those seen before it count too.
    seen = [box for box in seen if 0.3 * box.area < box.shared_area(pane) < 0.5 * pane.area]
    view = _with_insets(FieldOfView(pane, pane=pane, stretch=stretch), seen)
    view = _with_lens(view, frames, _STRETCHES) or view
    return view if not stereo and _is_plain(view, whole) else _unusual(view, size)


def refined(view: FieldOfView, image: Image.Image) -> FieldOfView:
    """`view` itself, unless this frame has an inset of its own or clearly another layout.

    The recording's insets stay masked even where this frame does not show them clearly.
    """
    if min(image.size) < 64:
        return view
    frames = _shrunk([image], view.pane)
    if _shading(frames).mean() < _FILMED:
        return view
    hidden, (upright, level) = _covered(view.insets, view.pane, frames), seams_of(frames)
    upright, level = upright.without(hidden), level.without(hidden.T)
    new = _with_insets(view, [i.placed(view.pane).rounded() for i in find_insets(upright, level)])
    if (grown := _has_outgrown(view.pane, image)) or dividers(upright) or dividers(level):
        anew = find_field_of_view([image])
        # One frame is weak evidence: it must not move the view to a panel, or uncover one.
        if 0.2 < anew.box.iou(view.box) < 0.97 and (grown or anew.pane.area < view.pane.area):
            new = _with_insets(anew, new.insets)
    elif (lit := _lens_changed(new, frames)) is not None:
        unbounded = replace(new, box=new.pane, ellipse=None) if lit > 0.6 else new
        moved = _with_lens(new, frames, ()) or unbounded
        if (moved.ellipse or view.pane).iou(view.ellipse or view.pane) < 0.95:
            new = moved
    if new == view:
        return view
    return new if new.is_plain and not new.insets else _unusual(new, image.size)


def _with_insets(view: FieldOfView, insets: Sequence[Box]) -> FieldOfView:
    known = list(view.insets)
    for inset in insets:
        if all(inset.shared_area(other) < 0.9 * inset.area for other in known):
            known = merged(known, inset)
    return replace(view, insets=tuple(known))


def _with_lens(view: FieldOfView, frames: Frames, stretches: Sequence[float]) -> FieldOfView | None:
    hidden = _covered(view.insets, view.pane, frames)
    if not (lens := find_ellipse(_typical(frames), hidden, (view.stretch, *stretches))):
        return None
    box, ellipse = (part.placed(view.pane).rounded() for part in (lens[0].clipped(), lens[0]))
    return replace(view, box=box, ellipse=ellipse, stretch=lens[1])


def _lens_changed(view: FieldOfView, frames: Frames) -> float | None:
    """If zooming may have moved the circle, the share of what was outside it that is now lit."""
    coarse = frames[..., 2::4, 2::4]
    light, free = coarse[0].max(0), ~_covered(view.insets, view.pane, coarse)
    if not view.ellipse:
        return 0.0 if (light[[0, -1]][:, [0, -1]] <= 2 * BLACK).sum() >= 3 else None
    distance = radii(view.ellipse, *grid(view.pane, light.shape[::-1]))
    outside, rim = (
        light[(distance > 1.02) & free],
        light[(distance > 0.88) & (distance < 0.96) & free],
    )
    spilt = np.count_nonzero(outside > 2 * BLACK)
    if spilt > 0.01 * light.size or np.count_nonzero(rim > BLACK) < 0.25 * rim.size:
        return spilt / max(outside.size, 1)
    return None


def _has_outgrown(pane: Box, image: Image.Image) -> bool:
    """Whether the picture runs on across a side of the pane, where a seam was."""
    if pane == WHOLE_FRAME:
        return False
    for seams, box in zip(
        seams_of(_shrunk([image], WHOLE_FRAME)),
        (pane, Box(pane.top, pane.left, pane.bottom, pane.right)),
        strict=True,
    ):
        left, top, right, bottom = map(round, in_pixels(box, seams.found.shape[::-1]))
        for side in (left, right):
            if 4 <= side <= seams.found.shape[1] - 4:
                strip = seams.part(slice(top, bottom), slice(side - 2, side + 2))
                if strip.found.sum(0).max() < 0.3 * (
                    strip.visible.min(1).sum() - (bottom - top) / 4
                ):
                    return True
    return False


def _shrunk(images: Sequence[Image.Image], box: Box) -> Frames:
    width, height = images[0].width * box.width, images[0].height * box.height
    scale = min(1, (_PIXELS / (width * height)) ** 0.5)
    size = max(round(width * scale), 16), max(round(height * scale), 16)
    small = (
        image.resize(size, Image.Resampling.BOX, in_pixels(box, image.size)) for image in images
    )
    return np.array([[np.asarray(band) for band in each.convert("RGB").split()] for each in small])


def _typical(frames: Frames) -> NDArray[np.uint8]:
    """Each pixel on the bright side of its usual value, so that passing shadows do not count."""
    return np.asarray(
        (np.sort(frames, axis=0) if len(frames) > 1 else frames)[len(frames) * 2 // 3]
    )


def _shading(frames: Frames) -> NDArray[np.bool_]:
    """Where red changes along both axes, as in a camera's picture and not in a drawn one."""
    red = frames[:, 0]
    return np.asarray((red != np.roll(red, 3, 1)) & (red != np.roll(red, 3, 2)) & (red > 12))


def _covered(boxes: Sequence[Box], pane: Box, frames: Frames) -> NDArray[np.bool_]:
    x, y = grid(pane, (frames.shape[3], frames.shape[2]))
    hidden = np.zeros(frames.shape[2:], bool)
    for box in boxes:
        hidden |= within(box, x, y)
    return hidden


def _next_pane(frames: Frames, seams: tuple[Seams, Seams], insets: list[Box]) -> tuple[Box, bool]:
    """The part of these frames that holds the picture, and whether it is one eye of two."""
    red, green, blue = frames.swapaxes(0, 1)
    flesh = (red > BLACK) & (red - red // 8 > np.maximum(green, blue))
    filmed = _shading(frames)
    red_tissue = (filmed & flesh).mean(0, dtype=np.float32)
    tissue = red_tissue + filmed.mean(0, dtype=np.float32)  # Trocars, smoke and fat are not red.
    for inset in insets:  # The endoscope's picture may itself be a window among others.
        within_it = red_tissue[_covered([inset], WHOLE_FRAME, frames)].sum()
        if inset.area > 0.2 and within_it > 0.8 * red_tissue.sum():
            return inset, False
    part, stereo = _cut(frames, seams, tissue)
    if part != WHOLE_FRAME or not insets:
        return part, stereo
    hidden = _covered(insets, WHOLE_FRAME, frames)  # An inset may lie across a panel's seam.
    return _cut(frames, (seams[0].without(hidden), seams[1].without(hidden.T)), tissue)


def _cut(frames: Frames, seams: tuple[Seams, Seams], tissue: NDArray[Any]) -> tuple[Box, bool]:
    """Halve a stereo pair, and cut along dividers, each time keeping the side with more tissue."""
    height, width = frames.shape[2:]
    sides, stereo = np.array([[0, width], [0, height]], float), False
    while True:
        cuts = []
        for axis in (0, 1):
            span, other = (slice(*sides[a].round().astype(int)) for a in (axis, 1 - axis))
            turned = (frames.swapaxes(2, 3) if axis else frames)[..., other, span]
            half = turned.shape[3] // 2
            eyes = turned[..., :half], turned[..., -half:]
            if not stereo and is_stereo(*(eye.swapaxes(2, 3) if axis else eye for eye in eyes)):
                stereo, cuts = True, [(0.0, axis, 1, sides[axis].mean())]
                break
            mass = (tissue.T if axis else tissue)[other, span].sum(0).cumsum()
            for at in without_shafts(dividers(seams[axis].part(other, span)), turned):
                before, after = mass[at], mass[-1] - mass[at]
                end, place = int(before >= after), span.start + exactly(at, turned)
                if abs(place - sides[axis, 1 - end]) >= 32:
                    cuts.append((min(before, after), axis, end, place + (-0.2 if end else 0.2)))
        if not cuts:
            return Box(*(sides.T / [width, height]).ravel().tolist()), stereo
        _, axis, end, sides[axis, end] = min(cuts)


def _is_plain(view: FieldOfView, whole: Frames) -> bool:
    height, width = whole.shape[2:]
    if view.insets or (view.box != WHOLE_FRAME and not 1 <= width / height <= 2):
        return False
    lit = _typical(whole).max(0) > 2 * BLACK
    beside = lit & ~within(view.box.enlarged(1.04), *grid(WHOLE_FRAME, (width, height)))
    return view.pane.height > 0.94 and bool(beside.mean() < 0.002)


def _unusual(view: FieldOfView, size: tuple[int, int]) -> FieldOfView:
    """With the widescreen frame that an ordinary recorder would have put round the picture."""
    shape = size[0] * view.stretch / size[1] / WIDESCREEN
    # A pane that is such a frame keeps the picture where the camera put it.
    box = view.pane if abs(shape * view.pane.width / view.pane.height - 1) < 0.04 else view.box
    height = max(box.height, box.width * shape)
    x, y = (height / shape - box.width) / 2, (height - box.height) / 2
    around = Box(box.left - x, box.top - y, box.right + x, box.bottom + y)
    return replace(view, is_plain=False, plain_box=around)
