"""What a data set holds, what it lacks, and what looks wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from surgscribe.captioning.graphs import choose_recipe
from surgscribe.captioning.graphs.released import read_features
from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.masks import read_mask
from surgscribe.core.parser import TripletParser
from surgscribe.core.scene import Scene
from surgscribe.core.table import Cell, Table, show_tables
from surgscribe.core.tabular import Tabular
from surgscribe.core.vocabulary import AnyVocabulary
from surgscribe.datasets.labels import LabelSummary, recognise, summarise_labels
from surgscribe.datasets.scenes import SceneSet, holds_scenes, read_scenes
from surgscribe.datasets.scenes.mixing import Data, mixed, read_all
from surgscribe.datasets.scenes.scene_set import sequences_of
from surgscribe.scoring.facts import unread_text
from surgscribe.video.sources import VIDEO_SUFFIXES

# Boxes drawn along the image's edge overshoot it by a few pixels, which does no harm.
_HARMLESS_OVERSHOOT = 0.02


@dataclass(frozen=True)
class SceneSummary:
    dataset: str
    found: dict[str, int]
    default_inputs: str
    captions_generated: bool
    splits: dict[str, dict[str, Any]]
    instruments: dict[str, int]
    actions: dict[str, int]
    targets: dict[str, int]
    phases: dict[str, int]
    anatomy: dict[str, int]
    """How many scenes show each class."""
    unread: dict[str, int]
    """Text that the triplet parser could not read, and how many captions hold it."""
    missing: list[str]
    looks_wrong: list[str]

    def tables(self) -> list[Table]:
        columns = ["scenes", "distinct_captions", "triplet_sets"]
        splits: list[list[Cell]] = [
            [name, *(split[column] for column in columns), name_some(split["sequences"], most=12)]
            for name, split in self.splits.items()
            if split["scenes"]
        ]
        classes: list[list[Cell]] = [
            [kind, name, count]
            for kind, counts in (
                ("instrument", self.instruments),
                ("action", self.actions),
                ("target", self.targets),
                ("phase", self.phases),
                ("anatomy", self.anatomy),
            )
            for name, count in counts.items()
        ]
        notes = [
            "Found: "
            + ", ".join(f"{n} {what.replace('_', ' ')}" for what, n in self.found.items()),
            f"Default input: {self.default_inputs}",
            *["Captions are generated from the triplets."] * self.captions_generated,
            *(f"Missing: {note}" for note in self.missing),
            *(f"Looks wrong: {note}" for note in self.looks_wrong),
        ]
        headings = ["split", *(column.replace("_", " ") for column in columns), "sequences"]
        return [
            Table(f"Classes of {self.dataset}", ["kind", "name", "count"], classes),
            Table(f"Scenes of {self.dataset}", headings, splits, notes),
        ]


@dataclass(frozen=True, repr=False)
class Inspection(Tabular):
    """A folder may hold scenes for captioning, labels for recognition, or both."""

    scenes: SceneSummary | None
    labels: LabelSummary | None
    matches: list[dict[str, str]] = field(default_factory=list)
    """Of several data sets: each one's classes, and what they are called together."""

    def __str__(self) -> str:
        return show_tables(self._tables())

    def table(self) -> Table:
        return self._tables()[0]

    def _tables(self) -> list[Table]:
        tables = self.scenes.tables() if self.scenes else []
        if self.matches:
            sets = list(dict.fromkeys(match["dataset"] for match in self.matches))
            names: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
            for match in self.matches:
                names[match["role"], match["matched"]][match["dataset"]] = match["name"]
            rows: list[list[Cell]] = [[*key, *map(names[key].get, sets)] for key in sorted(names)]
            note = "To join two classes, list one among the other's phrases in a --vocabulary."
            tables.append(Table("How the classes match", ["kind", "class", *sets], rows, [note]))
        return [*tables, *([self.labels.table()] if self.labels else [])]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def inspect(
    path: Data | Iterable[Data],
    *,
    vocabulary: AnyVocabulary | None = None,
    features: str | None = None,
) -> Inspection:
    """Several data sets are shown as `train` would mix them."""
    given = [path] if isinstance(path, Data) else list(path)
    if len(given) != 1 or isinstance(path := given[0], SceneSet):
        data, matches, _ = mixed(read_all(given, vocabulary, features), vocabulary)
        return Inspection(summarise_scenes(data), None, [match._asdict() for match in matches])
    if Path(path).suffix.lower() in VIDEO_SUFFIXES and Path(path).is_file():
        raise SurgscribeError(
            f"{path} is a recording, not a data set. `surgscribe describe MODEL VIDEO --out DIR` "
            "says what happens in it, with a model from `train` or `probe --save`."
        )
    has_scenes = holds_scenes(path)
    # A folder may hold both kinds, but a file only one.
    may_have_labels = Path(path).is_dir() or (Path(path).exists() and not has_scenes)
    has_labels = may_have_labels and recognise(path) is not None
    scenes = None
    if has_scenes or not has_labels:
        scenes = summarise_scenes(read_scenes(path, vocabulary=vocabulary, features=features))
    return Inspection(scenes, summarise_labels(path) if has_labels else None)


def summarise_scenes(data: SceneSet) -> SceneSummary:
    parser = TripletParser(data.vocabulary)
    by_id = {scene.id: scene for scene in data.scenes}
    tools = [tool for scene in data.scenes for tool in scene.instruments]
    captioned = [scene for scene in data.scenes if scene.caption]

    def describe(scenes: list[Scene]) -> dict[str, Any]:
        texts = {scene.caption for scene in scenes if scene.caption}
        return {
            "sequences": list(sequences_of(scenes)),
            "scenes": len(scenes),
            "distinct_captions": len(texts),
            "triplet_sets": len({parser.parse(text).triplets for text in texts}),
        }

    phases = Counter(scene.phase for scene in data.scenes if scene.phase)
    expected = {"caption": "caption", "image": "has_picture"}
    if len(data.feature_folders) == 1:
        expected["features"] = "features"
    if phases:
        expected["phase"] = "phase"
    missing = [
        f"{len(lacking)} of {len(data.scenes)} scenes have no {what} ({name_some(lacking, most=2)})"
        for what, part in expected.items()
        if (lacking := [scene.id for scene in data.scenes if not getattr(scene, part)])
    ]
    missing += [
        f"{name_some(absent, most=3)} of the {split} split"
        for split, absent in data.absent.items()
        if absent and split in ("train", "val", "test")
    ]
    if not any(tool.active for tool in tools):
        missing.append("any active instrument")
    faults: dict[str, list[str]] = defaultdict(list)
    for scene in data.scenes:
        for fault, detail in dict(_faults(scene, data, parser)).items():
            faults[fault].append(f"{scene.id}{detail}")
    anatomy = Counter[str]()
    for scene in data.scenes:
        try:
            anatomy.update(dict.fromkeys(sorted(scene.labelled.anatomy), 0))
            anatomy.update(_anatomy_in(scene))
        except SurgscribeError as error:
            faults["an unusable mask"].append(f"{scene.id} ({error})")
    outlined = sum(bool(scene.labelled.anatomy) for scene in data.scenes)
    wrong = [
        f"{fault} in {len(at)} of the scenes: {name_some(at, most=2)}"
        for fault, at in faults.items()
    ]
    try:
        default_inputs: str = choose_recipe(data, locates=True).inputs
    except SurgscribeError as error:
        default_inputs, wrong = "visual", [*wrong, str(error)]
    return SceneSummary(
        dataset=data.name,
        found={
            "sequences": len(data.sequences),
            "scenes": len(data.scenes),
            "captions": len(captioned),
            "images": sum(bool(scene.image) for scene in data.scenes),
            "video_frames": sum(bool(scene.video) for scene in data.scenes),
            "phase_labels": phases.total(),
            **({"anatomy_labels": outlined} if outlined else {}),
            "feature_files": sum(bool(scene.features) for scene in data.scenes),
            "nodes_at_most": 1 + max((len(scene.instruments) for scene in data.scenes), default=0),
        },
        default_inputs=default_inputs,
        captions_generated=data.captions_generated,
        splits={name: describe([by_id[id] for id in ids]) for name, ids in data.splits.items()},
        instruments=dict(Counter(tool.name for tool in tools).most_common()),
        actions=dict(Counter(tool.action for tool in tools if tool.action).most_common()),
        targets=dict(Counter(tool.target for tool in tools if tool.target).most_common()),
        phases=dict(phases),
        anatomy=dict(anatomy.most_common()),
        unread=unread_text(parser.parse(str(s.caption)) for s in captioned if s.labelled.caption),
        missing=missing,
        looks_wrong=[*data.problems, *wrong],
    )


def _anatomy_in(scene: Scene) -> frozenset[str]:
    found = [region.name for region in scene.anatomy]
    if scene.mask:
        found += compress(scene.mask.names, np.bincount(read_mask(scene.mask, scene.image).ravel()))
    return scene.labelled.anatomy.intersection(found)


def _faults(scene: Scene, data: SceneSet, parser: TripletParser) -> Iterator[tuple[str, str]]:
    """Each kind of fault in a scene, and what to show after the scene's id."""
    for box in (scene.tissue.box, *(tool.box for tool in scene.instruments)):
        if box is None:
            yield "an instrument without a box", ""
        elif min(box.clipped().width, box.clipped().height) <= 0:
            yield "a box with no area in the image", ""
        elif min(box) < -_HARMLESS_OVERSHOOT or max(box) > 1 + _HARMLESS_OVERSHOOT:
            yield "a box past the image's edge", ""
    if scene.image and not scene.image.is_file():
        yield "an image file that does not exist", f" ({scene.image})"
    if scene.video and not scene.video.is_file():
        yield "a video file that does not exist", f" ({scene.video})"
    if scene.features:
        try:
            read_features(scene, data.feature_folders[0])
        except SurgscribeError as error:
            yield "unusable features", f" ({error})"
    if scene.caption and scene.labelled.caption:
        parsed = parser.parse(scene.caption)
        if parsed.unread:
            yield "caption text that states no triplet", f" ({' / '.join(parsed.unread)!r})"
        for typo, word in parsed.corrected:
            yield "a typo", f" ({typo!r}, read as {word!r})"
        named = set(parsed.mentions)
        if absent := named - {tool.name for tool in scene.instruments}:
            yield "a caption that names an absent instrument", f" ({name_some(sorted(absent))})"
        if left_out := {tool.name for tool in scene.instruments if tool.active} - named:
            yield "a caption that omits an active instrument", f" ({name_some(sorted(left_out))})"
