"""The `captions_train.json` and `captions_val.json` files of EndoVis-18 and TORS."""

import re
from dataclasses import dataclass
from pathlib import Path

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.reading import read_json
from surgscribe.datasets.files import descend, entries

_ID_PATH = re.compile(
    r"(?:.*?/)??(seq_|)(\d{1,9})/(.+)/[a-z]*_?(\d{1,9})_[a-z_]+\.\w+", re.IGNORECASE
)


@dataclass(frozen=True)
class CaptionList:
    captions: dict[tuple[int, int], str]
    """By sequence and frame number."""
    feature_folders: frozenset[str]


def caption_files(folder: Path) -> list[Path]:
    return entries(folder, r"captions_.*\.json")


def read_caption_list(folder: Path, prefix: str) -> CaptionList:
    """The authors ship both data sets' lists side by side; `prefix` tells them apart."""
    captions: dict[tuple[int, int], str] = {}
    feature_folders = set()
    for file in caption_files(folder):
        entries = read_json(file)
        for entry in entries if isinstance(entries, list) else [entries]:
            fields = entry if isinstance(entry, dict) else {}
            match = _ID_PATH.fullmatch(re.sub(r"[\\/]+", "/", str(fields.get("id_path"))[-500:]))
            if not match or not isinstance(caption := fields.get("caption"), str):
                raise SurgscribeError(
                    f"{file} has the entry {str(entry)[:100]}. It must be a list of objects with "
                    "'caption' and an 'id_path' such as seq_2/features/frame045_features.npy."
                )
            if match[1].lower() != prefix:
                continue
            key = int(match[2]), int(match[4])
            if captions.setdefault(key, caption.strip()) != caption.strip():
                raise SurgscribeError(f"{file} gives {match[0]} a second caption. Keep one.")
            feature_folders.add(match[3])
    return CaptionList(captions, frozenset(feature_folders))


def find_caption_list(root: Path, prefix: str) -> CaptionList | None:
    """The captions under `annotations*/`. Several sets must agree wherever they overlap."""
    found = {
        folder: listed
        for folder in [*descend(root, "annotations.*"), *descend(root, "annotations.*", ".*")]
        if (listed := read_caption_list(folder, prefix)).captions
    }
    if not found:
        return None
    lists = found.values()
    merged = {key: text for listed in lists for key, text in listed.captions.items()}
    if any(merged[key] != text for listed in lists for key, text in listed.captions.items()):
        raise SurgscribeError(
            f"{root} has several sets of captions, and they differ. Give one set's folder in "
            f"place of the data set's: {name_some(found)}."
        )
    return CaptionList(merged, frozenset().union(*(listed.feature_folders for listed in lists)))
