"""CVAT's own XML: "CVAT for video 1.1" and "CVAT for images 1.1", of a job, task or project."""

import io
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, iterparse

import numpy as np
from defusedxml import ElementTree

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import plain
from surgscribe.core.outlines import traced
from surgscribe.core.scene import Box
from surgscribe.core.streams import grouped
from surgscribe.datasets.files import expecting
from surgscribe.datasets.image_names import as_path, place_images
from surgscribe.datasets.run_lengths import decode_runs
from surgscribe.datasets.scenes.exports.clips import (
    MAX_FRAMES,
    Clip,
    Picture,
    Pieces,
    Span,
    clips_of,
    label_of,
)
from surgscribe.datasets.scenes.exports.renaming import before_renaming
from surgscribe.datasets.shapes import Size, bounding_box, outline_of

_SHAPES = ("box", "polygon", "polyline", "ellipse", "mask")
_ELLIPSE_CORNERS = 48

_Listed = dict[str | None, list[tuple[int, Picture]]]
"""The images and their numbers, by `task_id`."""


class _Task(NamedTuple):
    clip: Clip
    frames: range
    deleted: set[int]


def looks_like(content: bytes) -> bool:
    return bool(re.search(rb"<annotations>\s*<(version|meta|image|track)\b", content[:4096]))


def read_clips(content: bytes, source: str) -> list[Clip]:
    tasks: dict[str | None, _Task] = {}
    pictures: _Listed = defaultdict(list)
    # CVAT writes out every frame between keyframes, and leaves a hole only at a deleted one.
    has_only_keyframes = not re.search(rb"""keyframe=["']0""", content)
    with expecting(source, "a usable CVAT export", "Export it again."):
        for element in _top_elements(content):
            if element.tag == "meta":
                tasks = _read_tasks(element)
            elif element.tag == "track":
                task = tasks.get(element.get("task_id")) or tasks.get(None)
                if listed := pictures.get(element.get("task_id")):
                    _add_to_pictures(element, listed)
                    continue
                if task is None or task.clip.size is None:
                    raise SurgscribeError(
                        f"{source} has tracks, but no video's size. If the task was made from "
                        'images, export it as "CVAT for images 1.1".'
                    )
                task.clip.spans += _track(element, task, task.clip.size, has_only_keyframes)
            elif element.tag == "image":
                pictures[element.get("task_id")].append(_picture(element))
        clips = [_without_deleted(task) for task in tasks.values() if task.clip.spans]
        _note_original_names(pictures, tasks)
        for key, listed in pictures.items():
            clips += _clips_of_pictures(listed, tasks.get(key) or tasks.get(None))
    return clips


def _top_elements(content: bytes) -> Iterator[Element]:
    """Each child of the root in turn, as an hour of tracks is too much to hold as a tree."""
    try:
        # Entities are declared before the root, so past it the C parser is as safe, and far faster.
        next(ElementTree.iterparse(io.BytesIO(content), ("start",), forbid_dtd=True))
        depth = 0
        for event, element in iterparse(io.BytesIO(content), ("start", "end")):
            depth += 1 if event == "start" else -1
            if depth > 32:
                raise ValueError("its elements are nested more than 32 deep")
            if event == "end" and depth == 1:
                yield element
                element.clear()
    except ParseError as error:
        raise ValueError(error) from error


def _read_tasks(meta: Element) -> dict[str | None, _Task]:
    """By the `task_id` that a project's export gives its tracks and images."""
    if (only := next((part for part in meta if part.tag in ("task", "job")), None)) is not None:
        return {None: _task(only, meta, 0)}
    tasks: dict[str | None, _Task] = {}
    offsets: dict[str, int] = defaultdict(int)
    for element in meta.findall("project/tasks/task"):
        # A project's export numbers the frames of each subset's tasks one after another.
        subset = element.findtext("subset", "")
        tasks[element.findtext("id")] = task = _task(element, meta, offsets[subset])
        size = int(element.findtext("size") or len(task.frames))
        offsets[subset] += task.frames.start + task.frames.step * size
    return tasks


def _task(element: Element, meta: Element, offset: int) -> _Task:
    def text(tag: str) -> str:
        """Releases differ in whether they put a video's name and size inside its task."""
        return (element.findtext(tag) or meta.findtext(tag) or "").strip()

    step = int(match[1]) if (match := re.search(r"step\s*=\s*(\d+)", text("frame_filter"))) else 1
    start = int(text("start_frame") or 0)
    stop = int(text("stop_frame") or 0) or start + (int(text("size") or 1) - 1) * step
    if not 0 <= start <= stop < MAX_FRAMES or not 0 < step < MAX_FRAMES:
        raise ValueError(
            f"it has frames {start} to {stop} in steps of {step}; the limit is {MAX_FRAMES:,}"
        )
    frames = range(start, stop + 1, step)
    width, height = text("original_size/width"), text("original_size/height")
    clip = Clip(
        frames,
        video_file=as_path(text("source")).name,
        task=text("name"),
        split=text("subset"),
        counts_frames=text("mode") == "interpolation" or bool(width),
        size=(float(width), float(height)) if width else None,
        offset=offset,
    )
    return _Task(clip, frames, set())


def _track(track: Element, task: _Task, size: Size, interpolate: bool) -> Iterator[Span]:
    label = label_of(track.attrib["label"])
    shapes = {int(s.attrib["frame"]) - task.clip.offset: s for s in track if s.tag in _SHAPES}
    frames = sorted(shapes)
    attributes: dict[str, str] = {}
    for frame, following in zip_longest(frames, frames[1:]):
        shape = shapes[frame]
        # Most frames change nothing, and share the attributes of the one before.
        if not (stated := _attributes(shape)).items() <= attributes.items():
            attributes = attributes | stated
        if shape.get("outside") == "1":
            continue
        if frame not in task.frames:
            raise ValueError(f"a {label} is on frame {frame}, which its task does not have")
        span = Span(
            frame, frame + 1, label, attributes, _box(shape, size), None, 0, _pieces(shape, size)
        )
        step = task.frames.step
        # CVAT exports a lone shape as a track. It ends it only before the task's last frame, which
        # it compares with a number that a project has moved.
        is_lone = len(frames) == 1 and frame + task.clip.offset + step >= task.frames[-1]
        if not interpolate or is_lone:
            task.deleted.update(range(frame + step, min(following or 0, task.frames.stop), step))
            yield span
        elif following is None or following > task.frames.stop:
            yield span._replace(stop=task.frames.stop)
        else:
            yield span._replace(stop=following, towards=_box(shapes[following], size))


def _add_to_pictures(track: Element, listed: list[tuple[int, Picture]]) -> None:
    """A task of images may have tracks too, as `export` writes them: with a box on each frame."""
    for shape in track:
        if shape.get("outside") != "1":
            _, size, spans, _ = listed[int(shape.attrib["frame"])][1]
            assert size
            spans.append(_span(shape, track.attrib["label"], size))


def _without_deleted(task: _Task) -> Clip:
    if not task.deleted:
        return task.clip
    # A track that has a shape there is not CVAT's own, and shows that the frame exists.
    deleted = task.deleted - {span.first for span in task.clip.spans}
    return replace(task.clip, frames=[frame for frame in task.frames if frame not in deleted])


def _note_original_names(pictures: _Listed, tasks: dict[str | None, _Task]) -> None:
    subsets = grouped((tasks[key].clip.split, key) for key in pictures if key and key in tasks)
    for keys in subsets.values():
        originals = before_renaming([picture.name for key in keys for _, picture in pictures[key]])
        remaining = iter(originals)
        for key in keys:
            renamed = [(at, picture.renamed(next(remaining))) for at, picture in pictures[key]]
            # Only a name from another task can clash.
            own = {picture.name for _, picture in renamed}
            if not any(picture.original in own for _, picture in renamed):
                pictures[key] = renamed


def _picture(image: Element) -> tuple[int, Picture]:
    size = float(image.attrib["width"]), float(image.attrib["height"])
    shapes = (s for s in image if s.tag in (*_SHAPES, "tag") and s.get("outside") != "1")
    spans = [_span(shape, shape.attrib["label"], size) for shape in shapes]
    return int(image.attrib["id"]), Picture(image.attrib["name"], size, spans)


def _clips_of_pictures(listed: list[tuple[int, Picture]], task: _Task | None) -> list[Clip]:
    """A video's task is one clip. A task of images may hold frames of many videos."""
    base = task.clip if task else Clip(())
    if task and base.counts_frames:
        places = [("", number - base.offset) for number, _ in listed]
        if outside := [number for _, number in places if number not in task.frames]:
            raise ValueError(f"it has frame {outside[0]}, which its task does not have")
    else:
        places = list(place_images([picture.original or picture.name for _, picture in listed]))
    return clips_of([picture for _, picture in listed], places, base)


def _span(shape: Element, label: str, size: Size) -> Span:
    box = None if shape.tag == "tag" else _box(shape, size)
    z_order = int(shape.get("z_order", 0))
    return Span(0, 1, label_of(label), _attributes(shape), box, None, z_order, _pieces(shape, size))


def _pieces(shape: Element, size: Size) -> Callable[[], Pieces]:
    has_outline = shape.tag in ("polygon", "ellipse", "mask")
    return partial(_outlines, shape.tag, shape.attrib, size) if has_outline else list


def _outlines(kind: str, fields: dict[str, str], size: Size) -> Pieces:
    if kind == "polygon":
        return [outline_of(re.split("[,;]", fields["points"]), size)]
    if kind == "ellipse":
        x, y, rx, ry = (float(fields[key]) for key in ("cx", "cy", "rx", "ry"))
        angles = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
        turn = np.exp(1j * math.radians(float(fields.get("rotation", 0))))
        corners = complex(x, y) + (rx * np.cos(angles) + 1j * ry * np.sin(angles)) * turn
        return [outline_of(corners.view(float), size)]
    left, top, width, height = (int(float(fields[k])) for k in ("left", "top", "width", "height"))
    pixels = decode_runs(list(map(int, fields["rle"].split(","))), height, width)
    return [traced(pixels, size, (left, top))]


def _attributes(shape: Element) -> dict[str, str]:
    return {plain(a.attrib["name"]): a.text or "" for a in shape if a.tag == "attribute"}


def _box(shape: Element, size: Size) -> Box:
    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    degrees = float(shape.get("rotation", 0))
    if shape.tag == "box":
        return bounding_box([numbers("xtl", "ytl"), numbers("xbr", "ybr")], size, degrees)
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return bounding_box([(left, top), (left + width, top + height)], size)
    if shape.tag == "ellipse":
        x, y, rx, ry = numbers("cx", "cy", "rx", "ry")
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        across, down = math.hypot(rx * cos, ry * sin), math.hypot(rx * sin, ry * cos)
        return bounding_box([(x - across, y - down), (x + across, y + down)], size)
    points = (list(map(float, point.split(","))) for point in shape.attrib["points"].split(";"))
    return bounding_box(points, size)
