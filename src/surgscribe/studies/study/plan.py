"""A study's TOML file: its data, methods, seeds and protocol, and what to report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from surgscribe.core.errors import SurgscribeError, suggest
from surgscribe.core.reading import read_toml
from surgscribe.scoring.metrics import choose_metrics

BUILT_IN = ("grac-paper", "cross-validation")


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Method(_Part):
    model: str | None = None
    settings: dict[str, Any] = {}
    tune: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    """Values to try on the development sequences, with the first seed."""
    epochs: PositiveInt | None = None
    inputs: str | None = None
    dev_only: bool = False
    """Stop after choosing the duration: it never sees the test split."""
    top_evidence_of: str | None = None
    """Train nothing, and answer with the first caption that another method retrieved."""


class Section(_Part):
    kind: Literal[
        "scores", "tests", "components", "retrieval", "corrections", "calibration", "durations",
        "bars", "examples",
    ]  # fmt: skip
    title: str
    methods: list[str] = []
    """By default all. Tests and examples are about the last one."""
    metrics: list[str] = ["cider_d"]

    @field_validator("metrics")
    @classmethod
    def _known_metrics(cls, names: list[str]) -> list[str]:
        return list(dict.fromkeys(metric for name in names for metric in choose_metrics([name])))

    @property
    def needs_test_split(self) -> bool:
        return self.kind not in ("components", "retrieval", "durations")


class Plan(_Part):
    title: str = "Study"
    data: str | None = None
    inputs: str | None = None
    encoder: str | None = None
    features: str | None = None
    vocabulary: str | None = None
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)] = [1, 42, 7]
    protocol: Literal["holdout", "leave-one-out"] = "holdout"
    train_on: str | None = None
    test_on: str = "test"
    methods: Annotated[dict[str, Method], Field(min_length=1)]
    report: list[Section] = [
        Section(kind="scores", title="Language", metrics=["language"]),
        Section(kind="scores", title="Facts", metrics=["factual"]),
        Section(kind="tests", title="Tests", metrics=["cider_d", "triplet_f1"]),
        Section(kind="calibration", title="Confidence"),
        Section(kind="bars", title="Scores", metrics=["cider_d", "triplet_f1"]),
        Section(kind="durations", title="Choices made on development sequences"),
    ]

    @model_validator(mode="after")
    def _names_are_defined(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("a seed is repeated")
        sources = [m.top_evidence_of for m in self.methods.values() if m.top_evidence_of]
        for name in (*sources, *(name for section in self.report for name in section.methods)):
            if name not in self.methods:
                raise ValueError(f"there is no method {name!r}. {suggest(name, self.methods)}")
        if any(self.methods[name].top_evidence_of for name in sources):
            raise ValueError("top_evidence_of must name a method that is trained")
        for section in self.report:
            untested = [name for name in section.methods if not self.is_tested(name)]
            if untested and section.needs_test_split:
                raise ValueError(
                    f"{section.title!r} needs test scores, and {untested[0]!r} is dev_only"
                )
        return self

    def is_tested(self, name: str) -> bool:
        return not self.methods[self.methods[name].top_evidence_of or name].dev_only


def built_in_file(name: str, data: str | None = None) -> Path:
    """A built-in study, in its form for that data set if it has one."""
    general = Path(__file__).with_name("plans") / f"{name}.toml"
    particular = general.with_suffix(".tors.toml")
    return particular if data == "tors" and particular.exists() else general


def read_plan(path: Path, changes: Mapping[str, object]) -> Plan:
    """`changes` replace the file's values, where they are not None."""
    if not path.is_file():
        raise SurgscribeError(
            f"{path} is neither a file nor built in. {suggest(str(path), BUILT_IN)}"
        )
    table = read_toml(path, limit=1 << 20)
    for key in ("data", "vocabulary", "encoder"):
        # Files that a plan names lie beside it. The last two may also be names.
        if key in table and ((file := path.parent / str(table[key])).exists() or key == "data"):
            table[key] = str(file)
    try:
        return Plan.model_validate(table | {k: v for k, v in changes.items() if v is not None})
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in first["loc"])
        raise SurgscribeError(f"{path}: {where}{first['msg'].rstrip('.')}.") from error
