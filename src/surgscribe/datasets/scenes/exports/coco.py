"""COCO's JSON, as CVAT, Label Studio, Roboflow and tracking data sets write it."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import plain
from surgscribe.core.outlines import traced
from surgscribe.core.reading import decode, parse_json
from surgscribe.core.scene import Box, Region
from surgscribe.datasets.files import expecting
from surgscribe.datasets.image_names import Place, as_path, place_images
from surgscribe.datasets.run_lengths import decode_runs
from surgscribe.datasets.scenes.exports.clips import Clip, Picture, Pieces, Span, clips_of, label_of
from surgscribe.datasets.scenes.exports.renaming import before_renaming, tasks_by_repeats
from surgscribe.datasets.shapes import Size, bounding_box, outline_of
from surgscribe.video.sources import VIDEO_SUFFIXES, check_rate

Record = Mapping[str, Any]

_OWN_KEYS = ("action", "verb", "target", "phase", "active")


def looks_like(content: bytes) -> bool:
    """Not so a benchmark's lists of `phases_categories` and the like, or a detector's output."""
    if not all(b'"%s"' % key in content for key in (b"images", b"annotations", b"categories")):
        return False
    is_predicted = re.search(rb'"score"\s*:\s*[\d.]', content) and b'"attributes"' not in content
    has_shapes = b'"bbox"' in content or b'"segmentation"' in content or b'"sequence"' in content
    return has_shapes and b'_categories"' not in content and not is_predicted


def read_clips(content: bytes, source: str) -> list[Clip]:
    document = parse_json(decode(content, source), source)
    with expecting(source, "usable COCO", "Export it again."):
        images = by_id(document["images"], "image")
        labels = category_names(document)
        spans: dict[Any, list[Span]] = defaultdict(list)
        for record in document["annotations"]:
            for kind, known in (("image", images), ("category", labels)):
                if record[f"{kind}_id"] not in known:
                    raise ValueError(f"it uses {kind} {record[f'{kind}_id']!r} without listing it")
            attributes = _attributes(record)
            size = size_of(images[record["image_id"]])
            pieces = partial(_pieces, record.get("segmentation"), size)
            box = box_of(record, size, float(attributes.get("rotation") or 0))
            if not box and (outlines := sum(pieces(), ())):
                box = Region.outlined("", outlines).box
            if box:
                span = Span(0, 1, labels[record["category_id"]], attributes, box, pieces=pieces)
                spans[record["image_id"]].append(span)
        seen = {key for listed in spans.values() for span in listed for key in span.attributes}
        rates = {name: rate for name, rate in _videos(document).values() if rate}
        pictures = []
        for key, image in images.items():
            phase = _attributes(image).get("phase")
            tags = [Span(0, 1, "phase", {"phase": phase})] if phase else []
            tags += (
                Span(0, 1, label_of(tag["name"]), _attributes(tag))
                for tag in image.get("tags") or ()
                if isinstance(tag, dict) and "attributes" in tag
            )
            stated = size_of(image) if spans[key] else None
            pictures.append(Picture(image["file_name"], stated, [*spans[key], *tags]))
        base = Clip((), lists_unlabelled="occluded" in seen)
        clips = _clips_of_project(pictures, base, source) or clips_of(
            pictures, places(document), base
        )
    for clip in clips:
        clip.rate = rates.get(clip.name)
        clip.counts_frames = {"occluded", "track id"} <= seen and _is_named_by_cvat(clip)
    return clips


def _clips_of_project(pictures: list[Picture], base: Clip, source: str) -> list[Clip]:
    """Empty unless this is CVAT's export of tasks whose images have the same names."""
    names = [picture.name for picture in pictures]
    originals = before_renaming(names)
    if not (base.lists_unlabelled and (tasks := tasks_by_repeats(names, originals))):
        return []
    clips, subset = [], as_path(source).stem.removeprefix("instances_").replace("default", "task")
    for task, members in groupby(range(len(names)), tasks.__getitem__):
        own = [pictures[at].renamed(originals[at]) for at in members]
        found = place_images([picture.original or picture.name for picture in own])
        clips += clips_of(own, found, replace(base, task=f"{subset}_{task}"))
    return clips


def by_id(records: list[Record], kind: str) -> dict[Any, Record]:
    if len(found := {record["id"]: record for record in records}) < len(records):
        raise ValueError(f"it gives one id to more than one {kind}")
    return found


def category_names(document: Record) -> dict[Any, str]:
    return {
        key: label_of(c["name"]) for key, c in by_id(document["categories"], "category").items()
    }


def size_of(image: Record) -> Size:
    return float(image["width"]), float(image["height"])


def places(document: Record) -> list[Place]:
    """Each image's video and frame: as stated, or else by its name."""
    images, videos = document["images"], _videos(document)
    named = place_images([image.get("file_name", "") for image in images])
    found = []
    for image, (video, frame) in zip(images, named, strict=True):
        if (key := image.get("video_id")) is not None:
            video = videos[key][0] if key in videos else video or str(key)
        stated = image.get("frame_id", image.get("frame_index"))
        if (frame := frame if stated is None else int(stated)) not in range(10**15):
            raise ValueError(f"it has the frame number {frame}")
        found.append(Place(video, frame))
    return found


def box_of(record: Record, size: Size, degrees: float = 0.0) -> Box | None:
    if record.get("bbox"):
        left, top, width, height = map(float, record["bbox"])
        return bounding_box([(left, top), (left + width, top + height)], size, degrees)
    if isinstance(outlines := record.get("segmentation"), list) and outlines:
        numbers = [float(number) for outline in outlines for number in outline]
        return bounding_box(zip(numbers[::2], numbers[1::2], strict=True), size)
    return None


def _pieces(segmentation: Any, size: Size) -> Pieces:
    if not segmentation or not isinstance(segmentation, dict):
        return [outline_of(numbers, size) for numbers in segmentation or ()]
    height, width = segmentation["size"]
    return [traced(decode_runs(segmentation["counts"], width, height).T, (width, height))]


def _videos(document: Record) -> dict[Any, tuple[str, float | None]]:
    """Each listed video's name and rate."""
    found = {}
    for key, video in by_id(document.get("videos") or [], "video").items():
        path = as_path(str(video.get("name") or video.get("file_name") or key))
        name = path.stem if path.suffix.lower() in VIDEO_SUFFIXES else path.name
        try:
            found[key] = name, check_rate(float(video["fps"])) if video.get("fps") else None
        except SurgscribeError as error:
            raise ValueError(f"{name} has the fps {video['fps']}") from error
    return found


def _attributes(record: Record) -> dict[str, str]:
    stated = record.get("attributes") or {}
    if isinstance(stated, list):
        stated = {entry["name"]: entry["value"] for entry in stated}
    beside = {key: value for key, value in record.items() if key.lower() in _OWN_KEYS}
    return {plain(key): _text(value) for key, value in (beside | stated).items()}


def _text(value: object) -> str:
    return (
        ""
        if value is None
        else str(value[0] if isinstance(value, list) and len(value) == 1 else value)
    )


def _is_named_by_cvat(clip: Clip) -> bool:
    return all(
        re.fullmatch(r"frame_\d{6,}(\.png)?", as_path(picture.name).name, re.IGNORECASE)
        for picture in clip.pictures.values()
    )
