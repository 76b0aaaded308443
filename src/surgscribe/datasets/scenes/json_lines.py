"""Users' own scenes: JSON Lines, one scene a line."""

from pathlib import Path

from surgscribe.datasets.files import child
from surgscribe.datasets.scenes.scene_set import ReadOptions, SceneSet

SCENES_FILE = "scenes.jsonl"


def recognises(path: Path) -> bool:
    return (path.is_file() and path.suffix.lower() == ".jsonl") or child(
        path, SCENES_FILE
    ).is_file()


def read(path: Path, options: ReadOptions) -> SceneSet:
    # Importing pydantic would double the start-up time of scoring against the other formats.
    from surgscribe.datasets.scenes.scene_records import read_records

    return read_records(path if path.is_file() else child(path, SCENES_FILE), options)
