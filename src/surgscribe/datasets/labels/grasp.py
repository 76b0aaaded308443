"""GraSP: phases and steps for every second, and instruments for one keyframe in 35."""

from dataclasses import replace
from pathlib import Path

from surgscribe.core.errors import SurgscribeError
from surgscribe.datasets.files import descend
from surgscribe.datasets.labels.catalogue import GRASP
from surgscribe.datasets.labels.coco import read_annotations
from surgscribe.datasets.labels.label_set import LabelSet, Numbering, Request

FOLDS = range(1, 3)
_TERMS = {"phase": "long", "step": "long", "instrument": "short"}
_NUMBERED_AT_45 = {f"CASE{case:03}": Numbering(0, 45) for case in (1, 2, 3, 4, 7, 14, 15)}
"""In the 30 fps release, these keep the frame numbers of videos with 45 a second."""


def tasks(root: Path) -> list[str]:
    return [task for task in _TERMS if _files(root, task, "train|test|fold[12]")]


def read(request: Request) -> LabelSet:
    fold = request.fold
    parts = {"train": f"fold{3 - fold}", "test": f"fold{fold}"} if fold else {}
    files = {
        split: found[0]
        for split in ("train", "test")
        if (found := _files(request.root, request.task, parts.get(split, split)))
    }
    if not files:
        raise SurgscribeError(
            f"{request.root} has no annotations for {f'fold {fold}' if fold else 'train or test'}. "
            "Add them, or choose with --fold the ones that are there."
        )
    labels, digits = read_annotations(files, request)
    dataset = replace(GRASP, splits={**({} if fold else GRASP.splits), **labels.dataset.splits})
    if digits == 9:
        every_frame = Numbering(0, 30)
        folders = ("GraSP_30fps/frames", "frames")
        dataset = replace(dataset, labels=every_frame, images=every_frame, folders=folders)
        dataset = replace(dataset, renumbered=_NUMBERED_AT_45)
    # GraSP's own descriptions are long names; SurgLaVi's copy, with frame lists, has prompts.
    prompts = labels.annotations if descend(request.root, "frame_lists") else None
    return replace(labels, dataset=dataset, fold=fold, annotations=prompts)


def _files(root: Path, task: str, part: str) -> list[Path]:
    name = rf"grasp_{_TERMS[task]}-term_({part})\.json"
    return descend(root, "annotations", name) or descend(root, "GraSP_1fps", "annotations", name)
