"""Phases and their prompts, for recordings that have no labels to name them."""

import re
from pathlib import Path

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import class_key
from surgscribe.core.reading import read_json, read_lines
from surgscribe.datasets.labels import LabelSet, catalogue
from surgscribe.datasets.labels.label_set import MAX_CLASSES, Dataset
from surgscribe.recognition.prompt_files import read_prompts
from surgscribe.recognition.prompts import Prompts, default_prompts
from surgscribe.scoring.workflow import Task

_KNOWN = {
    "cholec80": (catalogue.CHOLEC80, catalogue.CHOLEC80_PHASE),
    "autolaparo": (catalogue.AUTOLAPARO, catalogue.AUTOLAPARO_PHASE),
}


def phase_prompts(file: Path | None, phases: str | None) -> tuple[tuple[str, ...], Prompts]:
    """`phases` is a benchmark's name, or names with commas between. Without it, `file` has them."""
    if phases is None:
        assert file
        named = _named_prompts(file)
        _check(list(named), file)
        return tuple(named), Prompts(tuple(named.values()), file.name)
    names = tuple(name.strip() for name in phases.split(",") if name.strip())
    dataset, task = _KNOWN.get(phases.casefold(), (Dataset("own"), Task("phase", names)))
    _check(list(task.classes), "--phases")
    labels = LabelSet(Path(), dataset, task, [])
    return task.classes, read_prompts(file, labels) if file else default_prompts(labels)


def _named_prompts(file: Path) -> dict[str, tuple[str, ...]]:
    """JSON by name, or lines such as `Suturing: a needle passes through tissue`."""
    if file.suffix.lower() == ".json":
        content = read_json(file)
        pairs = [
            (name, text)
            for name, entry in (content.items() if isinstance(content, dict) else [("", None)])
            for text in (entry if isinstance(entry, list) else [entry])
        ]
    else:
        lines = (re.sub(r"^\s*\d+[.)]\s+", "", line) for line in read_lines(file) if line.strip())
        pairs = [line.partition(":")[::2] for line in lines]
    named: dict[str, tuple[str, ...]] = {}
    for name, text in pairs:
        if not (isinstance(text, str) and text.strip() and name.strip()) or name.isdecimal():
            raise SurgscribeError(
                f"{file} does not give each prompt its phase's name. Write lines such as "
                "'Suturing: a needle passes through tissue', or name them in order with --phases."
            )
        phase, prompt = (" ".join(part.split()) for part in (name, text))
        named[phase] = (*named.get(phase, ()), prompt)
    return named


def _check(names: list[str], source: object) -> None:
    if not 2 <= len(set(map(class_key, names))) == len(names) <= MAX_CLASSES:
        raise SurgscribeError(
            f"{source} must name 2 to {MAX_CLASSES} different phases, or one of: "
            f"{', '.join(_KNOWN)}."
        )
