"""Tell cheaply which recordings a library's folder holds, and whether they have changed."""

import hashlib
import os
from pathlib import Path

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.file_names import TIMELINE_FILE, VECTORS_FILE
from surgscribe.core.reading import read_bytes


def stamp_all(folder: Path) -> dict[str, str]:
    try:
        names = [name for name in os.listdir(folder) if not name.startswith(".")]  # noqa: PTH208
    except OSError as error:
        raise SurgscribeError(
            f"Cannot read {folder}: {error.strerror}. Give the folder that `describe --out` wrote."
        ) from error
    return {name: found for name in names if (found := stamp(f"{folder}/{name}"))}


def stamp(recording: str) -> str:
    """Changes whenever the files do, and also when they are copied. Empty without a timeline."""
    timeline = _file_stamp(f"{recording}/{TIMELINE_FILE}")
    return timeline and f"{timeline} {_file_stamp(f'{recording}/{VECTORS_FILE}')}"


def digest(recording: Path) -> bytes:
    """Changes only when the content does."""
    hashed = hashlib.sha256(read_bytes(recording / TIMELINE_FILE))
    hashed.update(vector_bytes(recording))
    return hashed.digest()


def vector_bytes(recording: Path) -> bytes:
    return read_bytes(path) if (path := recording / VECTORS_FILE).is_file() else b""


def _file_stamp(path: str) -> str:
    try:
        status = os.stat(path)  # noqa: PTH116 (making a Path costs more than the call)
    except (OSError, ValueError):
        return ""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
