"""Read prompts in the forms in which people and papers keep them."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.names import squeezed
from surgscribe.core.reading import read_json, read_lines
from surgscribe.core.spreadsheet import read_sheet
from surgscribe.datasets.files import expecting
from surgscribe.datasets.labels import LabelSet, catalogue
from surgscribe.datasets.labels.coco import categories
from surgscribe.datasets.labels.registry import same_task
from surgscribe.recognition.prompts import Prompts

logger = logging.getLogger(__name__)

_NUMBERED = re.compile(r"(\d{1,6})(?:\s*:|[.)]\s|\t)\s*(.+)")
_PROMPT_COLUMNS = ("prompt", "text", "sentence", "description")


def read_prompts(path: Path | str, labels: LabelSet, own: bool = False) -> Prompts:
    """Read a text file with a class on each line, a table, JSON, or SurgLaVi's annotations."""
    path = Path(path)
    if path.suffix.lower() == ".json":
        with expecting(path, "a list of prompts, prompts by class, or SurgLaVi's annotations"):
            listed = _from_json(read_json(path), labels, path)
    else:
        lines = [line.strip() for line in read_lines(path) if line.strip()]
        listed = (
            _from_table(path, labels) or _named_lines(lines, labels) or _from_lines(lines, path)
        )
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


def _from_table(path: Path, labels: LabelSet) -> list[Any] | None:
    """A spreadsheet in which one column names every class, with their prompts beside it."""
    if path.suffix.lower() not in (".csv", ".tsv"):
        return None
    try:
        sheet = read_sheet(path, ("class", "name", "label", labels.task.name, *_PROMPT_COLUMNS))
    except SurgscribeError:
        return None  # Sentences with commas in them, one a line.
    keys = [re.sub(r"(s|\d+)$", "", squeezed(name)) for name in sheet.header]
    headed = [at for at, key in enumerate(keys) if key in _PROMPT_COLUMNS]
    for column in range(sheet.width if sheet.width > 1 else 0):
        if rows := _rows_of_classes(sheet.texts(column), labels):
            beside = [at for at in headed or range(sheet.width) if at != column]
            cells = ([sheet.rows[row][at] for row in own for at in beside] for own in rows)
            return [list(filter(None, texts)) for texts in cells]
    return None


def _named_lines(lines: list[str], labels: LabelSet) -> list[Any] | None:
    """Lines such as `Preparation: the ports go in` belong to the class that they name."""
    rows = _rows_of_classes([re.split("[:\t]", line)[0] for line in lines], labels)
    return rows and [[lines[row] for row in own] for own in rows]


def _rows_of_classes(names: list[str], labels: LabelSet) -> list[list[int]] | None:
    rows: dict[str, list[int]] = {squeezed(name): [] for name in labels.task.classes}
    for row, name in enumerate(names):
        rows.get(squeezed(name), []).append(row)
    # Numbers may count the classes, whatever those are called.
    is_complete = all(rows.values()) and not any(map(str.isdigit, rows))
    return list(rows.values()) if is_complete else None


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
    found = {squeezed(key).removesuffix("s"): key for key in keys}
    wanted = (squeezed(dataset + task) for dataset in (*datasets, "") for task in tasks)
    return next((found[key] for key in wanted if key in found), None)


def _by_name(content: Mapping[str, Any], labels: LabelSet, path: Path) -> list[Any]:
    """Pair by name where every class is named; otherwise by order, where no name is against it."""
    named = {squeezed(name): entry for name, entry in content.items()}
    packaging, retraction = "gallbladderpackaging", "gallbladderretraction"
    if "retract" in str(named.get(packaging)) and "packag" in str(named.get(retraction)):
        logger.info("%s has Packaging and Retraction under each other's names: corrected.", path)
        exchanged = {packaging: retraction, retraction: packaging}
        named = {exchanged.get(key, key): entry for key, entry in named.items()}
    keys = list(map(squeezed, labels.task.classes))
    if set(keys) <= set(named):
        return [named[key] for key in keys]
    if all(map(str.isdigit, named)):
        return _in_sequence({int(key): entry for key, entry in named.items()}, path)
    order = [key for key in named if key not in map(squeezed, labels.ignored.values())]
    misplaced = any(key != own and key in keys for key, own in zip(order, keys, strict=False))
    if misplaced or (len(order) > 3 and order == sorted(order) and keys != sorted(keys)):
        unnamed = [name for name in labels.task.classes if squeezed(name) not in named]
        raise SurgscribeError(
            f"{path} is not in class order and has no entry for {name_some(unnamed)}. "
            f"Use the names {name_some(labels.task.classes, 12)}."
        )
    return list(named.values())
