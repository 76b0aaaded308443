"""Tell cheaply which recordings a library's folder holds, and whether they have changed."""

import os
from pathlib import Path

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.file_names import FRAMES_FILE, TIMELINE_FILE, VECTORS_FILE
from surgscribe.core.writing import checksum

_UNREADABLE = "unreadable"
"""A stamp that no indexed recording has, so every search tries the folder and reports why not."""


def stamp_all(folder: Path) -> dict[str, str]:
    try:
        names = [name for name in os.listdir(folder) if not name.startswith((".", "lost+found"))]  # noqa: PTH208
    except OSError as error:
        raise SurgscribeError(
            f"Cannot read {folder}: {error.strerror}. Give the folder that `describe --out` wrote."
        ) from error
    return {name: found for name in names if (found := stamp_of(f"{folder}/{name}"))}


def stamp_of(recording: str) -> str:
    """Changes whenever the files do, and also when they are copied. Empty for other folders."""
    if timeline := _file_stamp(f"{recording}/{TIMELINE_FILE}"):
        return f"{timeline} {_file_stamp(f'{recording}/{VECTORS_FILE}')}"
    try:
        was_one = {TIMELINE_FILE, FRAMES_FILE, VECTORS_FILE} & set(os.listdir(recording))  # noqa: PTH208
    except (NotADirectoryError, ValueError):
        return ""
    except OSError:  # It may not be opened, or is a link to a disk that is not there.
        return _UNREADABLE * os.path.lexists(recording)
    return _UNREADABLE * bool(was_one)


def digest_of(recording: Path) -> str:
    """Changes only when the content does."""
    timeline, vectors = checksum(recording / TIMELINE_FILE), recording / VECTORS_FILE
    return timeline + (checksum(vectors) if vectors.is_file() else "")


def _file_stamp(path: str) -> str:
    try:
        status = os.stat(path)  # noqa: PTH116 (making a Path costs more than the call)
    except (OSError, ValueError):
        return ""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
