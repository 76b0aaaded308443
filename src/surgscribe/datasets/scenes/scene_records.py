"""The schema of a line of `scenes.jsonl`, and its conversion to a scene."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
    model_validator,
)

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import composed, folded
from surgscribe.core.reading import path_inside, read_json_lines
from surgscribe.core.scene import (
    FULLY_LABELLED,
    WHOLE_FRAME,
    Box,
    Instrument,
    Region,
    Scene,
    Tissue,
)
from surgscribe.datasets.scenes.own_labels import (
    WITHOUT_INSTRUMENTS,
    Stated,
    given_vocabulary,
    in_two_splits,
    own_scene_set,
    some_phase,
    something,
)
from surgscribe.datasets.scenes.scene_set import ReadOptions, SceneSet, caption_or_none

Name = Annotated[str, Field(min_length=1)]
Side = Annotated[int, Field(gt=0, le=1_000_000)]
Corners = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
Polygon = Annotated[tuple[tuple[FiniteFloat, FiniteFloat], ...], Field(min_length=3)]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)


class TissueRecord(_Record):
    name: Name = "tissue"
    box: Corners | None = None


class RegionRecord(_Record):
    name: Name
    box: Corners | None = None
    outlines: list[Polygon] = Field(default_factory=list)
    confidence: Annotated[float, Field(ge=0, le=1)] = 1.0

    @model_validator(mode="after")
    def _settle_box(self) -> Self:
        if self.outlines:
            self.box = Region.outlined(self.name, tuple(self.outlines)).box
        if not self.box:
            raise ValueError("a region needs 'outlines' or a 'box'")
        return self


class InstrumentRecord(_Record):
    name: Name
    box: Corners | None = None
    active: bool | None = None
    action: str | None = None
    target: str | None = None
    confidence: Annotated[float, Field(ge=0, le=1)] = 1.0
    track: int | None = None

    @model_validator(mode="after")
    def _settle_activity(self) -> Self:
        is_idle = self.action and not something(self.action)
        self.action = something(self.action)
        self.target = None if is_idle else something(self.target)
        if self.action and self.active is False:
            raise ValueError("an instrument with an action cannot have active: false")
        return self


class SceneRecord(_Record):
    id: Name
    sequence: Name | None = None
    time: FiniteFloat | None = None
    split: Name | list[Name] | None = None
    size: tuple[Side, Side] | None = None
    tissue: TissueRecord = Field(default_factory=TissueRecord)
    instruments: list[InstrumentRecord] | None = None
    anatomy: list[RegionRecord] | None = None
    anatomy_classes: list[Name] | None = None
    caption: str | None = None
    image: Name | None = None
    video: Name | None = None
    phase: str | None = None
    features: Name | None = None
    unlabelled: list[Name] | None = None
    origin: Literal["person", "model"] = "person"
    meta: Any = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.sequence = composed(self.sequence or self.id.rpartition("/")[0])
        if not self.sequence:
            raise ValueError("give 'sequence', or an id such as case1/0042")
        if self.video and (self.time is None or self.time < 0):
            raise ValueError("a scene with 'video' needs 'time', in seconds from its start")
        shapes = self.tissue, *(self.instruments or ()), *(self.anatomy or ())
        for corners in (shape.box for shape in shapes):
            if box := self.scaled(corners):
                if box.width <= 0 or box.height <= 0:
                    raise ValueError(f"box {corners} is not [left, top, right, bottom]")
                if max(box) > 1.5:
                    raise ValueError(f"box {corners} is far outside the image; pixels need 'size'")
        return self

    def scaled(self, corners: Corners | None) -> Box | None:
        if corners is None:
            return None
        (left, top, right, bottom), (width, height) = corners, self.size or (1, 1)
        return Box(left / width, top / height, right / width, bottom / height)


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
    timed = {record.sequence for record in records.values() if record.time is not None}
    for source, record in records.items():
        if record.time is None and record.sequence in timed:
            raise SurgscribeError(f"{source} has no time, but others of its sequence do. Add it.")
    split_of = _splits(file, records.values())
    classes = frozenset(own.name for record in records.values() for own in record.anatomy or ())
    stated = []
    position: Counter[str | None] = Counter()
    for source, record in records.items():
        scene = _scene(record, position[record.sequence], file.parent, source)
        scene = _with_anatomy(scene, record, classes)
        position[record.sequence] += 1
        usual = split_of.get(scene.sequence, "train")
        splits = record.split if isinstance(record.split, list) else [usual]
        stated.append(Stated(scene, source, list(map(folded, splits)), record.unlabelled))
    name = file.absolute().parent.name if file.stem.lower() == "scenes" else file.stem
    return own_scene_set(name, file, stated, given_vocabulary(file.parent, options))


def _scene(record: SceneRecord, position: int, root: Path, source: str) -> Scene:
    instruments = tuple(
        Instrument(
            name=tool.name,
            box=record.scaled(tool.box),
            active=bool(tool.active or tool.action),
            action=tool.action,
            target=tool.target,
            confidence=tool.confidence,
            track=tool.track,
        )
        for tool in record.instruments or ()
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
        video=path_inside(root, record.video, source) if record.video else None,
        phase=some_phase(record.phase),
        labelled=WITHOUT_INSTRUMENTS if record.instruments is None else FULLY_LABELLED,
        origin=record.origin,
    )


def _with_anatomy(scene: Scene, record: SceneRecord, classes: frozenset[str]) -> Scene:
    """A scene that has `anatomy` labels all the file's `classes`, unless it lists its own."""
    if record.anatomy is None and not record.anatomy_classes:
        return scene
    frame = Box(0, 0, *(record.size or (1, 1)))
    regions = tuple(
        Region(own.name, Box(*own.box), tuple(own.outlines), own.confidence).moved(
            lambda box: box.within(frame)
        )
        for own in record.anatomy or ()
        if own.box
    )
    if record.anatomy_classes is not None:
        classes = frozenset([*record.anatomy_classes, *(region.name for region in regions)])
    return replace(scene, anatomy=regions, labelled=scene.labelled._replace(anatomy=classes))


def _splits(file: Path, records: Iterable[SceneRecord]) -> dict[str, str]:
    """A split is a property of a sequence: one of its scenes is enough to name it."""
    split_of: dict[str, str] = {}
    for record in records:
        split = folded(record.split) if isinstance(record.split, str) else ""
        if split and (first := split_of.setdefault(str(record.sequence), split)) != split:
            raise in_two_splits(file, record.sequence, first, split)
    return split_of
