"""Files of predicted or reference captions, in the forms that models and people write."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.migrations import current_version, migrated
from surgscribe.core.names import squeezed
from surgscribe.core.reading import parse_json, read_json_lines, read_lines, read_text
from surgscribe.core.spreadsheet import read_sheet
from surgscribe.scoring.pairing import as_texts

_RUN = "run of captions"
RUN_FORMAT_VERSION = current_version(_RUN)
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
EXPORT_SUFFIXES = (".xml", ".zip")

Role = Literal["predictions", "references"]
Record = tuple[str, Any]
"""Where an entry is, for messages, and the entry."""

# Field names as `squeezed` gives them, best first.
_IDS = (
    *("imageid", "id", "frameid", "sampleid", "key", "image", "imagename", "imagepath"),
    *("filename", "file", "path", "idpath", "frame"),
)
_VIDEOS = ("sequence", "video", "videoid")
_TEXTS = {
    "predictions": ("prediction", "predictedcaption", "pred", "hypothesis", "candidate", "output"),
    "references": ("reference", "referencecaption", "ref", "groundtruth", "gt", "truth"),
}
_EITHER_TEXT = ("caption", "text", "sentence")
# COCO and Flickr give an image several references by repeating it.
_REPEATABLE_IDS = ("imageid", "image")


@dataclass
class CaptionFile:
    path: Path
    captions: dict[str, list[str]] = field(default_factory=dict)
    """By id, in the file's order. Without ids, by position from 1."""
    has_ids: bool = True
    videos: dict[str, str] = field(default_factory=dict)
    held_out: dict[str, bool] = field(default_factory=dict)
    times: dict[str, float] = field(default_factory=dict)
    """Of the frames that `describe` or `predict` took from a recording, labelled or not."""
    run: dict[str, Any] = field(default_factory=dict)
    """What `caption` recorded of the model, where all lines agree."""


def read_captions(path: str | Path, role: Role) -> CaptionFile:
    """Read JSON Lines, JSON, CSV or one caption a line, by the file's suffix."""
    return captions_in(_records(Path(path), role), Path(path), role)


def captions_in(records: Iterable[Record], path: Path, role: Role) -> CaptionFile:
    file = CaptionFile(path)
    repeated: list[str] = []
    runs: list[dict[str, Any]] = []
    for position, (source, entry) in enumerate(records, start=1):
        fields = _fields(entry)
        id_name = next((name for name in _IDS if fields.get(name) not in (None, "")), None)
        if position == 1:
            file.has_ids = id_name is not None
        elif file.has_ids != (id_name is not None):
            raise SurgscribeError(f"{source}: only some entries have an id. Give every entry one.")
        video = next((str(fields[name]) for name in _VIDEOS if fields.get(name)), None)
        id = str(position) if id_name is None else _id(id_name, fields[id_name], video, source)
        if id in file.captions and not (role == "references" and id_name in _REPEATABLE_IDS):
            repeated.append(id)
        file.captions.setdefault(id, []).extend(_texts(fields, role, source))
        if video:
            file.videos[id] = video
        if video and "status" in fields and isinstance(fields.get("time"), int | float):
            file.times[id] = fields["time"]
        if fields.get("heldout") not in (None, ""):
            file.held_out[id] = _flag(fields["heldout"], source)
        if isinstance(run := fields.get("run"), dict) and run not in runs[-1:]:
            runs.append(run)
    if repeated:
        remedy = "Keep one of each" if role == "predictions" else "List a frame's captions together"
        names = name_some(map(repr, dict.fromkeys(repeated)))
        raise SurgscribeError(f"{path} repeats the ids {names}. {remedy}.")
    if not file.captions:
        raise SurgscribeError(f"{path} holds no captions. Check that it is the right file.")
    file.run = _shared_run(runs, file.path)
    return file


def _records(path: Path, role: Role) -> Iterator[Record]:
    suffix = path.suffix.lower()
    if suffix in JSON_LINES_SUFFIXES:
        return ((f"{path}, line {line}", entry) for line, entry in read_json_lines(path))
    if suffix == ".json":
        return _json_records(path)
    if suffix in (".csv", ".tsv"):
        return _sheet_records(path, role)
    if suffix in EXPORT_SUFFIXES:
        raise SurgscribeError(f"{path} is no file of captions. Give an export as the references.")
    lines = read_lines(path)
    filled = [line for line in lines if line.strip()]
    if filled and filled[0].lstrip().startswith(('{"', '["', "[{")):
        raise SurgscribeError(f"{path} looks like JSON. End its name with .json or .jsonl.")
    if len(filled) > 1 and all("\t" in line.strip() for line in filled):
        return _sheet_records(path, role)
    return ((f"{path}, line {line}", text) for line, text in enumerate(lines, start=1))


def _json_records(path: Path) -> Iterator[Record]:
    text = read_text(path)
    content = parse_json(text, path)
    if isinstance(content, dict) and isinstance(content.get("annotations"), list):
        content = content["annotations"]
    if isinstance(content, list):
        for position, entry in enumerate(content, start=1):
            yield f"{path}, entry {position}", entry
    elif isinstance(content, dict):
        # A dict would hide a repeated id, so the keys come from a second reading.
        for id, _ in json.loads(text, object_pairs_hook=list):
            entry = content[id]
            fields = entry if isinstance(entry, dict) else {"caption": entry}
            own = {name: value for name, value in fields.items() if squeezed(name) not in _IDS}
            yield f"{path}, id {id!r}", own | {"id": id}
    else:
        raise SurgscribeError(f"{path} holds neither a list of captions nor captions by id.")


def _sheet_records(path: Path, role: Role) -> Iterator[Record]:
    texts = [*_TEXTS[role], *_EITHER_TEXT]
    spellings = [name + ending for name in texts for ending in ("", "s", "0", "1")]
    sheet = read_sheet(path, [*_IDS, *_VIDEOS, *spellings])
    if sheet.find(*spellings) is None:
        raise SurgscribeError(
            f"{path} has no column of captions. Start it with a header such as id,caption."
        )
    for name in filter(squeezed, sheet.header):
        sheet.find(name)  # Refuses two columns of one name, of which a dict would keep the last.
    for line, row in zip(sheet.lines, sheet.rows, strict=True):
        yield f"{path}, line {line}", dict(zip(sheet.header, row, strict=True))


def _fields(entry: Any) -> dict[str, Any]:
    if isinstance(entry, dict):
        return {squeezed(name): value for name, value in entry.items()}
    return {"caption": entry}


def _id(name: str, value: Any, video: str | None, source: str) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str | int):
        raise SurgscribeError(f"{source}: the id {value!r:.40} must be text or a whole number.")
    id = str(value).strip()
    if name == "idpath":
        # EndoVis-18's own lists name a frame by its file of features.
        return re.sub(r"^(?:.*/)?(seq_\d+)/.*/(frame\d+)_[^/]*$", r"\1/\2", id)
    return f"{video}/{id}" if name == "frame" and video and "/" not in id else id


def _texts(fields: Mapping[str, Any], role: Role, source: str) -> list[str]:
    # The `candidates` of a described frame are instruments.
    is_described = "status" in fields and "caption" in fields and "run" in fields
    if not (names := ["caption"] if is_described else _text_fields(tuple(fields), role)):
        raise SurgscribeError(f"{source} has no caption. Add the field 'caption'.")
    filled = [fields[name] for name in names if fields[name] != ""] or [""]
    return [text for value in filled for text in _strings(value, source)]


@lru_cache(maxsize=64)
def _text_fields(names: tuple[str, ...], role: Role) -> list[str]:
    """The fields that hold captions: one name, its plural, or that name with numbers."""
    for wanted in (*_TEXTS[role], *_EITHER_TEXT):
        if found := [name for name in names if re.fullmatch(rf"{wanted}(s?|\d+)", name)]:
            return found
    return []


def _strings(value: Any, source: str) -> list[str]:
    if isinstance(value, list):
        value = [item.get("caption") if isinstance(item, dict) else item for item in value]
    return as_texts(value, f"{source}: the caption")


def _flag(value: Any, source: str) -> bool:
    if (word := str(value).lower()) not in ("true", "yes", "1", "false", "no", "0"):
        raise SurgscribeError(f"{source}: held_out is {value!r:.40}. Write true or false.")
    return word in ("true", "yes", "1")


def _shared_run(runs: list[dict[str, Any]], path: Path) -> dict[str, Any]:
    runs = [migrated(_RUN, run, path) if "format_version" in run else run for run in runs]
    for key in ("model", "inputs"):
        if len(kinds := dict.fromkeys(str(run.get(key)) for run in runs)) > 1:
            raise SurgscribeError(
                f"{path} mixes runs whose {key} differ: {name_some(kinds)}. Give each its own file."
            )
    return {
        key: value
        for key, value in (runs[0] if runs else {}).items()
        if all(run.get(key) == value for run in runs)
    }
