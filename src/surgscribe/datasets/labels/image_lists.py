"""The `path,label` lists of Cholec80 and AutoLaparo that SurgVLP and PeskaVLP evaluate on."""

from dataclasses import replace
from pathlib import Path

from surgscribe.core.names import squeezed
from surgscribe.core.reading import read_text
from surgscribe.datasets.files import descend, entries
from surgscribe.datasets.labels import catalogue
from surgscribe.datasets.labels.frame_table import read_frame_table
from surgscribe.datasets.labels.label_set import LabelSet, Request


def tasks(root: Path) -> list[str]:
    files = _files(root)
    is_list = bool(files) and squeezed(read_text(files[0])[:40]).startswith("pathlabel")
    return ["phase"] if is_list else []


def read(request: Request) -> LabelSet:
    files = _files(request.root)
    if files[0].stem.isdigit():
        dataset, task = catalogue.AUTOLAPARO, catalogue.AUTOLAPARO_PHASE
    else:
        dataset, task = catalogue.CHOLEC80, catalogue.CHOLEC80_PHASE
    from_one = replace(dataset, first_class=1)
    videos = [read_frame_table(path, path.stem).labels(task, from_one) for path in files]
    return LabelSet(request.root, from_one, task, videos)


def _files(root: Path) -> list[Path]:
    name = r"(video)?\d\d\.csv"
    return descend(root, "csvs", name) or entries(root, name)
