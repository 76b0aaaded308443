"""Which folder of the library each recording gets."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.file_names import TIMELINE_FILE
from surgscribe.core.timeline import Timeline, as_source
from surgscribe.video.sources import Recording

_LONGEST_NAME = 200
"""In bytes, which leaves room for the names of the files kept beside its folder."""


def by_folder_name(recordings: Iterable[Recording], out: Path) -> dict[str, Recording]:
    """A recording's own name, with a tag where others share it. One given twice counts once.

    The tag is a digest of its path, as the folders above a recording often name the patient.
    """
    distinct: dict[tuple[Path, ...], Recording] = {}
    for recording in recordings:
        files = recording.paths
        distinct.setdefault((files[0].resolve(), files[-1].resolve()), recording)
    counts = Counter(_as_folder(recording.name).casefold() for recording in distinct.values())
    named = {}
    for (first, _), recording in distinct.items():
        name = _as_folder(recording.name)
        tagged = f"{name}-{fingerprint(ascii(os.path.relpath(first, out.resolve())))[:6]}"
        is_shared = counts[name.casefold()] > 1 and not _describes(out / name, recording)
        named[tagged if is_shared or name in named or (out / tagged).exists() else name] = recording
    return named


def way_to(recording: Recording, folder: Path) -> str:
    return as_source(os.path.relpath(recording.source.resolve(), folder.resolve()))


def timeline_in(folder: Path) -> Timeline | None:
    try:
        return Timeline.load(folder) if (folder / TIMELINE_FILE).is_file() else None
    except SurgscribeError:
        return None


def _describes(folder: Path, recording: Recording) -> bool:
    earlier = timeline_in(folder)
    return earlier is not None and earlier.source == way_to(recording, folder)


def _as_folder(name: str) -> str:
    text = name.encode(errors="replace")[-_LONGEST_NAME:].decode(errors="ignore")
    return re.sub(r"^\.|[\x00-\x1f]|^(?=library\.sqlite)", "_", text) or "_"
