"""A study's TOML file: its data, methods, seeds and protocol, and what to report."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)

from surgscribe.core.errors import SurgscribeError, suggest
from surgscribe.core.reading import read_text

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
    report: list[Section] = []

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
        return self


def built_in_file(name: str, data: str | None = None) -> Path:
    """A built-in study, in its form for that data set if it has one."""
    general = Path(__file__).with_name("plans") / f"{name}.toml"
    particular = general.with_suffix(".tors.toml")
    return particular if data == "tors" and particular.exists() else general


def read_plan(path: Path) -> Plan:
    if not path.is_file():
        raise SurgscribeError(
            f"{path} is neither a file nor built in. {suggest(str(path), BUILT_IN)}"
        )
    try:
        plan = Plan.model_validate(tomllib.loads(read_text(path, limit=1 << 20)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SurgscribeError(f"{path} is not valid TOML: {error}. Repair it.") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in first["loc"])
        raise SurgscribeError(f"{path}: {where}{first['msg'].rstrip('.')}.") from error
    # Files that a plan names lie beside it.
    beside = {
        key: path.parent / name
        for key in ("data", "vocabulary", "encoder")
        if (name := getattr(plan, key))
    }
    found = {key: str(file) for key, file in beside.items() if key == "data" or file.exists()}
    return plan.model_copy(update=found)
