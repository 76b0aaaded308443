"""What the formats of detections have in common."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from string import digits
from typing import NamedTuple

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import plain
from surgscribe.core.reading import read_text
from surgscribe.core.scene import Instrument
from surgscribe.datasets.files import entries, expecting

FindSize = Callable[[], tuple[float, float]]
"""A frame's size in pixels, which takes decoding and is seldom needed."""

NAME_FILES = r"classes\.txt|.*\.names|data(set)?\.ya?ml"


class Entry(NamedTuple):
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
    entries: list[Entry]
    lists_empty: bool = False
    """Whether a picture without detections has an entry too."""
    counts_from_one: bool = False
    """Whether `<video>_1` is a video's first frame."""


class Outputs:
    """Many recordings' entries, grouped so that one recording's are found without a look at all."""

    def __init__(self, runs: list[Output]) -> None:
        self.runs = runs
        self._groups: list[tuple[str, int, list[Entry]]] = []
        for index, run in enumerate(runs):
            groups: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
            for entry in run.entries:
                unnumbered = (text.rstrip(digits) for text in (entry.stem, entry.frame))
                groups[*entry.folders, *unnumbered].append(entry)
            for parts, group in groups.items():
                place = "/".join(map(plain, (*run.source.absolute().parts, *parts)))
                self._groups.append((place, index, group))

    def mentioning(self, names: Collection[str]) -> list[Output]:
        """The runs, with only the entries that have one of the plain `names` in their path."""
        found: dict[int, list[Entry]] = defaultdict(list)
        for place, index, group in self._groups:
            if any(map(place.__contains__, names)):
                found[index] += group
        return [self.runs[index]._replace(entries=kept) for index, kept in found.items()]


def detections(found: Sequence[Instrument], units: str) -> list[Instrument]:
    """Check the ranges, and keep what lies in the picture."""
    kept = []
    for tool in found:
        box = tool.box
        assert box
        if not all(-0.5 <= side <= 1.5 for side in box) or min(box.width, box.height) < 0:
            raise ValueError(f"a box is far outside the frame; boxes are {units}")
        if not 0 <= tool.confidence <= 1:
            raise ValueError(f"the confidence {tool.confidence:g} is not from 0 to 1")
        if box.clipped().area > 0:
            kept.append(replace(tool, box=box.clipped()))
    return kept


def names_near(folder: Path, top: Path) -> Mapping[int, str] | None:
    """The classes in the nearest file of names, from `folder` up to `top`."""
    if top.name.lower() == "labels":
        top = top.parent
    for place in (folder, *folder.parents):
        if place.is_relative_to(top) and (files := entries(place, NAME_FILES)):
            return _read_names(files[0])
    return None


def _read_names(file: Path) -> dict[int, str]:
    text = read_text(file, limit=1 << 18)
    if file.suffix.lower() not in (".yaml", ".yml"):
        return dict(enumerate(filter(None, map(str.strip, text.splitlines()))))
    import yaml

    try:
        # This loader makes nothing but text, lists and mappings.
        content = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise SurgscribeError(f"{file} is not valid YAML: {error}. Repair it.") from error
    with expecting(file, "a list of classes", "Give `names`, such as [grasper, hook]."):
        names = content["names"]
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        return {int(number): str.strip(name) for number, name in pairs}
