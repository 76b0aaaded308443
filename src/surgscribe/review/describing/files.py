"""The files in a recording's folder."""

import json
import logging
from contextlib import suppress
from pathlib import Path

from safetensors.numpy import save

from surgscribe.core.file_names import FRAMES_FILE, REPORT_FILE, TIMELINE_FILE, VECTORS_FILE
from surgscribe.core.timeline import Timeline
from surgscribe.core.workers import load_once
from surgscribe.core.writing import rewrite_text, staged_file
from surgscribe.datasets.scenes import read_scenes
from surgscribe.encoders.stills import Still, read_stills
from surgscribe.review.describing.looking import jpeg, small
from surgscribe.review.describing.telling import Telling
from surgscribe.review.report import render_report
from surgscribe.review.sheets import segments_csv, totals_csv
from surgscribe.review.subtitles import to_webvtt
from surgscribe.video.sources import Recording, VideoFile

logger = logging.getLogger(__name__)

VIDEO_LINK = "recording"


def write_files(
    folder: Path,
    timeline: Timeline,
    telling: Telling,
    recording: Recording,
    evidence_from: Path | None,
) -> None:
    with (folder / FRAMES_FILE).open("w", encoding="utf-8", newline="") as lines:
        lines.writelines(json.dumps(record) + "\n" for record in telling.records())
    (folder / VECTORS_FILE).write_bytes(save({"vectors": telling.vectors()}))
    report = render_report(
        timeline,
        telling.key_frames(),
        video=_link(folder, timeline, recording),
        evidence_pictures=_evidence_pictures(timeline, evidence_from) if evidence_from else None,
    )
    texts = {
        TIMELINE_FILE: timeline.to_json(),
        "captions.vtt": to_webvtt(timeline),
        "segments.csv": segments_csv(timeline),
        "totals.csv": totals_csv(timeline),
        REPORT_FILE: report,
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8", errors="replace", newline="")


def point_to(source: str, folder: Path, timeline: Timeline) -> None:
    """Follow a recording that has moved, and leave all else as it is."""
    moved = timeline.model_copy(update={"source": source})
    for link in filter(Path.is_symlink, folder.glob(f"{VIDEO_LINK}.*")):
        with staged_file(link) as staged:
            staged.symlink_to(moved.source_path)
    rewrite_text(folder, TIMELINE_FILE, moved.to_json())


def _link(folder: Path, timeline: Timeline, recording: Recording) -> str | None:
    """The report plays a link beside it, and so need not say where the recording is."""
    if isinstance(recording, VideoFile):
        link = folder / f"{VIDEO_LINK}{recording.path.suffix.lower()}"
        with suppress(OSError):  # Some disks have no links. The report then asks for the file.
            link.symlink_to(timeline.source_path)
            return link.name
    return None


def _evidence_pictures(timeline: Timeline, data: Path) -> dict[str, bytes]:
    wanted = {precedent.id for segment in timeline.segments for precedent in segment.evidence}
    scenes = [s for s in load_once(read_scenes, data).scenes if s.id in wanted and s.has_picture]
    if len(scenes) < len(wanted):
        logger.warning("%s lacks %d pictures of the evidence.", data, len(wanted) - len(scenes))
    stills = {scene.id: Still.of(scene) for scene in scenes}
    read = dict(read_stills(stills.values(), lambda still, image: (still, jpeg(small(image))), 8))
    return {name: read[still] for name, still in stills.items()}
