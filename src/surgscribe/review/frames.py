"""What a model said of a recording's frames, as scenes."""

from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from surgscribe.core.file_names import FRAMES_FILE, TIMELINE_FILE
from surgscribe.core.reading import read_json_lines
from surgscribe.core.scene import UNSPECIFIED, Box, Claim, Instrument, Labelled, Region, Scene
from surgscribe.core.timeline import Timeline
from surgscribe.datasets.files import entries, expecting
from surgscribe.review.links import linked_files
from surgscribe.video.footage import open_footage
from surgscribe.video.sources import ImageSequence, recording_at
from surgscribe.video.windows import ROUNDING


def recording_folders(path: Path) -> list[Path]:
    """Those of a library, or the one that `path` is."""
    return [folder for folder in (path, *entries(path)) if (folder / TIMELINE_FILE).is_file()]


def read_frames(folder: Path, every: bool = False) -> list[Scene]:
    """The described frames of a recording's folder, or `every` one.

    A frame has no picture if it may not be shown, or if the recording is no longer there.
    """
    phrases, file = Timeline.load(folder).phrases, folder / FRAMES_FILE
    labelled = Labelled(bool(phrases.get("instruments")), bool(phrases.get("actions")), False)
    with_picture = _pictures(linked_files(folder))
    scenes = []
    for number, row in read_json_lines(file):
        with expecting(f"{file}, line {number},", "a frame", "Describe the recording again."):
            if every or row["status"] == "described":
                tools = tuple(map(_instrument, row["instruments"]))
                scene = Scene(
                    id=row["id"],
                    sequence=row["sequence"],
                    time=float(row["time"]),
                    instruments=tools,
                    caption=row["caption"] or None,
                    phase=row["phase"],
                    anatomy=tuple(map(Region.from_dict, row.get("anatomy", ()))),
                    labelled=labelled._replace(anatomy=frozenset(row.get("anatomy_classes", ()))),
                    origin="model",
                    status=row["status"],
                    phase_confidence=row.get("phase_confidence"),
                    triplets=tuple(Claim(**claim) for claim in row["triplets"]),
                    alternatives=tuple(Claim(**claim) for claim in row.get("alternatives", ())),
                    candidates=tuple(map(_instrument, row.get("candidates", row["instruments"]))),
                )
                scenes.append(with_picture(scene) if row.get("may_show") is True else scene)
    return scenes


def _instrument(record: Mapping[str, Any]) -> Instrument:
    action, target = (None if record[k] == UNSPECIFIED else record[k] for k in ("action", "target"))
    return Instrument(
        name=record["instrument"],
        box=record["box"] and Box(*record["box"]),
        active=record["active"],
        action=action,
        target=target,
        confidence=record["confidence"],
        track=record["track"],
    )


def _pictures(sources: list[Path]) -> Callable[[Scene], Scene]:
    if not sources or not all(source.exists() for source in sources):
        return lambda scene: scene
    if isinstance(recording := recording_at(sources), ImageSequence):
        images = {path.stem: path for path in recording.paths}
        return lambda scene: replace(scene, image=images.get(scene.id.rpartition("/")[2]))
    starts = open_footage(recording).part_starts if recording.more else (0.0,)

    def in_video(scene: Scene) -> Scene:
        part = bisect_right(starts, scene.time + ROUNDING) - 1
        return replace(scene, video=sources[part], video_start=starts[part])

    return in_video
