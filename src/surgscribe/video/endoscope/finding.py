"""From frames to their field of view: cut off panels and padding, then find insets and the lens."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from surgscribe.core.scene import WHOLE_FRAME, Box
from surgscribe.video.endoscope.lens import find_ellipse
from surgscribe.video.endoscope.seams import BLACK, Frames, dividers, find_insets, merged, seams_of
from surgscribe.video.endoscope.stereo import is_stereo
from surgscribe.video.endoscope.view import (
    WIDESCREEN,
    FieldOfView,
    grid,
    in_pixels,
    placed,
    within,
)

_PIXELS = 256 * 144
"""Frames are examined at about this size, which all lengths in pixels here refer to."""
_STRETCHES = (1, 2, 1 / 2, 4 / 3, 3 / 4, 1.1, 1 / 1.1)


def find_field_of_view(images: Sequence[Image.Image]) -> FieldOfView:
    """The layout that most of these frames of one recording have. A single still will do."""
    if not images or min(images[0].size) < 64:
        return FieldOfView()
    size = images[0].size
    whole = _shrunk(images, WHOLE_FRAME)
    filmed = _shading(whole).mean((1, 2)) > 0.03
    if not filmed.any():
        return FieldOfView()
    images, whole = [images[i] for i in np.flatnonzero(filmed).tolist()], whole[filmed]
    pane, stereo, frames = WHOLE_FRAME, False, whole
    for _ in range(3):
        seams = seams_of(frames)
        insets = find_insets(*seams)
        hidden = _covered(insets, frames)
        part, paired = _main_pane(frames, (seams[0].without(hidden), seams[1].without(hidden.T)))
        if part == WHOLE_FRAME:
            break
        pane, stereo = placed(part, pane), stereo or paired
        frames = _shrunk(images, pane)
    else:
        insets = find_insets(*seams_of(frames))
        hidden = _covered(insets, frames)
    if _shading(frames).mean() < 0.15:
        return FieldOfView()
    shape = size[0] * pane.width / (size[1] * pane.height)
    stretch = 1.0 if not stereo else 2.0 if shape < 0.95 else 0.5 if shape > 2.3 else 1.0
    view = FieldOfView(pane, None, tuple(placed(inset, pane) for inset in insets), pane, stretch)
    if lens := find_ellipse(_typical(frames), hidden, (stretch, *_STRETCHES)):
        box, ellipse = placed(lens[0].clipped(), pane), placed(lens[0], pane)
        view = replace(view, box=box, ellipse=ellipse, stretch=lens[1])
    return view if not stereo and _is_plain(view, whole) else _unusual(view, size)


def refined(view: FieldOfView, image: Image.Image) -> FieldOfView:
    """`view` itself, unless this frame has an inset of its own or clearly another layout."""
    if min(image.size) < 64:
        return view
    frames = _shrunk([image], view.pane)
    known, added = list(view.insets), False
    for inset in find_insets(*seams_of(frames)):
        inset = placed(inset, view.pane)
        if all(inset.shared_area(other) < 0.85 * inset.area for other in known):
            known, added = merged(known, inset), True
    return _unusual(replace(view, insets=tuple(known)), image.size) if added else view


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


def _covered(boxes: Sequence[Box], frames: Frames) -> NDArray[np.bool_]:
    x, y = grid(WHOLE_FRAME, (frames.shape[3], frames.shape[2]))
    hidden = np.zeros(frames.shape[2:], bool)
    for box in boxes:
        hidden |= within(box, x, y)
    return hidden


def _main_pane(frames: Frames, seams: Any) -> tuple[Box, bool]:
    """Cut along seams, keeping the side with more tissue, and say if a stereo pair was halved."""
    height, width = frames.shape[2:]
    red, green, blue = frames.swapaxes(0, 1)
    flesh = (red > BLACK) & (red - red // 8 > np.maximum(green, blue))
    tissue = (_shading(frames) * (0.2 + flesh)).mean(0)
    spans, stereo = [slice(0, width), slice(0, height)], False
    while True:
        cuts = []
        for axis in (0, 1):
            span, other = spans[axis], spans[1 - axis]
            turned = (frames.swapaxes(2, 3) if axis else frames)[..., other, span]
            half = turned.shape[3] // 2
            eyes = turned[..., :half], turned[..., -half:]
            if not stereo and is_stereo(*(eye.swapaxes(2, 3) if axis else eye for eye in eyes)):
                stereo, cuts = True, [(0.0, axis, slice(span.start, span.start + half))]
                break
            mass = (tissue.T if axis else tissue)[other, span].sum(0).cumsum()
            for at in dividers(seams[axis].part(other, span)):
                before, after = mass[at], mass[-1] - mass[at]
                cut = span.start + at
                kept = slice(span.start, cut) if before >= after else slice(cut + 1, span.stop)
                if kept.stop - kept.start >= 32:
                    cuts.append((min(before, after), axis, kept))
        if not cuts:
            x, y = spans
            return Box(x.start / width, y.start / height, x.stop / width, y.stop / height), stereo
        _, axis, spans[axis] = min(cuts, key=lambda cut: cut[0])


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
