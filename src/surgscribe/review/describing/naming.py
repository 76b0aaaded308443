"""Which folder of the library each recording gets."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.file_names import TIMELINE_FILE
from surgscribe.core.timeline import Timeline
from surgscribe.review.links import linked_files
from surgscribe.video.footage import open_footage
from surgscribe.video.sources import Recording, VideoFile

_LONGEST_NAME = 200
"""In bytes, which leaves room for the names of the files kept beside its folder."""


def by_folder_name(recordings: Iterable[Recording], out: Path) -> dict[str, Recording]:
    """The folder that describes it already, or else its own name. One given twice counts once.

    A name that another recording has, or shares, gets a tag. That is a digest of the path, as the
    folders above a recording often name the patient.
    """
    distinct: dict[tuple[Path, ...], Recording] = {}
    for recording in recordings:
        files = recording.paths
        distinct.setdefault((files[0].resolve(), files[-1].resolve()), recording)
    kept = {recording: _earlier_folder(recording, out) for recording in distinct.values()}
    taken = {name.casefold() for name in kept.values() if name}
    counts = Counter(_as_folder(recording.name).casefold() for recording in kept)
    named = {}
    for recording, earlier in kept.items():
        name = _as_folder(recording.name)
        is_free = counts[name.casefold()] == 1 and name.casefold() not in taken
        if earlier and earlier not in named:
            name = earlier
        elif not (is_free and _may_take(out / name, recording)):
            name = _tagged(name, recording, out)
        named[name] = recording
    return named


def timeline_in(folder: Path) -> Timeline | None:
    try:
        return Timeline.load(folder) if (folder / TIMELINE_FILE).is_file() else None
    except SurgscribeError:
        return None


def _earlier_folder(recording: Recording, out: Path) -> str | None:
    """It may be called after the file, from before the recording took its folder's name."""
    source, own = recording.source, _as_folder(recording.name)
    is_one_file = isinstance(recording, VideoFile) and not recording.more
    for name in [own, _as_folder(source.stem)] if is_one_file else [own]:
        for folder in (name, _tagged(name, recording, out)):
            if (out / folder).is_dir() and linked_files(out / folder)[:1] == [source.resolve()]:
                return folder
    return None


def _may_take(folder: Path, recording: Recording) -> bool:
    """Whether it holds no description, or one of this recording from before it was moved."""
    if not (earlier := timeline_in(folder)):
        return not (folder.is_dir() and linked_files(folder))
    try:
        footage = open_footage(recording)
        return footage.digest(footage.sample(earlier.fps).numbers) == earlier.digest
    except SurgscribeError:  # Describing it will say why.
        return False


def _tagged(name: str, recording: Recording, out: Path) -> str:
    way = os.path.relpath(recording.paths[0].resolve(), out.resolve())
    return f"{name}-{fingerprint(ascii(way))[:6]}"


def _as_folder(name: str) -> str:
    text = name.encode(errors="replace")[-_LONGEST_NAME:].decode(errors="ignore")
    return re.sub(r"^\.|[\x00-\x1f]|^(?=library\.sqlite)", "_", text) or "_"
