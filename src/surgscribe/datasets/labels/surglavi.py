"""The common format to which SurgLaVi converted its benchmarks: one folder for each."""

from dataclasses import replace
from pathlib import Path

from surgscribe.core.names import squeezed
from surgscribe.datasets.files import descend
from surgscribe.datasets.labels import catalogue
from surgscribe.datasets.labels.coco import read_annotations, tasks_in
from surgscribe.datasets.labels.label_set import Dataset, LabelSet, Request

_DATASETS = {
    "cholec80": catalogue.CHOLEC80,
    "autolaparo": catalogue.AUTOLAPARO,
    "sarrarp50": catalogue.SAR_RARP50,
    "cholect50": catalogue.CHOLECT50,
    "bernbypass70": replace(catalogue.MULTIBYPASS140, name="BernBypass70"),
    "strasbypass70": replace(catalogue.MULTIBYPASS140, name="StrasBypass70"),
    "heichole": Dataset("HeiChole", catalogue.CHOLEC80.procedure),
}


def tasks(root: Path) -> list[str]:
    # SurgLaVi files SAR-RARP50's actions under `phases`.
    first = "action" if _dataset(root) is catalogue.SAR_RARP50 else "phase"
    candidates = (first, "step", "triplet", "instrument", "verb", "target")
    main = list(_files(root, "phase").values())
    return (tasks_in(main[-1], candidates) if main else []) + ["tool"] * bool(_files(root, "tool"))


def read(request: Request) -> LabelSet:
    found, _ = read_annotations(_files(request.root, request.task), request)
    known = _dataset(request.root)
    dataset = replace(known, labels=known.images, first_class=0, splits=found.dataset.splits)
    task = found.task
    official = catalogue.CHOLEC80_PHASE.classes
    swapped = [official[index] for index in (0, 1, 2, 3, 6, 5, 4)]
    if list(map(squeezed, task.classes)) == list(map(squeezed, swapped)):
        # The names of Packaging and Retraction are exchanged; their ids and prompts are not.
        task = catalogue.CHOLEC80_PHASE
    elif known is catalogue.CHOLECT50 and not task.is_triplet and len(task.classes) == 100:
        task = catalogue.CHOLECT50_TASKS["triplet"]
    return replace(found, dataset=dataset, task=task, long_names={})


def _dataset(root: Path) -> Dataset:
    name = root.resolve().name
    return _DATASETS.get(squeezed(name), Dataset(name))


def _files(root: Path, task: str) -> dict[str, Path]:
    prefix = "instruments_" if task == "tool" else ""
    return {
        split: path
        for split in ("train", "val", "test")
        for path in descend(root, "annotations", rf"{prefix}{split}\.json")
    }
