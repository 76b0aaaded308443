"""Read users' text, JSON and TOML files, with errors that name the file."""

import json
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError, cannot_read, name_some
from surgscribe.core.migrations import LaterVersionError, migrated, stored_version

if TYPE_CHECKING:
    from pydantic import BaseModel

logger = logging.getLogger(__name__)

Document = TypeVar("Document", bound="BaseModel")

MAX_TEXT_BYTES = 1 << 30
CHECKSUM, FILE_CHECKSUMS = "checksum", "file_checksums"
"""The keys under which a stored document may vouch for itself, and for the files beside it."""
_COPY = re.compile(
    r"(\D*\d.*?)(?:(?: -)? copy(?: \d+| \(\d+\))?| ?\((?:\d+|copy)\))", re.IGNORECASE
)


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
        raise cannot_read(path, error) from error


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Read UTF-8 text, with or without a byte-order mark."""
    return decode(read_bytes(path, limit), path)


def decode(content: bytes, source: object) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise SurgscribeError(
            f"{source} is not UTF-8 text (at byte {error.start}). Save it as UTF-8."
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


def read_stored(path: Path, kind: str, remedy: str) -> dict[str, Any]:
    """A JSON file that surgscribe wrote, in today's format. `kind` is one of `migrations.STEPS`."""
    content = read_bytes(path)
    try:
        document = json.loads(content)
        stored_version(kind, document, path)
        if (checksum := document.pop(CHECKSUM, None)) and checksum != fingerprint(document):
            raise ValueError(f"it has changed; if that was on purpose, delete its {CHECKSUM!r}")
        document.pop(FILE_CHECKSUMS, None)
        return migrated(kind, document, path)
    except LaterVersionError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = str(error).replace(str(path), "it").rstrip(".")
        raise SurgscribeError(
            f"{path} is not a {kind}, or is damaged ({cause}). {remedy}"
        ) from error


def read_document(path: Path, model: type[Document], kind: str, remedy: str) -> Document:
    """As `read_stored`, and checked against `model`."""
    from pydantic import ValidationError

    try:
        return model.model_validate(read_stored(path, kind, remedy))
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "its content"
        raise SurgscribeError(
            f"{path} is not a {kind}, or is damaged ({where}: {fault['msg']}). {remedy}"
        ) from error


def read_toml(path: Path, limit: int = MAX_TEXT_BYTES) -> dict[str, Any]:
    import tomllib

    text = read_text(path, limit)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:  # A huge integer gives a plain ValueError.
        raise SurgscribeError(f"{path} is not valid TOML: {error}. Repair it.") from error


def path_inside(root: Path, relative: str, source: object) -> Path:
    """Resolve a path written in an annotation, which must not lead out of its data set.

    Links that the user made on disk are followed: only the annotation's text is checked.
    """
    normal = Path(os.path.normpath(relative.replace("\\", "/")))
    encoded = relative.encode(errors="replace")
    if b"\0" in encoded or len(encoded) > 2048 or re.search(rb"[^/\\]{256}", encoded):
        raise SurgscribeError(
            f"{source} has {relative!r:.60}, which no file can be named. Correct it."
        )
    if normal.anchor or normal.parts[:1] == ("..",):
        raise SurgscribeError(
            f"{source} names {relative!r}, which is outside {root}. "
            "Move or link the file into that folder and give a relative path."
        )
    return root / normal


def is_stray(name: str) -> bool:
    """Hidden files, and what Office, archivers and file servers leave in a folder."""
    return name.startswith((".", "~$")) or name in ("__MACOSX", "@eaDir")


def without_copies(paths: list[Path]) -> list[Path]:
    """Leave out `000016 (1).png` and its like, where `000016.png` is there too."""
    known = set(paths)
    copies = [
        path
        for path in paths
        if (match := _COPY.fullmatch(path.stem)) and path.with_stem(match[1]) in known
    ]
    if copies:
        names = name_some(copy.name for copy in copies)
        logger.warning("%s: left out the copies %s.", copies[0].parent, names)
    known.difference_update(copies)
    return [path for path in paths if path in known]
