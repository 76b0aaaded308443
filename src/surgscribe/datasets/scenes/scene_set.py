"""A data set of scenes, and choosing some of them."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.names import Names, natural_order
from surgscribe.core.scene import Scene, listed
from surgscribe.core.streams import grouped
from surgscribe.core.table import Cell, Table
from surgscribe.core.tabular import Listing
from surgscribe.core.vocabulary import Vocabulary
from surgscribe.datasets.selection import choose

logger = logging.getLogger(__name__)

MAX_INSTRUMENTS = 64
MAX_CAPTION_CHARACTERS = 2000


class ReadOptions(NamedTuple):
    vocabulary: Vocabulary | None
    features: str | None


@dataclass(frozen=True, repr=False)
class SceneSet(Listing[Scene]):
    name: str
    path: Path
    scenes: tuple[Scene, ...]
    """By sequence, then by time."""
    vocabulary: Vocabulary
    splits: Mapping[str, tuple[str, ...]]
    """The ids of each split's scenes."""
    absent: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The sequences of each standard split that this copy lacks."""
    captions_generated: bool = False
    """Whether the captions were worded from triplets, not written by people."""
    vocabulary_guessed: bool = False
    """Whether the vocabulary was made from the names that occur."""
    feature_folders: tuple[str, ...] = ()
    """The released features in use or, if there are several, those to choose from."""
    problems: tuple[str, ...] = ()
    """What the reader found amiss, short of an error."""

    def __post_init__(self) -> None:
        for scene in self.scenes:
            too_long = len(scene.caption or "") > MAX_CAPTION_CHARACTERS
            if too_long or len(scene.instruments) > MAX_INSTRUMENTS:
                raise SurgscribeError(
                    f"{self.path}: scene {scene.id} is past the limit of {MAX_INSTRUMENTS} "
                    f"instruments or {MAX_CAPTION_CHARACTERS} characters of caption. Shorten it."
                )

    @cached_property
    def sequences(self) -> tuple[str, ...]:
        return sequences_of(self.scenes)

    def select(self, choice: Names | int) -> list[Scene]:
        """The scenes of `all`, or of splits and of sequences by name, number or range."""
        splits, sequences = choose(choice, self.splits, self.sequences, self.path, "sequence")
        ids = {id for split in splits for id in self._split(split)}
        return [scene for scene in self.scenes if scene.id in ids or scene.sequence in sequences]

    @property
    def training_splits(self) -> str:
        return ",".join(["train", *(split for split in ("val", "dev") if self.splits.get(split))])

    def captioned(self, choice: str) -> list[Scene]:
        scenes = [s for s in self.select(choice) if s.caption]
        if not scenes:
            raise SurgscribeError(
                f"No scene of {choice} in {self.path} has a caption. Add some, or give the "
                "instruments an `action` to word them from."
            )
        return scenes

    def table(self) -> Table:
        rows: list[list[Cell]] = [
            [s.id, s.caption, s.sequence, s.time, s.phase, listed(s.instruments)]
            for s in self.scenes
        ]
        columns = ["id", "caption", "sequence", "time", "phase", "instruments"]
        return Table(f"Scenes of {self.name}", columns, rows, digits=1)

    def _items(self) -> tuple[Scene, ...]:
        return self.scenes

    def _split(self, name: str) -> tuple[str, ...]:
        absent = self.absent.get(name, ())
        if not self.splits[name]:
            needs = f" It needs {name_some(absent)}." if absent else ""
            raise SurgscribeError(
                f"The {name} split of {self.path} is empty.{needs} "
                f"Name sequences instead, from: {name_some(self.sequences)}."
            )
        if absent:
            logger.warning(
                "%s holds only part of the %s split (%s missing); using what is there.",
                *(self.path, name, name_some(absent, most=3)),
            )
        return self.splits[name]


def caption_or_none(text: str | None) -> str | None:
    """People write a dash where there is no caption."""
    return text if text and any(map(str.isalnum, text)) else None


def in_order(scenes: Iterable[Scene]) -> list[Scene]:
    return sorted(scenes, key=lambda s: (natural_order(s.sequence), s.sequence, s.time))


def sequences_of(scenes: Iterable[Scene]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(scene.sequence for scene in scenes))


def in_sequence(scene: Scene, name: str) -> Scene:
    if name == scene.sequence:
        return scene
    frame = scene.id.removeprefix(f"{scene.sequence}/")
    return replace(scene, id=f"{name}/{frame}", sequence=name)


def files_by_sequence(scenes: Iterable[Scene]) -> dict[str, list[Path]]:
    """The images or videos that exist, each once."""
    pairs = dict.fromkeys((scene.sequence, scene.image or scene.video) for scene in scenes)
    files = grouped((name, path) for name, path in pairs if path)
    return {name: list(filter(Path.is_file, paths)) for name, paths in files.items()}


def standard_splits(
    members: Mapping[str, Iterable[str]], scenes: list[Scene]
) -> tuple[dict[str, tuple[str, ...]], dict[str, tuple[str, ...]]]:
    """For splits defined by sequence: the ids that are here, and the sequences that are not."""
    present = set(sequences_of(scenes))
    splits, absent = {}, {}
    for name, sequences in members.items():
        wanted = dict.fromkeys(sequences)
        splits[name] = tuple(scene.id for scene in scenes if scene.sequence in wanted)
        absent[name] = tuple(sequence for sequence in wanted if sequence not in present)
    return splits, absent
