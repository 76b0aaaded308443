"""Which of a folder's video files are one operation, and what each operation is called."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import natural_order
from surgscribe.video.frame_names import CLOCK_RATE, clock_times, without_date_and_time

_CASE_WORD = "case|op|operation|patient|pat|pt|p|procedure|proc|surgery|subject|exam|video|vid|id"
_CASE = re.compile(
    rf"(?<![a-z])({_CASE_WORD})([ _#-]?\d+[a-z]?|[ _-][a-z]|(?-i:(?<=[a-z])[A-Z]))(?![a-z\d])",
    re.IGNORECASE,
)
"""`case7`, `opA`, `patient_12`: one case, where `cholec80` or `site2` is many."""
_COUNTS_OTHERS = re.compile(
    r"(?<![a-z])(case|op|operation|patient|pat|surgery|subject|cam|camera|ch|channel|view|clip)$",
    re.IGNORECASE,
)
"""After such a word, a number does not count parts."""
_RECORD_NUMBER = re.compile(r"\d{6}|[1-9]\d{4}|\d{4}([_.-])\d\d\1\d\d")
_NUMBERED_NAME = re.compile(
    r"(?!.*(cholec|m2cai|endovis|rarp|site|cent(re|er)|hospital|surgeon|room|day|batch|set|fold))"
    r".*[a-z][ _-]?(\d{1,3}|19\d\d)",
    re.IGNORECASE,
)
"""`hernia3` or `Smith_1961`, but not the name of a collection."""
_GENERIC = re.compile(
    r"((video|vid|movie|mov|mvi|m2u|clip|capture|recording|record|rec|output|untitled|file|title"
    r"|img|im|endoscope|camera|cam|channel|ch|vts|stream|left|v)|[\d _.()-])*",
    re.IGNORECASE,
)
"""What a recorder calls a file, whoever the patient is."""
_RECORDERS_FOLDER = re.compile(
    r"video_ts|private|avchd|bdmv|stream|dcim|\d{3}(gopro|media|canon)|mp_root|dicom", re.IGNORECASE
)
_PLAIN_FOLDER = re.compile(
    r"(video|movie|recording|clip|download|document|export|input)s?|data|raw|media|footage|pacs"
    r"|desktop|te?mp|usb|train(ing)?|val(id|idation)?|test(ing)?|",
    re.IGNORECASE,
)
_PART = re.compile(
    r"(?P<name>.*?)[ _.(-]*((?<![a-z])|(?-i:(?=[A-Z][a-z])))(part|segment|chapter)[ _.-]?"
    r"(?P<number>\d{1,4})([ _-]?of[ _-]?\d+)?\)?",
    re.IGNORECASE,
)
_RECORDERS_PARTS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<a>G[HX])(?P<number>\d\d)(?P<b>\d{4})\.mp4",  # GoPro's chapter, then its film.
        r"(?P<a>G)(OPR|P(?P<number>\d\d))(?P<b>\d{4})\.mp4",
        r"(?P<a>VTS)(?P<b>_\d\d)_(?P<number>[1-9])\.vob",  # A DVD's title. Number 0 is its menu.
        r"(?P<a>)(?P<b>)(?P<number>\d{5})\.(mts|m2ts)",  # AVCHD
    )
]
_COUNTER = re.compile(r"(?P<name>.*?)[ _.(-]*(?<!\d)(?P<number>\d{1,5})\)?")
_PAUSE = (-5, 60)
"""Seconds from the end of a file to the start of the next, by the clock in their names."""


class Operation(NamedTuple):
    name: str
    paths: list[Path]


def operations_in(files: Sequence[Path], repeated: Container[str]) -> list[Operation]:
    """`files` are all of a folder's videos, in full. Other inputs have the `repeated` names too."""
    files = sorted(files, key=lambda path: natural_order(path.name))
    joined = [found for found in _by_number(files) if len(found.paths) > 1]
    taken = {path for found in joined for path in found.paths}
    joined += _by_clock([path for path in files if path not in taken])
    is_alone = len(joined) == 1
    return [Operation(_case_name(*found, is_alone, repeated), found.paths) for found in joined]


def missing_parts(paths: Sequence[Path]) -> list[str]:
    """A warning for each gap in the numbers of an operation's parts."""
    numbers = [found[2] for path in paths if (found := _part_number(path.absolute()))]
    return [
        f"A file seems to be missing after number {earlier}, so later times are too early."
        for earlier, later in pairwise(numbers)
        if later > earlier + 1
    ]


def _by_number(files: Sequence[Path]) -> Iterator[Operation]:
    series: dict[tuple[str, str, str], list[tuple[int, Path]]] = defaultdict(list)
    for path in files:
        if numbered := _part_number(path):
            rule, name, number = numbered
            series[rule, name, path.suffix.lower()].append((number, path))
    for (rule, name, _), members in series.items():
        members.sort()
        numbers = [number for number, _ in members]
        steps = {later - earlier for earlier, later in pairwise(numbers)}
        # Clips are often named by the frame at which they start, and those do not count 1, 2, 3.
        if 0 not in steps and (rule != "counter" or (numbers[0] <= 1 and 1 in steps)):
            paths = [path for _, path in members]
            yield Operation(paths[0].stem if rule == "recorder" else name, paths)


def _part_number(path: Path) -> tuple[str, str, int] | None:
    """The rule by which a file may be a part, the name that its parts share, and its number."""
    if match := _PART.fullmatch(path.stem):
        return "part", match["name"], int(match["number"])
    for pattern in _RECORDERS_PARTS:
        if match := pattern.fullmatch(path.name):
            return "recorder", match["a"] + match["b"], int(match["number"] or 0)
    if not (match := _COUNTER.fullmatch(path.stem)) or _COUNTS_OTHERS.search(match["name"]):
        return None
    name, digits = match["name"], match["number"]
    is_recorders = len(digits) > 2  # People count 1, 2 or 01, 02.
    if _GENERIC.fullmatch(name) and not _RECORD_NUMBER.search(name):
        folder = _case_folder(path)
        is_one_case = _CASE.match(folder) or (is_recorders and _RECORD_NUMBER.search(folder))
    else:
        is_one_case = is_recorders and (
            _RECORD_NUMBER.search(name) or _NUMBERED_NAME.fullmatch(name)
        )
    if is_one_case or _CASE.search(name):
        return "counter", name, int(digits)
    return None


def _by_clock(files: Sequence[Path]) -> list[Operation]:
    """Files that are named by when they began are joined where one ends as the next begins."""
    found: list[Operation] = []
    latest: dict[str, tuple[Operation, float]] = {}
    for path in files:
        # The last number of a DICOM file's UID is no suffix.
        name = path.name if re.fullmatch(r"[\d.]{12,}", path.name) else path.stem
        operation, shape = Operation(name, [path]), without_date_and_time(path.name)
        began = next((s.ticks / CLOCK_RATE for s in clock_times([path.stem]) if s.day), None)
        if began and shape in latest:
            before, then = latest[shape]
            if _lasts(before.paths[-1], began - then):
                operation = before
                operation.paths.append(path)
        if len(operation.paths) == 1:
            found.append(operation)
        if began:
            latest[shape] = operation, began
    return found


def _lasts(path: Path, seconds: float) -> bool:
    from surgscribe.video.containers import declared_duration, open_stream

    try:
        with open_stream(path) as opened:
            return _PAUSE[0] <= seconds - declared_duration(*opened) <= _PAUSE[1]
    except SurgscribeError:  # Reading it will say what is wrong.
        return False


def _case_name(name: str, paths: Sequence[Path], is_alone: bool, repeated: Container[str]) -> str:
    """A folder may name the patient, so it is used only where the file's name says nothing."""
    first, folder = paths[0], _case_folder(paths[0])
    is_case = bool(_CASE.match(folder))
    has_twin = is_alone and (first.name in repeated or (is_case and _has_twin(first)))
    is_generic = _GENERIC.fullmatch(name) and not _RECORD_NUMBER.search(name.lstrip("0"))
    if not folder or not (is_generic or (is_case and has_twin and not _CASE.search(name))):
        return name or first.stem
    # `video01` is one of a data set's videos, and `video_001` the first that a recorder wrote.
    is_first = re.search(r"(?<!\d)00+[01](?!\d)", name)
    if is_alone and (is_case or has_twin or is_first or len(paths) > 1):
        return folder
    return f"{folder}_{name or first.stem}" if is_case else name or first.stem


def _has_twin(path: Path) -> bool:
    """Whether a folder beside its own has a file of the same name."""
    with suppress(OSError):
        others = (other for other in path.parent.parent.iterdir() if other != path.parent)
        return any((other / path.name).exists() for other in others)
    return False


def _case_folder(path: Path) -> str:
    """The name of the folder that a person made for this file, if there is one."""
    names = [folder.name for folder in path.parents]
    own, *above = [name for name in names if not _RECORDERS_FOLDER.fullmatch(name)]
    if not _PLAIN_FOLDER.fullmatch(own):
        return own
    return above[0] if above and _CASE.match(above[0]) else ""
