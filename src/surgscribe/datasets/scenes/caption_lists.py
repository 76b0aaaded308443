"""The `captions_train.json` and `captions_val.json` files of EndoVis-18 and TORS."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.reading import read_json
from surgscribe.datasets.files import entries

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


def read_caption_lists(folders: Iterable[Path], prefix: str) -> CaptionList | None:
    """Each folder has a set of captions. Several sets must agree wherever they overlap.

    The authors ship both data sets' lists side by side; `prefix` tells them apart.
    """
    captions: dict[tuple[int, int], str] = {}
    origins: dict[tuple[int, int], Path] = {}
    feature_folders = set()
    for file in (file for folder in folders for file in caption_files(folder)):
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
            first = origins.setdefault(key, file.parent)
            if captions.setdefault(key, caption.strip()) != caption.strip():
                if first == file.parent:
                    raise SurgscribeError(f"{file} gives {match[0]} a second caption. Keep one.")
                raise SurgscribeError(
                    "There are several sets of captions, and they differ. Give one set's folder in "
                    f"place of the data set's: {first}, {file.parent}."
                )
            feature_folders.add(match[3])
    return CaptionList(captions, frozenset(feature_folders)) if captions else None
