"""The one place where what an earlier surgscribe stored becomes today's.

To change a format, append a step to its kind: that raises its version. A step takes the JSON of one
version and returns that of the next. Caches and the library's index have no steps, as they are
built again.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from surgscribe.core.errors import SurgscribeError

Document = dict[str, Any]


class LaterVersionError(SurgscribeError):
    """Not damage: what raises it must not be repaired or replaced."""


def _model_with_detector(card: Document) -> Document:
    return {"detector": None} | card


def _model_with_any_parts(card: Document) -> Document:
    """Until then, the backbone saw whole frames, and only familiarity kept frames undescribed."""
    detector = card["detector"] and card["detector"] | {"crops": False, "knows_surgery": False}
    recipe = card["recipe"]
    digests = {"": detector.pop("videos", [])} if detector else {}
    if recipe.get("pooling") == "patches":
        recipe = recipe | {"pooling": "frame patches"}
    return card | {"detector": detector, "recipe": recipe, "digests": digests}


def _probe_with_digests(card: Document) -> Document:
    return {"digests": [], "knows_surgery": False, "accuracy": None} | card


def _timeline_with_statements(timeline: Document) -> Document:
    """Version 2 may leave a claim's action unspecified, and leaves `source` empty."""
    return timeline


def _files_with_checksums(contents: Document) -> Document:
    return {"files": dict.fromkeys(map(str, contents["files"]), "")}


STEPS: dict[str, list[Callable[[Document], Document]]] = {
    "model": [_model_with_detector, _model_with_any_parts],
    "probe": [_probe_with_digests],
    "timeline": [_timeline_with_statements],
    "result": [],
    "run of captions": [],
    "study's record": [],
    "list of files": [_files_with_checksums],
}
"""For each kind, the step from version 1 to 2, then that from 2 to 3, and so on."""


def clear_old_journals(library: Path) -> None:
    """Version 0.2 kept a picture of every frame in them, and a killed run left them behind."""
    for pattern in (".*.progress", ".*.progress-journal"):
        for path in library.glob(pattern):
            with suppress(OSError):
                path.unlink()


def current_version(kind: str) -> int:
    return len(STEPS[kind]) + 1


def stored_version(kind: str, document: object, source: object) -> int:
    version = document.get("format_version") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise SurgscribeError(f"{source} lacks a whole number as its format_version.")
    if version > current_version(kind):
        raise LaterVersionError(
            f"{source} is from a later surgscribe (format_version {version}). Upgrade to open it."
        )
    return version


def migrated(kind: str, document: Document, source: object) -> Document:
    """`document` in today's format. A damaged one raises whatever its step runs into."""
    for step in STEPS[kind][stored_version(kind, document, source) - 1 :]:
        document = step(document)
    return document | {"format_version": current_version(kind)}
