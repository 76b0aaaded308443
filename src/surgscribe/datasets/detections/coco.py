"""COCO results: a list of boxes in pixels, with its images and classes in or near it, if at all."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.reading import read_bytes, read_json
from surgscribe.core.scene import Instrument
from surgscribe.core.streams import grouped
from surgscribe.datasets.detections.output import Detected, FindSize, Output
from surgscribe.datasets.files import entries, expecting
from surgscribe.datasets.image_names import as_path, original_stems
from surgscribe.datasets.scenes.exports.coco import (
    Record,
    box_of,
    by_id,
    category_names,
    places,
    size_of,
)
from surgscribe.datasets.shapes import in_picture
from surgscribe.datasets.yolo import names_near

_KIND = "COCO results"
_REMEDY = "Write a list of image_id, category_id, bbox and score."
_LISTS = ("annotations", "detections", "results", "predictions")


def outputs(path: Path, files: list[Path], classes: Sequence[str]) -> list[Output]:
    load = cache(_load)

    @cache
    def documents_in(folder: Path) -> dict[Path, Record]:
        return {file: load(file) or {} for file in entries(folder, r".*\.json")}

    results = {}
    for file in files:
        if file.suffix.lower() == ".json" and (document := load(file)) is not None:
            with expecting(file, _KIND, _REMEDY):
                records = next((document[key] for key in _LISTS if key in document), None)
                if records or (records == [] and "images" in document):
                    results[file] = records
    # A whole document without scores is the truth that came with the output, unless it is alone.
    truths = {file for file in results if "images" in (load(file) or {})}
    truths -= {file for file in truths if _is_scored(results[file])}
    if any(file.suffix.lower() in (".json", ".txt") and file not in truths for file in files):
        results = {file: records for file, records in results.items() if file not in truths}
    found = []
    for file, records in results.items():
        with expecting(file, _KIND, _REMEDY):
            near = documents_in(file.parent) | {file: load(file) or {}}
            catalogue = partial(_catalogue, file, near, records)
            names = _names(file, records, catalogue("categories", "category_id"), classes, path)
            found.append(_output(file, records, catalogue("images", "image_id"), names))
    return found


def _load(file: Path) -> Record | None:
    """A file's content as an object, if it has to do with COCO."""
    content = read_bytes(file)
    if not any(key in content for key in (b'"bbox"', b'"images"', b'"categories"')):
        return None
    document = read_json(file)
    return document if isinstance(document, dict) else {"results": document}


def _is_scored(records: Any) -> bool:
    first = records[0] if isinstance(records, list) and records else None
    return isinstance(first, dict) and bool({"score", "confidence"} & first.keys())


def _catalogue(
    file: Path, near: Mapping[Path, Record], records: list[Record], kind: str, key: str
) -> Record | None:
    """The document that lists the images or the categories which `records` refer to."""
    listing = {file: near[file]} if near[file].get(kind) else near
    listing = {other: document for other, document in listing.items() if document.get(kind)}
    used = {record.get(key) for record in records}
    fitting = {o: d for o, d in listing.items() if used <= by_id(d[kind], kind).keys()}
    if listing and not fitting and (kind == "categories" or file in listing or _are_numbers(used)):
        raise SurgscribeError(
            f"{file} uses {kind} that {name_some(listing)} does not list. "
            "Put the list that the detector was run with beside it."
        )
    named = {other: d for other, d in fitting.items() if file.stem.split("_")[0] in other.stem}
    if not fitting:
        return None
    first, *others = named or fitting
    for other in others:
        if near[other][kind] != near[first][kind]:
            raise SurgscribeError(
                f"Both {first} and {other} could list the {kind} of {file}. Move one away."
            )
    return near[first]


def _are_numbers(ids: set[Any]) -> bool:
    return all(isinstance(key, int) for key in ids)


def _names(
    file: Path, records: list[Record], listed: Record | None, classes: Sequence[str], top: Path
) -> Mapping[Any, str]:
    if listed:
        return category_names(listed)
    if all("category_name" in record for record in records):
        return {record["category_id"]: str(record["category_name"]) for record in records}
    used = {record["category_id"] for record in records}
    if not _are_numbers(used):
        return {key: str(key) for key in used}
    known = names_near(file.parent, top if top.is_dir() else top.parent) or dict(enumerate(classes))
    fitting = [first for first in (0, 1) if all(key - first in known for key in used)]
    if len(fitting) != 1:
        cause = "may count from 0 or from 1 in" if fitting else "do not fit"
        raise SurgscribeError(
            f"{file} has the class numbers {name_some(sorted(used))}, which {cause} "
            f'{name_some(known.values())}. Put a JSON file with its "categories" beside it.'
        )
    return {key: known[key - fitting[0]] for key in used}


def _output(
    file: Path, records: list[Record], listed: Record | None, names: Mapping[Any, str]
) -> Output:
    by_image = grouped((record["image_id"], record) for record in records)
    images = listed["images"] if listed else [{**rs[0], "id": key} for key, rs in by_image.items()]
    paths = [as_path(image.get("file_name") or f"{image['id']}.id") for image in images]
    stems = original_stems(list(map(str, paths)))
    if listed and any("frame_id" in image or "frame_index" in image for image in images):
        frames = [f"{video}_{frame:06d}".lstrip("_") for video, frame in places(listed)]
    else:
        frames = stems
    found = []
    for image, path, stem, frame in zip(images, paths, stems, frames, strict=True):
        read = partial(_read, file, by_image.get(image["id"], []), image, names)
        is_id = path.suffix == ".id" and frame.isdecimal() and len(frame) < 16
        found.append(Detected(path.parent.parts, stem, read, is_id, frame))
    return Output(file, found, lists_empty=listed is not None)


def _read(
    file: Path, records: list[Record], image: Record, names: Mapping[Any, str], find_size: FindSize
) -> list[Instrument]:
    with expecting(file, _KIND, _REMEDY):
        found = []
        for record in records:
            size = size_of(image) if image.get("width") else find_size()
            if (box := box_of(record, size)) is None:
                raise KeyError("bbox")
            if 0 < max(box.right * size[0], box.bottom * size[1]) <= 1:
                raise ValueError(f"the box {record['bbox']} is in fractions, not pixels")
            score = float(record.get("score", record.get("confidence", 1)))
            found.append(Instrument(names[record["category_id"]], box, confidence=score))
        return in_picture(found, "left, top, width and height, in the frame's pixels")
