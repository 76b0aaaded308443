"""Read back what `zero-shot`, `probe` and `score-labels` saved."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.file_names import RESULT_FILE
from surgscribe.core.names import natural_order
from surgscribe.core.reading import read_document
from surgscribe.core.table import Interval
from surgscribe.core.writing import verify
from surgscribe.recognition.results import Result


class SavedRun(BaseModel):
    """The metrics are the fields beyond those named here."""

    model_config = ConfigDict(extra="allow")

    window: int | None = None
    percent: int | None = None
    shots: int | None = None
    sd: dict[str, float | None]
    intervals: dict[str, dict[Literal["low", "high"], float | None]]
    floor: dict[str, float | None]
    variant: dict[str, str]
    signature: str

    def score(self, metric: str) -> float | None:
        value = (self.model_extra or {}).get(metric)
        return value if isinstance(value, float) else None

    def interval(self, metric: str) -> Interval | None:
        ends = self.intervals.get(metric, {})
        low, high = ends.get("low"), ends.get("high")
        return None if low is None or high is None else Interval(low, high)


class SavedPrompts(BaseModel):
    source: str
    hash: str
    own: bool


class SavedResult(BaseModel):
    method: Literal["zero-shot", "probe", "predictions"]
    model: str
    dataset: str
    task: str
    split: str
    whole_split: bool
    data: str
    videos: list[str]
    prompts: SavedPrompts | None = None
    runs: list[SavedRun] = Field(min_length=1)


def read_results(sources: Iterable[Path | str | Result]) -> list[SavedResult]:
    """Read result folders, folders of them at any depth, or files of `--json` output."""
    files: dict[Path, Path] = {}
    results = []
    for source in sources:
        if isinstance(source, Result):
            results.append(SavedResult.model_validate(source.to_dict()))
            continue
        found = [path := Path(source)]
        if path.is_dir():
            below = sorted(path.rglob(RESULT_FILE), key=natural_order)
            # A hidden folder is a result whose writing was interrupted.
            found = [file for file in below if not file.parent.name.startswith(".partial-")]
        if not found:
            raise SurgscribeError(f"{path} holds no {RESULT_FILE}. Save results there with --out.")
        files |= {file.resolve(): file for file in found}
    remedy = "Run the evaluation again."
    results += [read_document(file, SavedResult, "result", remedy) for file in files.values()]
    for file in files.values():
        verify(file.parent, remedy, only=[file.name])
    return results
