"""Annotated scenes, from any of the formats in `READERS`."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.vocabulary import AnyVocabulary, load_vocabulary
from surgscribe.datasets.labels.interval_sheets import refuse_unread_tables
from surgscribe.datasets.scenes import (
    cholect50,
    endovis,
    exports,
    from_labels,
    index_masks,
    json_lines,
)
from surgscribe.datasets.scenes.near_misses import why_unread
from surgscribe.datasets.scenes.scene_set import ReadOptions, SceneSet

__all__ = ["READERS", "SceneSet", "holds_scenes", "read_scenes"]


class Reader(NamedTuple):
    layout: str
    recognises: Callable[[Path], bool]
    read: Callable[[Path, ReadOptions], SceneSet]


READERS = {
    "json-lines": Reader("a scenes.jsonl", json_lines.recognises, json_lines.read),
    "endovis18": Reader("seq_1/xml/*.xml", endovis.ENDOVIS.recognises, endovis.ENDOVIS.read),
    "tors": Reader("1/xml/*.xml", endovis.TORS.recognises, endovis.TORS.read),
    "cholect50": Reader("labels/VID01.json", cholect50.recognises, cholect50.read),
    "exports": Reader(
        "CVAT XML, COCO JSON, or Pascal VOC or YOLO files with their images",
        exports.recognises,
        exports.read,
    ),
    "masks": Reader(
        "images/ beside masks/, and a classes.txt", index_masks.recognises, index_masks.read
    ),
    "labels": Reader(
        "a table of intervals, or a benchmark's labels", from_labels.recognises, from_labels.read
    ),
}


def holds_scenes(path: str | Path) -> bool:
    """Whether it has annotations beyond per-frame labels, from which scenes are only derived."""
    return any(r.recognises(Path(path)) for name, r in READERS.items() if name != "labels")


def read_scenes(
    path: str | Path, *, vocabulary: AnyVocabulary | None = None, features: str | None = None
) -> SceneSet:
    """Read a data set as its authors ship it.

    `vocabulary` replaces the set's own. `features` names the folder of released features, for a
    set that has several.
    """
    path = Path(path)
    if not path.exists():
        raise SurgscribeError(f"{path} does not exist. Give a data set's folder.")
    options = ReadOptions(load_vocabulary(vocabulary) if vocabulary else None, features)
    for reader in READERS.values():
        if reader.recognises(path):
            with _without_collecting():
                return reader.read(path, options)
    refuse_unread_tables(path)
    layouts = "; ".join(f"{reader.layout} ({name})" for name, reader in READERS.items())
    raise SurgscribeError(
        why_unread(path)
        or f"{path} holds no scenes. Give a folder with one of: {layouts}. "
        "Recordings without labels are for `describe`."
    )


@contextmanager
def _without_collecting() -> Iterator[None]:
    """A reader keeps nearly all that it makes, and Python would search it again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
