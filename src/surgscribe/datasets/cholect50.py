"""CholecT50's JSON label files and standard splits, shared by its scene and label readers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.reading import read_json
from surgscribe.core.scene import Box
from surgscribe.datasets.files import descend, expecting

_SPLIT_NUMBERS = {
    "train": "1 2 4 5 13 15 18 22 23 25 26 27 31 35 36 40 43 47 48 49 52 56 57 60 62 65 66 68 70 "
    "75 79 92 96 103 110",
    "val": "8 12 29 50 78",
    "test": "6 10 14 32 42 51 73 74 80 111",
    "challenge-val": "5 18 36 65 74",
    "challenge-test": "92 96 103 110 111",
    "fold1": "79 2 51 6 25 14 66 23 50 111",
    "fold2": "80 32 5 15 40 47 26 48 70 96",
    "fold3": "31 57 36 18 52 68 10 8 73 103",
    "fold4": "42 29 60 27 65 75 22 49 12 110",
    "fold5": "78 43 62 35 74 1 56 4 13 92",
}
SPLITS = {
    split: tuple(f"VID{int(number):02d}" for number in numbers.split())
    for split, numbers in _SPLIT_NUMBERS.items()
}
_REMEDY = "It needs 'categories', and 'annotations' with 15 numbers an instance. Download it again."
_KINDS = ("triplet", "instrument", "verb", "target", "phase")

Classes = dict[str, dict[int, str]]
"""For each of triplet, instrument, verb, target and phase, the class names by id."""


class Instance(NamedTuple):
    """One annotation, by its classes' names. Each is None where the file has -1."""

    triplet: str | None
    instrument: str | None
    verb: str | None
    target: str | None
    phase: str | None
    box: Box | None


@dataclass(frozen=True)
class VideoLabels:
    video: str
    names: Classes
    frames: dict[int, list[Instance]]
    """By frame number, which is also the second."""


def label_files(root: Path) -> list[Path]:
    return descend(root, "labels", r"VID\d+\.json")


def read_video_labels(path: Path) -> VideoLabels:
    content = read_json(path)
    with expecting(path, "a CholecT50 label file", _REMEDY):
        names = {
            kind: {int(key): str(name) for key, name in content["categories"][kind].items()}
            for kind in _KINDS
        }
        frames = {
            int(frame): [_instance(vector, names, path, frame) for vector in vectors]
            for frame, vectors in content["annotations"].items()
        }
    return VideoLabels(path.stem.upper(), names, dict(sorted(frames.items())))


def _instance(vector: list[Any], names: Classes, path: Path, frame: str) -> Instance:
    triplet, instrument, _, x, y, width, height, verb, target, _, _, _, _, _, phase = vector

    def named(kind: str, number: int) -> str | None:
        if number >= 0 and number not in names[kind]:
            raise SurgscribeError(
                f"{path}, frame {frame}, has the unknown {kind} {number}. "
                "Correct it, or add it to the file's 'categories'."
            )
        return names[kind][number] if number >= 0 else None

    box = Box(x, y, x + width, y + height) if width > 0 and height > 0 else None
    return Instance._make([*map(named, _KINDS, (triplet, instrument, verb, target, phase)), box])
