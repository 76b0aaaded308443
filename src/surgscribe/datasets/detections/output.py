"""What the formats of detections have in common."""

from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path
from string import digits
from typing import NamedTuple

from surgscribe.core.names import plain
from surgscribe.core.scene import Instrument

FindSize = Callable[[], tuple[float, float]]
"""A frame's size in pixels, which takes decoding and is seldom needed."""


class Detected(NamedTuple):
    """One picture's detections, not yet read."""

    folders: tuple[str, ...]
    stem: str
    read: Callable[[FindSize], list[Instrument]]
    is_id: bool = False
    """Whether the stem is a bare number, which need not be the picture's name."""
    frame: str = ""
    """`<video>_<number>`, where the output states them apart from the name."""


class Output(NamedTuple):
    """One run of a detector: a file of results, or a folder of text files."""

    source: Path
    entries: list[Detected]
    lists_empty: bool = False
    """Whether a picture without detections has an entry too."""
    counts_from_one: bool = False
    """Whether `<video>_1` is a video's first frame."""


class Outputs:
    """Many recordings' entries, grouped so that one recording's are found without a look at all."""

    def __init__(self, runs: list[Output]) -> None:
        self.runs = runs
        self._groups: list[tuple[str, int, list[Detected]]] = []
        for index, run in enumerate(runs):
            groups: dict[tuple[str, ...], list[Detected]] = defaultdict(list)
            for entry in run.entries:
                unnumbered = (text.rstrip(digits) for text in (entry.stem, entry.frame))
                groups[*entry.folders, *unnumbered].append(entry)
            for parts, group in groups.items():
                place = "/".join(map(plain, (*run.source.absolute().parts, *parts)))
                self._groups.append((place, index, group))

    def mentioning(self, names: Collection[str]) -> list[Output]:
        """The runs, with only the entries that have one of the plain `names` in their path."""
        found: dict[int, list[Detected]] = defaultdict(list)
        for place, index, group in self._groups:
            if any(map(place.__contains__, names)):
                found[index] += group
        return [self.runs[index]._replace(entries=kept) for index, kept in found.items()]
