"""CVAT's XML for one task of images, and the labels that the task must be made with."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from PIL import Image

from surgscribe.core.outlines import filled
from surgscribe.core.scene import UNSPECIFIED, Outline
from surgscribe.core.vocabulary import Vocabulary
from surgscribe.datasets.run_lengths import encode_runs
from surgscribe.datasets.scenes.exports.clips import Span
from surgscribe.datasets.scenes.exports.scene_tags import (
    ANATOMY,
    IDLE,
    PHASE,
    SCENE,
    TISSUE,
    UNDEFINED,
    spans_of,
)
from surgscribe.datasets.scenes.writers.images import Saved

Label = dict[str, Any]

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write(folder: Path, saved: Sequence[Saved], vocabulary: Vocabulary) -> None:
    # A track names its frames by their places among the task's images, which CVAT sorts by name.
    frames = sorted(saved, key=lambda frame: (not frame.scene.has_picture, frame.name))
    labels = _labels(frames, vocabulary)
    (folder / "labels.json").write_text(json.dumps(labels, indent=1), "utf-8")
    with (folder / "annotations.xml").open("w", encoding="utf-8", newline="") as file:
        file.write(
            '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n'
        )
        for element in (_meta(len(frames), labels), *_images_and_tracks(frames)):
            indent(element)
            file.write(_NOT_IN_XML.sub(" ", tostring(element, encoding="unicode")) + "\n")
        file.write("</annotations>\n")


def _images_and_tracks(frames: Sequence[Saved]) -> Iterator[Element]:
    tracks: dict[tuple[str, ...], dict[int, tuple[Span, dict[str, str]]]] = defaultdict(dict)
    for number, frame in enumerate(frames):
        width, height = map(str, frame.size)
        image = Element("image", id=str(number), name=frame.name, width=width, height=height)
        source = "auto" if frame.scene.origin == "model" else "manual"
        for place, span in enumerate(spans_of(frame.scene, frame.splits)):
            if span.box is None:
                _add(image, "tag", span, {"label": span.label, "source": source})
                continue
            if outlines := sum(span.pieces(), ()):
                common = {"label": span.label, "source": source, "occluded": "0"}
                for kind, fields in _outlined(outlines, frame):
                    _add(image, kind, span, common | fields | {"z_order": str(place)})
                continue
            corners = zip(
                ("xtl", "ytl", "xbr", "ybr"), map(str, frame.pixels(span.box)), strict=True
            )
            box = {"occluded": "0", **dict(corners), "z_order": str(place)}
            key = span.label, source, frame.scene.sequence, span.attributes.get("track", "")
            if key[-1] and number not in tracks[key]:
                tracks[key][number] = span, box
            else:
                _add(image, "box", span, {"label": span.label, "source": source} | box)
        yield image
    for count, ((label, source, *_), boxes) in enumerate(tracks.items()):
        track = Element("track", id=str(count), label=label, source=source)
        for number, (span, box) in boxes.items():
            _add(track, "box", span, {"frame": str(number), "keyframe": "1", "outside": "0"} | box)
            # CVAT carries a box on until a key frame says that it has left.
            if (after := number + 1) not in boxes and after < len(frames):
                _add(
                    track, "box", span, {"frame": str(after), "keyframe": "1", "outside": "1"} | box
                )
        yield track


def _outlined(outlines: Sequence[Outline], frame: Saved) -> Iterator[tuple[str, dict[str, str]]]:
    """A polygon or, as that can have no holes, a mask."""
    if len(outlines) == 1:
        yield "polygon", {"points": ";".join(f"{x},{y}" for x, y in frame.corners(outlines[0]))}
        return
    pixels = filled(outlines, frame.size)
    if bounds := Image.fromarray(pixels).getbbox():
        left, top, right, bottom = bounds
        runs = ", ".join(map(str, encode_runs(pixels[top:bottom, left:right])))
        place = {"left": left, "top": top, "width": right - left, "height": bottom - top}
        yield "mask", {"rle": runs} | {key: str(value) for key, value in place.items()}


def _add(parent: Element, kind: str, span: Span, fields: dict[str, str]) -> None:
    shape = SubElement(parent, kind, fields)
    for name, value in span.attributes.items():
        SubElement(shape, "attribute", name=name).text = value


def _labels(frames: Sequence[Saved], vocabulary: Vocabulary) -> list[Label]:
    """As the Raw tab of CVAT's label editor takes them. It drops the attributes that they lack."""
    names: dict[str, dict[str, None]] = {
        name: dict.fromkeys(("action", "target")) for name in vocabulary.instruments
    }
    names[PHASE] = {"name": None}
    for name in sorted({name for frame in frames for name in frame.scene.labelled.anatomy}):
        names.setdefault(name, {})["kind"] = None
    for span in (span for frame in frames for span in spans_of(frame.scene, frame.splits)):
        names.setdefault(span.label, {}).update(dict.fromkeys(span.attributes))
    phases = sorted({frame.scene.phase for frame in frames if frame.scene.phase})
    targets = {tool.target for frame in frames for tool in frame.scene.instruments if tool.target}
    choices = {
        "action": vocabulary.actions and [UNDEFINED, IDLE, UNSPECIFIED, *vocabulary.actions],
        "target": vocabulary.actions
        and [UNDEFINED, *dict.fromkeys([*vocabulary.targets, *sorted(targets)])],
        "origin": ["person", "model"],
    }
    kinds = {PHASE: "tag", SCENE: "tag", TISSUE: "rectangle"}

    def choices_of(label: str, name: str) -> Any:
        if name == "kind":  # An instrument or the `tissue` box may have the same label.
            return [UNDEFINED] * bool(names[label].keys() & {"action", "name"}) + [ANATOMY]
        return phases if label == PHASE else choices.get(name)

    return [
        {
            "name": label,
            "type": "any" if "kind" in attributes else kinds.get(label, "any"),
            "attributes": [_attribute(name, choices_of(label, name)) for name in attributes],
        }
        for label, attributes in names.items()
    ]


def _attribute(name: str, choices: Any) -> dict[str, Any]:
    values = list(choices or [""])
    kind = "select" if choices else "text"
    return {
        "name": name,
        "mutable": True,
        "input_type": kind,
        "default_value": values[0],
        "values": values,
    }


def _meta(size: int, labels: Sequence[Label]) -> Element:
    def fill(parent: Element, fields: Mapping[str, object]) -> Element:
        for tag, value in fields.items():
            SubElement(parent, tag).text = (
                "\n".join(value) if isinstance(value, list) else str(value)
            )
        return parent

    meta = Element("meta")
    fields = {"id": 1, "size": size, "mode": "annotation", "start_frame": 0, "stop_frame": size - 1}
    listed = SubElement(fill(SubElement(meta, "task"), fields), "labels")
    for label in labels:
        element = fill(SubElement(listed, "label"), {key: label[key] for key in ("name", "type")})
        attributes = SubElement(element, "attributes")
        for attribute in label["attributes"]:
            fill(SubElement(attributes, "attribute"), attribute)
    return meta
