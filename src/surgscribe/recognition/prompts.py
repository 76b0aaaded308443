"""The sentences that stand for each class in zero-shot recognition."""

import logging
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.reading import read_json, read_lines, read_text
from surgscribe.core.scene import Triplet
from surgscribe.core.spreadsheet import column_key
from surgscribe.core.vocabulary import load_vocabulary
from surgscribe.datasets.labels import LabelSet, catalogue
from surgscribe.datasets.labels.coco import categories
from surgscribe.datasets.labels.files import expecting
from surgscribe.datasets.labels.registry import same_task

logger = logging.getLogger(__name__)

DEFAULT = "default"
_NUMBERED = re.compile(r"(\d{1,6})\s*:\s*(.+)")
_TEMPLATES = {
    "tool": "A view of {procedure} with this instrument in it: {name}.",
    "instrument": "A view of {procedure} with this instrument in it: {name}.",
    "verb": "A view of {procedure} in which an instrument is used to {name}.",
    "target": "A view of {procedure} in which an instrument works on the {name}.",
}
_ANY_TASK = "A view of {procedure} during the {task} called {name}."


@dataclass(frozen=True)
class Prompts:
    texts: tuple[tuple[str, ...], ...]
    """One or more for each class, in class order."""
    source: str
    own: bool = False
    """Whether they are those that the encoder's authors evaluate it with."""

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.texts)


def default_prompts(labels: LabelSet) -> Prompts:
    """A sentence made from each class's name and, for the benchmarks, one about what is seen."""
    task, procedure = labels.task, labels.dataset.procedure
    table = tomllib.loads(read_text(Path(__file__).with_name("default_prompts.toml")))
    described = {
        column_key(spelling): text
        for kind, entries in table.get(procedure, {}).items()
        if same_task(kind, task.name)
        for spellings, text in entries.items()
        for spelling in spellings.split("|")
    }
    template = _TEMPLATES.get(task.name, _ANY_TASK)
    clauses = _triplet_clauses() if task.is_triplet else {}
    texts: list[tuple[str, ...]] = []
    for name in task.classes:
        named = template.format(procedure=procedure, task=task.name, name=_in_words(name))
        description = described.get(column_key(name))
        if name in clauses:
            named, description = f"A view of {procedure} in which {clauses[name]}.", None
        if description and ("null" in name or name == "Other"):
            texts.append((description,))  # These names say nothing about the picture.
        else:
            texts.append((named, description) if description else (named,))
    return Prompts(tuple(texts), DEFAULT)


def read_prompts(path: Path | str, labels: LabelSet, own: bool = False) -> Prompts:
    """Read a text file with a class on each line, JSON, or SurgLaVi's annotations."""
    path = Path(path)
    if path.suffix.lower() == ".json":
        with expecting(path, "a list of prompts, prompts by class, or SurgLaVi's annotations"):
            listed = _from_json(read_json(path), labels, path)
    else:
        listed = _from_lines([line.strip() for line in read_lines(path) if line.strip()], path)
    classes = labels.task.classes
    if len(listed) == len(classes) + len(labels.ignored):
        listed = [entry for at, entry in enumerate(listed) if at not in labels.ignored]
    if len(listed) != len(classes):
        short = f" To go without the last, pass --ignore-class {classes[-1]}."
        raise SurgscribeError(
            f"{path} has prompts for {len(listed)} classes, but {labels.task.name!r} has "
            f"{len(classes)}: {name_some(classes, 12)}. Give one entry for each, in that order."
            + short
            * (len(listed) == len(classes) - 1)
        )
    texts = []
    for name, entry in zip(classes, listed, strict=True):
        several = entry if isinstance(entry, list) else [entry]
        if not several or not all(isinstance(text, str) and text.strip() for text in several):
            raise SurgscribeError(f"{path} needs a sentence, or a list of them, for {name!r}.")
        texts.append(tuple(text.replace("\N{NO-BREAK SPACE}", " ").strip() for text in several))
    return Prompts(tuple(texts), path.name, own)


def _from_lines(lines: list[str], path: Path) -> list[Any]:
    """Lines are in class order, unless each starts with its class's number, as in `3:text`."""
    numbered = [found for line in lines if (found := _NUMBERED.fullmatch(line))]
    if len(numbered) < len(lines):
        return list(lines)
    by_number: dict[int, list[str]] = {}
    for found in numbered:
        by_number.setdefault(int(found[1]), []).append(found[2])
    return _in_sequence(by_number, path)


def _in_sequence(by_number: Mapping[int, Any], path: Path) -> list[Any]:
    numbers = range(first := min([1, *by_number]), first + len(by_number))
    if skipped := [number for number in numbers if number not in by_number]:
        raise SurgscribeError(f"{path} has no prompt for class {name_some(skipped)}. Add it.")
    return [by_number[number] for number in numbers]


def _from_json(content: Any, labels: LabelSet, path: Path) -> list[Any]:
    if isinstance(content, list):
        return content
    if listed := categories(content, labels.task.name):
        return [category["description"] for category in listed]
    if (key := _key_of_task(list(content), labels)) is not None:
        return _from_json(content[key], labels, path)
    if any(isinstance(value, dict) for value in content.values()):
        raise SurgscribeError(
            f"{path} has no prompts for {labels.dataset.name}'s {labels.task.name}, only for "
            f"{name_some(content, 12)}. Name the entry {labels.task.name!r}."
        )
    return _by_name(content, labels, path)


def _key_of_task(keys: Sequence[str], labels: LabelSet) -> str | None:
    """In a file for many tasks, the entry named as `cholec80_phase` or `phase` is."""
    datasets = [labels.dataset.name]
    if labels.dataset.procedure == catalogue.MULTIBYPASS140.procedure:
        centres = ["BernBypass70", "StrasBypass70"]
        datasets += centres[::-1] if labels.names[0].startswith("S") else centres
    elif labels.dataset.procedure == catalogue.CHOLEC80.procedure and labels.task.name == "phase":
        datasets.append(catalogue.CHOLEC80.name)
    tasks = [task for task in ("tool", "instrument") if same_task(task, labels.task.name)]
    tasks = [labels.task.name, *tasks, *["phase"] * (labels.task.name == "action")]
    found = {column_key(key).removesuffix("s"): key for key in keys}
    wanted = (column_key(dataset + task) for dataset in (*datasets, "") for task in tasks)
    return next((found[key] for key in wanted if key in found), None)


def _by_name(content: Mapping[str, Any], labels: LabelSet, path: Path) -> list[Any]:
    """Pair by name where every class is named; otherwise by order, where no name is against it."""
    named = {column_key(name): entry for name, entry in content.items()}
    packaging, retraction = "gallbladderpackaging", "gallbladderretraction"
    if "retract" in str(named.get(packaging)) and "packag" in str(named.get(retraction)):
        logger.info("%s has Packaging and Retraction under each other's names: corrected.", path)
        exchanged = {packaging: retraction, retraction: packaging}
        named = {exchanged.get(key, key): entry for key, entry in named.items()}
    keys = list(map(column_key, labels.task.classes))
    if set(keys) <= set(named):
        return [named[key] for key in keys]
    if all(map(str.isdigit, named)):
        return _in_sequence({int(key): entry for key, entry in named.items()}, path)
    order = [key for key in named if key not in map(column_key, labels.ignored.values())]
    misplaced = any(key != own and key in keys for key, own in zip(order, keys, strict=False))
    if misplaced or (len(order) > 3 and order == sorted(order) and keys != sorted(keys)):
        unnamed = [name for name in labels.task.classes if column_key(name) not in named]
        raise SurgscribeError(
            f"{path} is not in class order and has no entry for {name_some(unnamed)}. "
            f"Use the names {name_some(labels.task.classes, 12)}."
        )
    return list(named.values())


def _triplet_clauses() -> dict[str, str]:
    vocabulary, clauses = load_vocabulary("cholect50"), {}
    for name in catalogue.CHOLECT50_TASKS["triplet"].classes:
        fact = Triplet(*name.split(","))
        idle = f"{vocabulary.instruments[fact.instrument][0]} is in view but touches nothing"
        is_active = fact.action in vocabulary.actions
        clauses[name] = vocabulary.word([fact]).lower() if is_active else idle
    return clauses


def _in_words(name: str) -> str:
    """`CalotTriangleDissection` and `s2_trocar_placement` as a person would write them."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"^s\d+_", "", name))
    return re.sub(r"[\s_,-]+", " ", spaced).strip().lower()
