"""Find the recordings that a table names, and what each operation is called."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.names import folded, video_key
from surgscribe.datasets.files import entries
from surgscribe.video.sources import (
    VIDEO_SUFFIXES,
    Recording,
    VideoFile,
    group_videos,
    is_video,
    recorded_rate,
    search_recordings,
)

T = TypeVar("T")


class Named(NamedTuple):
    """What a cell of the column `video` stands for."""

    operation: str
    recording: Recording | None = None
    part: int | None = None
    """Which of the recording's files, unless it is all of them."""


class _Typed(NamedTuple):
    folders: tuple[str, ...]
    stem: str
    suffix: str


def find_named(cells: Iterable[str], root: Path, fps: float, table: object) -> dict[str, Named]:
    """A path from another computer counts for as much of its end as is found below `root`."""
    typed = {cell: _parse(cell) for cell in cells}
    finder = _Finder(root, fps)
    folders_of: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for path in typed.values():
        folders_of[video_key(path.stem)].add(tuple(map(folded, path.folders)))
    named: dict[str, Named] = {}
    owners: dict[object, tuple[str, Named]] = {}
    for cell, path in typed.items():
        found = finder.find(path) or Named(path.stem)
        namesakes = folders_of[video_key(path.stem)]
        if video_key(found.operation) == video_key(path.stem):
            found = found._replace(operation=_own_name(path, namesakes))
        folders = tuple(map(folded, path.folders))
        place = found.recording.source if found.recording else folded(found.operation)
        found = found._replace(operation=owners.setdefault(place, (cell, found))[1].operation)
        other, _ = owners.setdefault((place, found.part), (cell, found))
        theirs = tuple(map(folded, typed[other].folders))
        shared = min(len(folders), len(theirs)) if found.recording else None
        if folders[::-1][:shared] != theirs[::-1][:shared]:
            raise SurgscribeError(
                f"{table} has labels for both {other!r} and {cell!r}, which name the same video, "
                f"{place}. Write them alike, or put each video in its folder."
            )
        named[cell] = found
    return named


def _parse(cell: str) -> _Typed:
    local = re.sub(r"^([A-Za-z]:|\\\\[^\\]+)(?=[\\/])", "", cell)  # Without its drive or server.
    *folders, name = [p for p in re.split(r"[\\/]", local) if p not in ("", ".")] or [cell]
    stem, dot, suffix = name.rpartition(".")
    if stem and f".{suffix.lower()}" in VIDEO_SUFFIXES:
        return _Typed(tuple(folders), stem, dot + suffix.lower())
    return _Typed(tuple(folders), name, "")


def _own_name(path: _Typed, namesakes: set[tuple[str, ...]]) -> str:
    """Files of one name are told apart by the innermost folder in which they differ."""
    for depth in range(1, min(map(len, namesakes)) + 1):
        if len({folders[-depth] for folders in namesakes}) > 1:
            is_first = re.fullmatch(r"\D*0*[01]?", path.stem)
            return path.folders[-depth] + ("" if is_first else f"_{path.stem}")
    return path.stem


class _Finder:
    def __init__(self, root: Path, fps: float) -> None:
        self._fps = fps
        self._listing, self._videos = cache(_listing), cache(_videos)
        self._roots = [*entries(root, "videos"), root, *entries(root, "frames")]

    def find(self, path: _Typed) -> Named | None:
        key = "#" * path.stem.isdigit() + video_key(path.stem)
        for skipped in range(len(path.folders) + 1):
            folders = self._roots
            for name in path.folders[skipped:]:
                listed = (self._listing(folder).get(video_key(name), []) for folder in folders)
                folders = [below for found in listed for below in found]
            # A video file is preferred to extracted images.
            for folder in folders:
                if found := self._video(folder, key, path):
                    return found
            for folder in (below for f in folders for below in self._listing(f).get(key, [])):
                if found := self._in_folder(folder):
                    return found
        return None

    def _video(self, folder: Path, key: str, path: _Typed) -> Named | None:
        found = self._videos(folder).get(key, [])
        typed = [pair for pair in found if folded(pair[0].name) == folded(path.stem + path.suffix)]
        if len(found := typed or found) > 1:
            raise SurgscribeError(
                f"Both {found[0][0]} and {found[1][0]} could be {path.stem}. Move one away."
            )
        return found[0][1] if found else None

    def _in_folder(self, folder: Path) -> Named | None:
        found, faults = search_recordings([folder], None if recorded_rate(folder) else self._fps)
        recordings = [recording for recording in found if isinstance(recording, VideoFile)] or found
        if len(recordings) > 1:
            raise SurgscribeError(
                f"{folder} holds several recordings ({name_some(r.source.name for r in recordings)}"
                "). Name one in the table or, if they are one operation, end their names with "
                "part1, part2 and so on."
            )
        if faults and not recordings and "holds no videos" not in str(faults[0]):
            raise faults[0]
        return Named(folder.name, recordings[0]) if recordings else None


def _listing(folder: Path) -> dict[str, list[Path]]:
    """The folders in a folder."""
    return _by_key((path.name, path) for path in entries(folder) if path.is_dir())


def _videos(folder: Path) -> dict[str, list[tuple[Path, Named]]]:
    """A folder's video files, and the operations of which they are parts."""
    found = []
    for video in group_videos(filter(is_video, entries(folder))):
        for part, path in enumerate(video.paths):
            found.append((path.stem, (path, Named(video.name, video, part))))
        if video.more and video_key(video.name) != video_key(video.path.stem):
            found.append((video.name, (video.path, Named(video.name, video))))
    return _by_key(found)


def _by_key(named: Iterable[tuple[str, T]]) -> dict[str, list[T]]:
    """Under `#7` is what a bare 7 stands for: `07` or `video7`, or else `case_7`."""
    exact: dict[str, list[T]] = defaultdict(list)
    numbered: dict[str, list[T]] = defaultdict(list)
    for name, value in named:
        exact[key := video_key(name)].append(value)
        if len(numbers := re.findall(r"\d+", key)) == 1:
            numbered[numbers[0]].append(value)
    return {f"#{number}": exact.get(number, alike) for number, alike in numbered.items()} | exact
