"""A recording: a video file, or image files with their times."""

import logging
import math
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Self

from surgscribe.core.errors import SurgscribeError, cannot_read, name_some
from surgscribe.core.names import natural_order
from surgscribe.core.reading import is_stray, read_json, without_copies
from surgscribe.video.dicom import holds_video
from surgscribe.video.frame_names import CLOCK_RATE, clock_times, name_pieces, stamps_of
from surgscribe.video.images import IMAGE_SUFFIXES
from surgscribe.video.parts import missing_parts, operations_in

logger = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset(
    {".264", ".asf", ".avi", ".dv", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mkv"}
    | {".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}
    | {".3gp", ".dcm", ".m2t", ".m2v"}
)
_SIDECARS = frozenset(
    {".csv", ".tsv", ".txt", ".md", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".toml", ".html"}
    | {".xls", ".xlsx", ".ods", ".boris", ".srt", ".vtt", ".npy", ".npz", ".sqlite", ".db", ".ini"}
    | {".thm", ".lrv", ".ifo", ".bup", ".cpi", ".mpl", ".bdm", ".log", "dicomdir", "license"}
)
"""Labels, notes and recorders' own indexes, by suffix or whole name. Nobody expects them read."""
_TIME_OF_DAY = 6 * 3600
"""Seconds. Images whose clock starts later tell the time of day, and not the time in a video."""
MANIFEST = "frames.json"
"""Marks a folder of extracted frames, and holds their rate."""
MANIFEST_FORMAT = 1
_NAMED_BY_A_FORMAT = (("images", "default"), ("left_frames",))
"""The folders below a recording's own in which CVAT and EndoVis keep its images."""


@dataclass(frozen=True, slots=True)
class VideoFile:
    path: Path
    name: str = ""
    """By default, the file's name without its suffix."""
    more: tuple[Path, ...] = ()
    """The later parts of an operation that was recorded in several files."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", self.name or self.path.stem)

    @property
    def paths(self) -> tuple[Path, ...]:
        return (self.path, *self.more)

    @property
    def source(self) -> Path:
        return self.path

    def absolute(self) -> Self:
        return replace(self, path=self.path.absolute(), more=tuple(map(Path.absolute, self.more)))


@dataclass(frozen=True, slots=True)
class ImageSequence:
    name: str
    paths: tuple[Path, ...]
    times: tuple[float, ...]
    """Seconds, rising. Frames may be missing."""

    def __post_init__(self) -> None:
        if not self.paths or len(self.paths) != len(self.times):
            raise SurgscribeError(
                f"{self.name} has {len(self.paths)} images and {len(self.times)} times. "
                "Give at least one image, and one time for each."
            )
        for (first, start), (second, end) in pairwise(zip(self.paths, self.times, strict=True)):
            if not start < end:
                raise SurgscribeError(
                    f"{first} is at {start:g} s and {second} at {end:g} s, but each image must "
                    "come after the one before. Remove or rename one of them."
                )

    @property
    def source(self) -> Path:
        """Its folder, or the image that was given alone."""
        first, *others = self.paths
        return first.parent if others or self.name != first.stem else first

    def absolute(self) -> Self:
        return replace(self, paths=tuple(path.absolute() for path in self.paths))

    @classmethod
    def from_times(cls, name: str, images: Iterable[tuple[float, Path]]) -> Self:
        """From `(seconds, path)` pairs in any order."""
        ordered = sorted(images)
        return cls(name, tuple(path for _, path in ordered), tuple(time for time, _ in ordered))

    @classmethod
    def from_folder(cls, folder: Path, fps: float | None = None, name: str = "") -> Self:
        """Time each image by the clock time in its name, or its frame number divided by `fps`.

        The default is the rate at which `frames` wrote the folder, or else 1.
        """
        fps = check_rate((recorded_rate(folder) or 1.0) if fps is None else fps)
        paths = without_copies([path for path in _entries(folder) if _is_image(path)])
        if not paths:
            raise SurgscribeError(f"{folder} holds no images. Give the folder with the frames.")
        return cls.from_times(name or _folder_name(folder), _timed(folder, paths, fps))


Recording = VideoFile | ImageSequence


def recording_at(sources: Sequence[Path]) -> Recording:
    """From a video's parts, one image, or a folder of images, which are timed by their numbers."""
    first, *more = sources
    if first.is_dir():
        return ImageSequence.from_folder(first, 1.0)
    if _is_image(first):
        return ImageSequence(first.stem, (first,), (0.0,))
    return VideoFile(first, more=tuple(more))


def find_recordings(inputs: Iterable[Path], fps: float | None = None) -> list[Recording]:
    """The videos and image folders among `inputs` and below them. `fps` times numbered images."""
    recordings, faults = search_recordings(inputs, fps)
    if faults:
        raise faults[0]
    return recordings


def search_recordings(
    inputs: Iterable[Path], fps: float | None = None
) -> tuple[list[Recording], list[SurgscribeError]]:
    """As `find_recordings`, but going on past each unusable path, whose error is returned too."""
    found: list[Path | Recording | SurgscribeError] = []
    visited: dict[Path, bool] = {}
    for path in inputs:
        if path.is_dir():
            below = _recordings_below(path, fps, visited)
            if not visited[path.resolve()]:
                below = [SurgscribeError(f"{path} holds no videos or images. Check the path.")]
            found += below
        elif not path.is_file():
            found.append(SurgscribeError(f"{path} is neither a file nor a folder. Check the path."))
        elif _is_image(path):
            found.append(recording_at([path]))
        else:
            found.append(path)
    files = [item for item in found if isinstance(item, Path)]
    videos = {video.path: video for video in group_videos(files)}
    recordings = [
        videos.get(item) if isinstance(item, Path) else item
        for item in found
        if not isinstance(item, SurgscribeError)
    ]
    faults = [item for item in found if isinstance(item, SurgscribeError)]
    return list(dict.fromkeys(filter(None, recordings))), faults


def group_videos(paths: Iterable[Path]) -> list[VideoFile]:
    """Join the parts of each operation, and name each recording after its case.

    That goes by all the videos in their folders, but only those in `paths` are returned.
    """
    given: dict[Path, Path] = {}
    by_folder: dict[Path, set[Path]] = {}
    for path in paths:
        given.setdefault(whole := _in_full(path), path)
        by_folder.setdefault(whole.parent, set()).add(whole)
    repeated = {name for name, count in Counter(path.name for path in given).items() if count > 1}
    videos: dict[Path, VideoFile] = {}
    for folder, files in by_folder.items():
        with suppress(SurgscribeError):  # A file may be readable where its folder is not.
            files |= set(filter(is_video, _entries(folder)))
        for name, parts in operations_in(list(files), repeated):
            if not (chosen := [given[part] for part in parts if part in given]):
                continue
            if len(chosen) < len(parts):
                own = chosen[0].stem
                name = own if name in own else f"{name}_{own}"
            if len(chosen) > 1:
                logger.info("Joined %s as %s.", ", ".join(part.name for part in chosen), name)
                for warning in missing_parts(chosen):
                    logger.warning("%s: %s", name, warning)
            videos[chosen[0]] = VideoFile(chosen[0], name, tuple(chosen[1:]))
    return [videos[path] for path in given.values() if path in videos]


def is_video(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in (".dcm", ".dicom") or not suffix.strip(".0123456789"):  # IM0001, or a UID.
        return path.is_file() and holds_video(path)
    return suffix in VIDEO_SUFFIXES and path.is_file()


def check_rate(fps: float) -> float:
    if not 1e-6 <= fps <= 1000:
        raise SurgscribeError(f"A rate of {fps:g} frames a second is not from 0.000001 to 1000.")
    return fps


def _timed(folder: Path, paths: list[Path], fps: float) -> list[tuple[float, Path]]:
    """Names without numbers count in order."""
    counts = {path: count for path in paths if (count := len(name_pieces(path.stem)) // 2)}
    if not counts:
        return [(number / fps, path) for number, path in enumerate(paths)]
    if strays := [path.name for path in paths if path not in counts]:
        logger.warning("%s: left out %s, with no frame number.", folder, _count_and_name(strays))
    stems = [path.stem for path in counts]
    if clocks := clock_times(stems):
        ticks = [stamp.ticks for stamp in clocks]
        start = min(ticks) if min(ticks) > _TIME_OF_DAY * CLOCK_RATE else 0
        return [((t - start) / CLOCK_RATE, path) for t, path in zip(ticks, counts, strict=True)]
    fewest, most = (pick(counts, key=counts.__getitem__) for pick in (min, max))
    if counts[fewest] != counts[most]:
        raise SurgscribeError(
            f"{fewest} and {most} are not named alike, so their times are unclear. "
            "Rename or remove the one that is not a frame."
        )
    return [(s.number / fps, path) for s, path in zip(stamps_of(stems), counts, strict=True)]


def _recordings_below(
    folder: Path, fps: float | None, visited: dict[Path, bool]
) -> list[Path | ImageSequence | SurgscribeError]:
    """`visited` says of each folder whether anything was found in it."""
    if (place := folder.resolve()) in visited:  # Links may form a loop.
        return []
    visited[place] = False
    found: list[Path | ImageSequence | SurgscribeError] = []
    folders: list[Path] = []
    try:
        entries = _entries(folder)
        images, videos = set(filter(_is_image, entries)), list(filter(is_video, entries))
        folders = [path for path in entries if path not in images and path.is_dir()]
        found += videos
        # Images that lie beside videos are thumbnails or snapshots, not a recording.
        stems = {video.stem for video in videos}
        used = {*videos, *folders, *(path for path in images if not videos or path.stem in stems)}
        if passed := [p.name for p in entries if p not in used and not _is_sidecar(p)]:
            logger.warning(
                "%s: passed over %s. Give one by itself to read it, or to learn why not.",
                folder,
                _count_and_name(passed),
            )
        if images and not videos:
            found.append(ImageSequence.from_folder(folder, fps))
    except SurgscribeError as error:
        found.append(error)
    for path in folders:
        found += _recordings_below(path, fps, visited)
    visited[place] = bool(found) or any(visited[path.resolve()] for path in folders)
    return found


def _is_sidecar(path: Path) -> bool:
    return (path.suffix or path.name).lower() in _SIDECARS


def _count_and_name(names: list[str]) -> str:
    return f"{len(names)} file{'s' * (len(names) > 1)} ({name_some(names)})"


def _folder_name(folder: Path) -> str:
    parts = _in_full(folder).parts
    for ending in _NAMED_BY_A_FORMAT:
        if parts[-len(ending) :] == ending:
            return parts[-len(ending) - 1].strip("/")
    return parts[-1].strip("/")


def _in_full(path: Path) -> Path:
    """Links are not followed, as their names are the ones that the user chose."""
    return Path(os.path.normpath(path.absolute()))


def _entries(folder: Path) -> list[Path]:
    try:
        visible = [path for path in folder.iterdir() if not is_stray(path.name)]
    except OSError as error:
        raise cannot_read(folder, error) from error
    return sorted(visible, key=lambda path: natural_order(path.name))


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def recorded_rate(folder: Path) -> float | None:
    """The rate at which `frames` wrote a folder, if it did."""
    if not (path := folder / MANIFEST).is_file():
        return None
    match read_json(path):
        case {"format": version, "fps": int(fps) | float(fps)} if (
            version == MANIFEST_FORMAT and 1e-6 <= fps < math.inf
        ):
            return fps
    raise SurgscribeError(
        f"{path} was not written by this version of `surgscribe frames`. "
        "Remove it, or give the images' rate."
    )
