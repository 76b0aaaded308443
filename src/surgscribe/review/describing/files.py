"""The files in a recording's folder. None holds a path, a link or a training video's name."""

import io
import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import save

from surgscribe.captioning.parts import Parts
from surgscribe.core.file_names import FRAMES_FILE, REPORT_FILE, TIMELINE_FILE, VECTORS_FILE
from surgscribe.core.scene import Scene
from surgscribe.core.timeline import Timeline
from surgscribe.core.workers import load_once
from surgscribe.datasets.scenes import read_scenes
from surgscribe.encoders import unit_length
from surgscribe.encoders.cache import Vectors
from surgscribe.perception.pictures import Picture, scene_views, view_of
from surgscribe.perception.screening import may_show
from surgscribe.review.describing.journal import Journal, jpeg
from surgscribe.review.sheets import segments_csv, totals_csv
from surgscribe.review.subtitles import to_webvtt
from surgscribe.video.footage import Footage
from surgscribe.video.pipeline import map_ahead
from surgscribe.video.scene_pictures import read_pictures

logger = logging.getLogger(__name__)

_EXPORTS = {"captions.vtt": to_webvtt, "segments.csv": segments_csv, "totals.csv": totals_csv}
ALL_FILES = (TIMELINE_FILE, FRAMES_FILE, VECTORS_FILE, REPORT_FILE, *_EXPORTS)


def write_files(
    folder: Path,
    timeline: Timeline,
    records: Iterable[dict[str, object]],
    embeddings: Sequence[Vectors | None],
    report: str,
) -> None:
    """`embeddings` has each segment's key frame's."""
    with (folder / FRAMES_FILE).open("w", encoding="utf-8", newline="") as lines:
        lines.writelines(json.dumps(record) + "\n" for record in records)
    width = max((len(row) for row in embeddings if row is not None), default=1)
    rows = np.array([np.zeros(width) if row is None else row for row in embeddings], np.float32)
    (folder / VECTORS_FILE).write_bytes(save({"vectors": unit_length(rows)}))
    texts = {name: export(timeline) for name, export in _EXPORTS.items()}
    texts |= {TIMELINE_FILE: timeline.to_json(), REPORT_FILE: report}
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8", errors="replace", newline="")


def key_frames(
    keys: Iterable[Scene], journal: Journal, footage: Footage, screened: bool
) -> dict[float, bytes]:
    """By time, those that pass the closer look that a picture gets before it is shown."""
    scenes = [scene for scene in keys if scene.may_show]
    pictures = list(map(journal.picture, scenes))
    if unseen := [at for at, picture in enumerate(pictures) if not picture]:
        view = view_of(footage)
        again = read_pictures(
            [scenes[at] for at in unseen], lambda _, i: jpeg(Picture.of(i, view).small)
        )
        for place, picture in again:
            pictures[unseen[place]] = picture
    passes = map_ahead(
        lambda one: may_show(Image.open(io.BytesIO(one or b"")), screened), pictures, 8
    )
    shown = zip(scenes, pictures, passes, strict=True)
    return {
        round(scene.time, 3): picture for scene, picture, is_shown in shown if picture and is_shown
    }


def anonymous_ids(model: Parts) -> dict[str, str]:
    """For each id that evidence may have. A video's or an image's name may be a patient's."""
    numbers = {name: number for number, name in enumerate(model.card.trained_on, 1)}
    examples, ids = model.captioner.corpus.examples if model.captioner else (), {}
    for place, graph in enumerate(example.graph for example in examples):
        frame = graph.id.removeprefix(f"{graph.sequence}/")
        if frame == graph.id or not (frame.isdecimal() and len(frame) < 8):
            frame = f"scene-{place}"
        ids[graph.id] = f"training video {numbers.get(graph.sequence, 0)}/{frame}"
    return ids


def with_anonymous_evidence(scene: Scene, anonymous: Mapping[str, str]) -> Scene:
    evidence = tuple(found._replace(id=anonymous[found.id]) for found in scene.evidence)
    return replace(scene, evidence=evidence)


def evidence_pictures(
    timeline: Timeline, data: Path, anonymous: Mapping[str, str]
) -> Mapping[str, bytes]:
    wanted = {found.id for segment in timeline.segments for found in segment.evidence}
    named = {anonymous.get(scene.id): scene for scene in load_once(read_scenes, data).scenes}
    scenes = {id: named[id] for id in sorted(wanted) if id in named and named[id].has_picture}
    if len(scenes) < len(wanted):
        logger.warning("%s lacks %d pictures of the evidence.", data, len(wanted) - len(scenes))
    ids, shown = list(scenes), list(scenes.values())
    views = dict(zip(shown, scene_views(shown), strict=True))
    read = read_pictures(shown, lambda scene, image: Picture.of(image, views[scene]).small)
    return {ids[at]: jpeg(small) for at, small in read if may_show(small, timeline.screened)}
