"""Read prompts in the forms in which people and papers keep them."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from surgscribe.core.errors import SurgscribeError, name_some, suggest
from surgscribe.core.names import class_key, squeezed
from surgscribe.core.reading import read_json, read_lines
from surgscribe.core.spreadsheet import WORKBOOK_SUFFIXES, read_sheet
from surgscribe.datasets.files import expecting
from surgscribe.datasets.labels import LabelSet, catalogue
from surgscribe.datasets.labels.coco import categories
from surgscribe.datasets.labels.registry import same_task
from surgscribe.recognition.prompts import Prompts, in_words

logger = logging.getLogger(__name__)

_NUMBERED = re.compile(r"(\d{1,6})(?:\s*:|[.)]\s|\t)\s*(.+)")
_PROMPT_COLUMNS = ("prompt", "text", "sentence", "description")
_AFTER_NAME = re.compile(r"[:\t=,;|\u2013\u2014]| - ")
_TITLE = re.compile(r"([^:\t]{1,120})[:\t]\s*\S")
_FILLERS = ("and", "or", "of", "the", "&")


class _Named(NamedTuple):
    place: str
    name: str
    texts: list[Any]


def read_prompts(path: Path | str, labels: LabelSet, own: bool = False) -> Prompts:
    """Read a text file with a class on each line, a table, JSON, or SurgLaVi's annotations."""
    path = Path(path)
    if path.suffix.lower() == ".json":
        with expecting(path, "a list of prompts, prompts by class, or SurgLaVi's annotations"):
            listed = _from_json(read_json(path), labels, path)
    else:
        listed = _from_table(path, labels) or _from_text(path, labels)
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
    """A spreadsheet in which one column names the classes, with their prompts beside it."""
    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    if not is_workbook and path.suffix.lower() not in (".csv", ".tsv"):
        return None
    headings = ("class", "name", "label", labels.task.name)
    try:
        sheet = read_sheet(path, (*headings, *_PROMPT_COLUMNS))
    except SurgscribeError:
        if is_workbook:
            raise
        return None  # Sentences with commas in them, one a line.
    keys = [re.sub(r"(s|\d+)$", "", squeezed(name)) for name in sheet.header]
    headed = [at for at, key in enumerate(keys) if key in _PROMPT_COLUMNS]
    find = _class_finder(labels)
    counts = [len({find(row[at]) for row in sheet.rows} - {None}) for at in range(sheet.width)]
    column = counts.index(max(counts)) if any(counts) else sheet.find(*headings)
    if column is None or sheet.width < 2:
        in_order = is_workbook or (headed and sheet.width < 2)
        return [row[(headed or [0])[0]] for row in sheet.rows] if in_order else None
    beside = [at for at in headed or range(sheet.width) if at != column]
    named = [
        _Named(sheet.place(row), cells[column], [cells[at] for at in beside if cells[at]])
        for row, cells in enumerate(sheet.rows)
    ]
    return _by_name(named, labels, path)


def _named_lines(lines: Mapping[int, str], labels: LabelSet, path: Path) -> list[Any] | None:
    """Lines such as `Preparation: the ports go in` belong to the class that they name."""
    find, named, titled = _class_finder(labels), [], []
    for number, line in lines.items():
        is_known = find(re.split("[:\t]", line)[0]) is not None
        text = found[2] if not is_known and (found := _NUMBERED.fullmatch(line)) else line
        heads = [text[: mark.start()] for mark in islice(_AFTER_NAME.finditer(text), 8)]
        name = next((head for head in reversed(heads) if find(head) is not None), None)
        if title := _TITLE.match(text):
            titled.append(title[1])
        named.append(
            _Named(f"{path}, line {number}", name or (title[1] if title else text), [text])
        )
    known = sum(find(entry.name) is not None and entry.name != entry.texts[0] for entry in named)
    all_titled = len(titled) == len(named) and len(set(titled)) > len(labels.task.classes) / 2
    if all_titled or 2 * known > len(named) or any(find(title) is not None for title in titled):
        return _by_name(named, labels, path)
    return None


def _class_finder(labels: LabelSet) -> Callable[[str], str | None]:
    """The class that a name means. `Clipping and cutting` is `ClippingCutting`."""

    def words(name: str) -> str:
        spaced = in_words(re.sub("['\N{RIGHT SINGLE QUOTATION MARK}]", "", name).replace("/", " "))
        return " ".join(sorted(set(map(class_key, spaced.split())) - {*_FILLERS, labels.task.name}))

    classes = [*labels.task.classes, *labels.ignored.values()]
    exact = {class_key(name): name for name in classes}
    loose: dict[str, set[str]] = {}
    for name in classes:
        for spelling in (name, labels.long_names.get(name) or name):
            loose.setdefault(words(spelling), set()).add(name)
    unique = {key: min(names) for key, names in loose.items() if key and len(names) == 1}
    return lambda name: exact.get(class_key(name)) or unique.get(words(name))


def _by_name(named: Sequence[_Named], labels: LabelSet, path: Path) -> list[Any]:
    """Each class's prompts. Only numbers and single letters count the classes in their order."""
    find = _class_finder(labels)
    texts: dict[str | None, list[Any]] = {}
    for entry in named:
        texts.setdefault(find(entry.name), []).extend(entry.texts)
    unknown = [entry for entry in named if find(entry.name) is None]
    if not (lacking := [name for name in labels.task.classes if name not in texts]):
        if unknown:
            left_out = name_some(repr(entry.name[:40]) for entry in unknown)
            logger.warning("%s: left out %s, which the labels do not have.", path, left_out)
        return [texts[name] for name in labels.task.classes]
    counters = [re.fullmatch(r"(?:p|phase|step|class)?(\d{1,6})", class_key(e.name)) for e in named]
    if named and all(counters):
        by_number: dict[int, list[Any]] = {}
        for counter, entry in zip(filter(None, counters), named, strict=True):
            by_number.setdefault(int(counter[1]), []).extend(entry.texts)
        return _in_sequence(by_number, path)
    if len(unknown) == len(named) and all(re.fullmatch("[a-zA-Z]", e.name) for e in named):
        return [entry.texts for entry in named]
    if unknown:
        place, name, _ = max(unknown, key=lambda e: bool(get_close_matches(e.name, lacking)))
        raise SurgscribeError(
            f"{place}: {name!r:.60} is not a {labels.task.name}, and prompts that are named are "
            f"paired by name. {suggest(name, lacking)}"
        )
    raise SurgscribeError(
        f"{path} has no prompt for {name_some(lacking)}. Add one or, to go without, pass "
        f"--ignore-class {lacking[0]}."
    )


def _from_text(path: Path, labels: LabelSet) -> list[Any]:
    """Lines are in class order, unless they start with their class's name or number."""
    filled = {at: line.strip() for at, line in enumerate(read_lines(path), 1) if line.strip()}
    lines = list(filled.values())
    numbered = [found for line in lines if (found := _NUMBERED.fullmatch(line))]
    is_numbered = len(numbered) == len(lines)
    if not (is_numbered and all(map(str.isdigit, labels.task.classes))) and (
        named := _named_lines(filled, labels, path)
    ):
        return named
    if not is_numbered or not lines:
        return list(lines)
    return _by_name([_Named(str(path), found[1], [found[2]]) for found in numbered], labels, path)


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
    return _from_object(content, labels, path)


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


def _from_object(content: Mapping[str, Any], labels: LabelSet, path: Path) -> list[Any]:
    keys = {squeezed(name): name for name in content}
    packaging, retraction = (
        keys.get(f"gallbladder{end}", "") for end in ("packaging", "retraction")
    )
    if "retract" in str(content.get(packaging)) and "packag" in str(content.get(retraction)):
        logger.info("%s has Packaging and Retraction under each other's names: corrected.", path)
        content = {**content, packaging: content[retraction], retraction: content[packaging]}
    named = [
        _Named(str(path), name, entry if isinstance(entry, list) else [entry])
        for name, entry in content.items()
    ]
    return _by_name(named, labels, path)
