"""A whole scene as shapes and tags, in both directions.

What a format has no place for goes into a tag called `scene`, which CVAT keeps while people
correct the rest. An image that has this tag needs none of the guesses that other exports do.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from surgscribe.core.names import plain
from surgscribe.core.scene import UNSPECIFIED, Instrument, Labelled, Scene, Tissue
from surgscribe.datasets.scenes.exports.clips import Picture, Span
from surgscribe.datasets.scenes.own_labels import Stated, typed_caption, unlabelled_parts
from surgscribe.datasets.scenes.scene_set import caption_or_none

SCENE, PHASE, TISSUE = "scene", "phase", "tissue"
ANATOMY = "anatomy"
IDLE, UNDEFINED = "idle", "__undefined__"
"""CVAT shows the second as an empty choice."""


def spans_of(scene: Scene, splits: Sequence[str]) -> Iterator[Span]:
    for tool in scene.instruments:
        passive = IDLE if scene.labelled.actions else UNDEFINED
        attributes = {
            "action": tool.action or (UNSPECIFIED if tool.active else passive),
            "target": tool.target or UNDEFINED,
        }
        # Along a track, CVAT keeps an attribute's last value where the next is missing.
        if tool.confidence != 1 or tool.track is not None:
            attributes["confidence"] = str(tool.confidence)
        if tool.track is not None:
            attributes["track"] = str(tool.track)
        yield Span(0, 1, tool.name, attributes, tool.box)
    if scene.tissue != Tissue():
        yield Span(0, 1, TISSUE, {"name": scene.tissue.name}, scene.tissue.box)
    for region in scene.regions():
        attributes = {"kind": ANATOMY}
        if region.confidence != 1:
            attributes["confidence"] = str(region.confidence)
        yield Span(0, 1, region.name, attributes, region.box, pieces=[region.outlines].copy)
    if scene.phase:
        yield Span(0, 1, PHASE, {"name": scene.phase})
    header = {
        "id": scene.id,
        "sequence": scene.sequence,
        "time": str(scene.time),
        "split": " | ".join(splits),
        "caption": typed_caption(scene) or "",
        "unlabelled": " | ".join(unlabelled_parts(scene)),
        "origin": scene.origin,
    }
    if scene.labelled.anatomy:
        header[ANATOMY] = " | ".join(sorted(scene.labelled.anatomy))
    yield Span(0, 1, SCENE, header)


def read_tagged(picture: Picture, source: Path) -> Stated:
    headers = [span.attributes for span in picture.spans if span.is_scene_tag]
    if len(headers) != 1:
        raise ValueError(f"{picture.name} has {len(headers)} tags called `scene`, and needs one")
    header = headers[0]
    id, sequence, time = header["id"].strip(), header["sequence"].strip(), float(header["time"])
    if not (id and sequence and math.isfinite(time)):
        raise ValueError(f"the `scene` tag of {picture.name} lacks its id, sequence or time")
    classes = _listed(header.get(ANATOMY, ""))
    spans = sorted(picture.spans, key=lambda span: span.z_order)
    regions = tuple(
        replace(region, confidence=_confidence(span))
        for span in spans
        if _is_anatomy(span, classes)
        for region in span.regions(0)
    )
    others = [span for span in spans if not _is_anatomy(span, classes)]
    shapes = [span for span in others if span.is_object and not _is_tissue(span)]
    tissues = (Tissue(s.attributes["name"], s.box) for s in others if _is_tissue(s) and s.box)
    phases = {span.stated_phase for span in picture.spans} - {None}
    scene = Scene(
        id,
        sequence,
        time,
        tuple(map(_instrument, shapes)),
        next(tissues, Tissue()),
        caption_or_none(header.get("caption", "").strip()),
        phase=phases.pop() if len(phases) == 1 else None,
        anatomy=regions,
        labelled=Labelled(anatomy=frozenset([*classes, *(region.name for region in regions)])),
        origin="model" if header.get("origin") == "model" else "person",
    )
    splits, unlabelled = (_listed(header.get(key, "")) for key in ("split", "unlabelled"))
    if shapes and all(plain(span.attributes.get("action", "")) == IDLE for span in shapes):
        unlabelled = [part for part in unlabelled if part != "actions"]
    return Stated(scene, f"{source}, at {id},", [split.lower() for split in splits], unlabelled)


def _is_tissue(span: Span) -> bool:
    return span.label == TISSUE and "name" in span.attributes


def _is_anatomy(span: Span, classes: Sequence[str]) -> bool:
    """Another tool than CVAT gives a new shape no attributes."""
    is_plain = span.label in classes and not span.attributes.keys() & {"action", "name"}
    return is_plain or span.attributes.get("kind") == ANATOMY


def _instrument(span: Span) -> Instrument:
    tool, track = span.instrument(span.box), span.attributes.get("track", "").strip()
    return replace(tool, confidence=_confidence(span), track=int(track) if track else None)


def _confidence(span: Span) -> float:
    stated = span.attributes.get("confidence", "").strip()
    if not 0 <= float(stated or 1) <= 1:
        raise ValueError(f"a {span.label} has the confidence {stated}")
    return float(stated or 1)


def _listed(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split("|"))))
