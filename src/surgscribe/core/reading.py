"""Read users' text and JSON files, with errors that name the file."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from surgscribe.core.errors import SurgscribeError

MAX_TEXT_BYTES = 1 << 30


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """Read a whole file of at most `limit` bytes."""
    try:
        if (size := path.stat().st_size) > limit:
            raise SurgscribeError(
                f"{path} holds {size >> 20} MiB, past the limit of {limit >> 20} MiB for this "
                "kind of file. Check that it is the right file, or split it."
            )
        return path.read_bytes()
    except OSError as error:
        raise SurgscribeError(f"Cannot read {path}: {error.strerror}.") from error


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Read UTF-8 text, with or without a byte-order mark."""
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise SurgscribeError(
            f"{path} is not UTF-8 text (at byte {error.start}). Save it as UTF-8."
        ) from error


def read_lines(path: Path) -> list[str]:
    """Read lines. Unlike `str.splitlines`, keep Unicode separators inside their line."""
    lines = re.split(r"\r\n|\r|\n", read_text(path))
    return lines if lines[-1] else lines[:-1]


def parse_json(text: str, source: object) -> Any:
    """Parse JSON, blaming `source` if it is broken."""
    try:
        return json.loads(text)
    except ValueError as error:
        raise SurgscribeError(f"{source} is not valid JSON: {error}. Repair it.") from error
    except RecursionError as error:
        raise SurgscribeError(f"{source} is nested too deeply to be data.") from error


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def read_json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """Yield the number and value of each line that is not blank."""
    for number, line in enumerate(read_lines(path), start=1):
        if line.strip():
            yield number, parse_json(line, f"{path}, line {number},")


def path_inside(root: Path, relative: str, source: object) -> Path:
    """Resolve a path written in an annotation, which must not lead out of its data set.

    Links that the user made on disk are followed: only the annotation's text is checked.
    """
    normal = Path(os.path.normpath(relative.replace("\\", "/")))
    if normal.anchor or normal.parts[:1] == ("..",):
        raise SurgscribeError(
            f"{source} names {relative!r}, which is outside {root}. "
            "Move or link the file into that folder and give a relative path."
        )
    return root / normal


def natural_order(name: object) -> list[tuple[int, str]]:
    """Sort key that puts `seq_2` before `seq_10`."""
    parts = re.findall(r"(\d+)|(\D+)", str(name))
    return [(int(digits), "") if digits else (-1, text) for digits, text in parts]
