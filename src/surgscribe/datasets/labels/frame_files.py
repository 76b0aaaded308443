"""The benchmarks that keep a text file for each video and task, with a row for each frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from surgscribe.core.names import squeezed
from surgscribe.core.reading import read_text
from surgscribe.datasets.files import child, descend
from surgscribe.datasets.labels import catalogue, cholect50_json
from surgscribe.datasets.labels.frame_table import read_frame_table
from surgscribe.datasets.labels.label_set import Dataset, LabelSet, Request
from surgscribe.scoring.workflow import Task


@dataclass(frozen=True)
class FrameFiles:
    dataset: Dataset
    known: Sequence[Task]
    places: Sequence[str]
    """Patterns for the files' paths, with `{task}` for the task's name."""
    video: Callable[[Path], str] = lambda path: path.stem
    FOLDS: Sequence[int] = ()

    def files(self, root: Path, task: str) -> list[Path]:
        places = (place.format(task=task).split("/") for place in self.places)
        return [path for place in places for path in descend(root, *place)]

    def tasks(self, root: Path) -> list[str]:
        return [task.name for task in self.known if self.files(root, task.name)]

    def read(self, request: Request) -> LabelSet:
        task = next(task for task in self.known if task.name == request.task)
        dataset = cholect50_json.with_fold(request.fold) if self.FOLDS else self.dataset
        videos = [
            read_frame_table(path, self.video(path)).labels(task, dataset)
            for path in self.files(request.root, task.name)
        ]
        return LabelSet(request.root, dataset, task, videos, fold=request.fold)


class ImageLists(FrameFiles):
    """The `path,label` lists of Cholec80 and AutoLaparo that SurgVLP and PeskaVLP evaluate on."""

    def files(self, root: Path, task: str) -> list[Path]:
        files = super().files(child(root, "csvs"), task) or super().files(root, task)
        is_list = files and squeezed(read_text(files[0])[:40]).startswith("pathlabel")
        return files if is_list else []

    def read(self, request: Request) -> LabelSet:
        named = AUTOLAPARO if self.files(request.root, "phase")[0].stem.isdigit() else CHOLEC80
        dataset = replace(named.dataset, first_class=1)
        return FrameFiles.read(replace(self, dataset=dataset, known=named.known), request)


CHOLEC80 = FrameFiles(
    catalogue.CHOLEC80,
    [catalogue.CHOLEC80_PHASE, catalogue.CHOLEC80_TOOL],
    [r"{task}_annotations/video\d+-{task}\.txt"],
    lambda path: path.name.partition("-")[0],
)
AUTOLAPARO = FrameFiles(
    catalogue.AUTOLAPARO,
    [catalogue.AUTOLAPARO_PHASE],
    [r"labels/label_\d+\.txt"],
    lambda path: path.stem.partition("_")[2],
)
SAR_RARP50 = FrameFiles(
    catalogue.SAR_RARP50,
    [catalogue.SAR_RARP50_ACTION],
    [rf"{above}video_\d+(_\d+)?/action_discrete\.txt" for above in ("", "train[12]?|test/")],
    lambda path: path.parent.name,
)
CHOLECT50_TEXT = FrameFiles(
    catalogue.CHOLECT50,
    list(catalogue.CHOLECT50_TASKS.values()),
    [r"{task}/VID\d+\.txt"],
    lambda path: path.stem.upper(),
    cholect50_json.FOLDS,
)
IMAGE_LISTS = ImageLists(catalogue.CHOLEC80, [catalogue.CHOLEC80_PHASE], [r"(video)?\d\d\.csv"])
