"""The schema of a line of `scenes.jsonl`, and its conversion to a scene."""

import unicodedata
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.reading import natural_order, path_inside, read_json_lines
from surgscribe.core.scene import WHOLE_FRAME, Box, Instrument, Scene, Tissue, facts_of
from surgscribe.core.vocabulary import Vocabulary, load_vocabulary, vocabulary_of_names
from surgscribe.datasets.scenes.scene_set import ReadOptions, SceneSet, caption_or_none

VOCABULARY_FILE = "vocabulary.toml"
Name = Annotated[str, Field(min_length=1)]
Corners = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)


class TissueRecord(_Record):
    name: Name = "tissue"
    box: Corners | None = None


class InstrumentRecord(_Record):
    name: Name
    box: Corners | None = None
    active: bool | None = None
    action: str | None = None
    target: str | None = None

    @model_validator(mode="after")
    def _settle_activity(self) -> Self:
        if (self.action or "").lower() == "idle":
            self.action = self.target = None
        if self.action and self.active is False:
            raise ValueError("an instrument with an action cannot have active: false")
        return self


class SceneRecord(_Record):
    id: Name
    sequence: Name | None = None
    time: FiniteFloat | None = None
    split: Name | None = None
    size: tuple[PositiveInt, PositiveInt] | None = None
    tissue: TissueRecord = TissueRecord()
    instruments: list[InstrumentRecord]
    caption: str | None = None
    image: Name | None = None
    features: Name | None = None
    meta: Any = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.sequence = unicodedata.normalize("NFC", self.sequence or self.id.rpartition("/")[0])
        if not self.sequence:
            raise ValueError("give 'sequence', or an id such as case1/0042")
        for corners in (self.tissue.box, *(tool.box for tool in self.instruments)):
            if box := self.scaled(corners):
                if box.width <= 0 or box.height <= 0:
                    raise ValueError(f"box {corners} is not [left, top, right, bottom]")
                if max(box) > 1.5:
                    raise ValueError(f"box {corners} is far outside the image; pixels need 'size'")
        return self

    def scaled(self, corners: Corners | None) -> Box | None:
        if corners is None:
            return None
        sides = (self.size or (1, 1)) * 2
        return Box._make(corner / side for corner, side in zip(corners, sides, strict=True))


def read_records(file: Path, options: ReadOptions) -> SceneSet:
    records = {}
    for number, value in read_json_lines(file):
        try:
            records[f"{file}, line {number},"] = SceneRecord.model_validate(value)
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"])) or "the scene"
            raise SurgscribeError(f"{file}, line {number}, {field}: {first['msg']}.") from error
    if not records:
        raise SurgscribeError(f"{file} is empty. Write one scene a line.")
    counts = Counter(record.id for record in records.values())
    if repeated := [scene_id for scene_id, count in counts.items() if count > 1]:
        raise SurgscribeError(f"{file} repeats the ids {name_some(repeated)}. Make them unique.")
    timed = {record.sequence for record in records.values() if record.time is not None}
    for source, record in records.items():
        if record.time is None and record.sequence in timed:
            raise SurgscribeError(f"{source} has no time, but others of its sequence do. Add it.")

    vocabulary = options.vocabulary or _vocabulary(file, list(records.values()))
    scenes = []
    position: Counter[str | None] = Counter()
    for source, record in records.items():
        scenes.append(_scene(record, position[record.sequence], vocabulary, file.parent, source))
        position[record.sequence] += 1
    scenes.sort(key=lambda scene: (natural_order(scene.sequence), scene.sequence, scene.time))
    is_labelled = any(tool.action for scene in scenes for tool in scene.instruments)
    if generated := is_labelled and not any(scene.caption for scene in scenes):
        scenes = [_worded(scene, vocabulary) for scene in scenes]
    return SceneSet(
        name=file.absolute().parent.name if file.stem == "scenes" else file.stem,
        path=file,
        scenes=tuple(scenes),
        vocabulary=vocabulary,
        splits=_splits(file, list(records.values())),
        captions_generated=generated,
        vocabulary_guessed=not (options.vocabulary or file.with_name(VOCABULARY_FILE).is_file()),
        feature_folders=("files",) if any(scene.features for scene in scenes) else (),
    )


def _vocabulary(file: Path, records: list[SceneRecord]) -> Vocabulary:
    if (own := file.with_name(VOCABULARY_FILE)).is_file():
        return load_vocabulary(own)
    tools = [tool for record in records for tool in record.instruments]
    return vocabulary_of_names(
        instruments={tool.name for tool in tools},
        actions={tool.action for tool in tools if tool.action},
        targets={tool.target for tool in tools if tool.target},
        tissues={record.tissue.name for record in records},
    )


def _scene(
    record: SceneRecord, position: int, vocabulary: Vocabulary, root: Path, source: str
) -> Scene:
    instruments = tuple(
        Instrument(
            name=vocabulary.resolve("instruments", tool.name, source),
            box=record.scaled(tool.box),
            active=bool(tool.active or tool.action),
            action=vocabulary.resolve("actions", tool.action, source) if tool.action else None,
            target=vocabulary.resolve("targets", tool.target, source) if tool.target else None,
        )
        for tool in record.instruments
    )
    return Scene(
        id=record.id,
        sequence=str(record.sequence),
        time=float(position) if record.time is None else record.time,
        instruments=instruments,
        tissue=Tissue(record.tissue.name, record.scaled(record.tissue.box) or WHOLE_FRAME),
        caption=caption_or_none(record.caption),
        image=path_inside(root, record.image, source) if record.image else None,
        features=path_inside(root, record.features, source) if record.features else None,
    )


def _worded(scene: Scene, vocabulary: Vocabulary) -> Scene:
    if any(tool.active and not tool.action for tool in scene.instruments):
        return scene
    return replace(scene, caption=vocabulary.word(facts_of(scene.instruments)))


def _splits(file: Path, records: list[SceneRecord]) -> dict[str, tuple[str, ...]]:
    """A split is a property of a sequence: one of its scenes is enough to name it."""
    split_of: dict[str | None, str] = {}
    for record in records:
        split = record.split and unicodedata.normalize("NFKC", record.split).lower()
        if split and split_of.setdefault(record.sequence, split) != split:
            raise SurgscribeError(
                f"{file} puts sequence {record.sequence} in both {split_of[record.sequence]} and "
                f"{split}. Frames of one video are near copies, so keep each video in one split."
            )
    splits = defaultdict(list)
    for record in records:
        splits[split_of.get(record.sequence, "train")].append(record.id)
    return {name: tuple(ids) for name, ids in splits.items()}
