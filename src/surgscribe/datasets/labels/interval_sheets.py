"""Find the sheets that list intervals, and what each of their columns is."""

import difflib
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import squeezed
from surgscribe.core.spreadsheet import WORKBOOK_SUFFIXES, Sheet, read_sheets
from surgscribe.datasets.files import entries, files_below
from surgscribe.datasets.labels.frame_table import VIDEO_COLUMNS
from surgscribe.datasets.labels.label_set import MULTI_LABEL_TASKS, SINGLE_LABEL_TASKS
from surgscribe.datasets.labels.typed_times import HEADING, Column, read_time, time_columns

TASKS = (*SINGLE_LABEL_TASKS, *MULTI_LABEL_TASKS)
_VIDEO = (
    *VIDEO_COLUMNS,
    *("file", "file name", "video file", "video path", "file path"),
    *("media file name", "media file path", "media file"),
    *("case", "case id", "operation", "observation id"),
)
_LABEL = ("label", "class", "behavior", "behaviour")
_NAMES = re.compile(
    "|".join([HEADING, *map(squeezed, (*_VIDEO, *_LABEL)), *(f"{t}(?:s|name)?" for t in TASKS)])
)
_ANNOUNCED = re.compile(
    rb"(?is)start|begin|from|onset|first|\bin\b|behavio|end|\A(?!.*frame).*time"
)
"""Tables of per-frame labels are long, and need not be parsed to be passed over."""
_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)
_MOST_EXPLAINED = 20


class Layout(NamedTuple):
    sheet: Sheet
    video: int | None
    """None where the sheet or the file is named after its video."""
    start: Column
    end: Column | None
    """A column of ends or of durations. Without it, a row lasts until the next."""
    labels: dict[str, int]
    """The column of each task."""
    event_type: int | None
    """BORIS's column that says STATE, POINT, START or STOP."""
    category: int | None
    """BORIS's column of categories, if they are named after tasks."""

    @property
    def triplet_columns(self) -> list[int]:
        """Those of instrument, verb and target, where a row spreads its triplet over them."""
        at = self.labels
        tool = at.get("instrument", at.get("tool"))
        verb = at.get("verb", at.get("action") if "target" in at else None)
        if "triplet" in at or tool is None or verb is None or self.category is not None:
            return []
        return [tool, verb, *([at["target"]] if "target" in at else [])]

    @property
    def tasks(self) -> list[str]:
        return [*self.labels, *["triplet"] * bool(self.triplet_columns)]


def find_layouts(root: Path, thorough: bool = False) -> tuple[list[Layout], list[SurgscribeError]]:
    """The tables of intervals in a file or folder, and what is amiss with each that nearly is one.

    `thorough` also reads the files whose first lines promise no times.
    """
    suffixes = "|".join(map(re.escape, _SUFFIXES))
    paths = [root] if root.is_file() else entries(root, f".*({suffixes})")
    texts = {path.stem for path in paths if path.suffix.lower() not in WORKBOOK_SUFFIXES}
    layouts: list[Layout] = []
    faults = []
    for path in paths[:_MOST_EXPLAINED] if thorough else paths:
        is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
        head = b"" if is_workbook else _head(path)
        # A workbook beside a CSV file of its name is what that file was saved from.
        if path.stem in texts if is_workbook else not (thorough or _ANNOUNCED.search(head)):
            continue
        try:
            sheets = read_sheets(path, _NAMES)
        except SurgscribeError as error:
            if re.search(rb"(?i)video.*start", head):
                raise
            if is_workbook or (path.stem.lower() == "labels" and path != root):
                faults.append(error)
            continue
        for sheet in sheets:
            try:
                layouts += filter(None, [_layout(sheet)])
            except SurgscribeError as error:
                faults.append(error)
    return layouts, faults


def refuse_unread_tables(root: Path) -> None:
    """Where no labels were found, say why a table in or below `root` gave none."""
    if faults := find_layouts(root, thorough=True)[1]:
        raise faults[0]
    files = files_below(root, 2) if root.is_dir() else [root]
    tables = [file for file in files if file.suffix.lower() in (*_SUFFIXES, ".txt")]
    for file in tables[:_MOST_EXPLAINED]:
        if find_layouts(file)[0]:
            raise SurgscribeError(
                f"{file} lists intervals, but a folder's tables are read only at its top, and only "
                f"as CSV, TSV or workbooks. Save it as one in {root}, with a column 'video'."
            )
    for file in tables:
        if root in (file, file.parent) and file.suffix.lower() in _SUFFIXES:
            for sheet in read_sheets(file, _NAMES):
                if sheet.rows:
                    raise sheet.lacks("start", " Give each interval a row: video,start,end,phase.")


def task_named(name: str) -> str | None:
    key = squeezed(name).removesuffix("s")
    return key if key in TASKS else None


def _head(path: Path) -> bytes:
    """In whatever encoding, so that the user learns why it cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(4096).replace(b"\0", b"")
    return b""


def _layout(sheet: Sheet) -> Layout | None:
    """None for a table of something else."""
    video, times = sheet.find(*_VIDEO), time_columns(sheet.header)
    found = {
        task: sheet.find(task, f"{task}s", f"{task} name", f"surgical {task}") for task in TASKS
    }
    labels = {task: at for task, at in found.items() if at is not None}
    # Cataract-1K keeps its phases under `comment`.
    others = ["comment"] * (None not in (sheet.find("case id"), sheet.find("end frame")))
    others += ["name"] * (video is None)  # LosslessCut's, in a table for each video.
    if (label := sheet.find(*_LABEL, *others * (not labels))) is not None:
        labels.setdefault("phase", label)
    labels = {task: at for task, at in labels.items() if any(sheet.texts(at))} or labels
    event_type = category = None
    if (behavior := sheet.find("behavior")) is not None:
        event_type = sheet.find("behavior type", "status")
        if (at := sheet.find("behavioral category")) is not None:
            named = set(map(task_named, sheet.texts(at)))
            if by_category := {task: behavior for task in TASKS if task in named}:
                labels, category = by_category, at
    end = next((c for edge in ("end", "duration") for c in times if c.edge == edge), None)
    starts = [column for column in times if column.edge == "start"]
    if not starts and not (end and end.edge == "end") and event_type is None:
        in_frames = any(column.unit == "frame" for column in times)
        if in_frames or sheet.find("id", "path", "image") is not None or video is None:
            return None  # A row for each frame.
    starts = starts or [column for column in times if column.edge == "time"]
    if (video is not None) + bool(starts) + bool(end) + bool(labels) < 2:
        return None
    if not starts:
        raise sheet.lacks("start")
    if not labels:
        raise sheet.lacks("phase", f" Or call it {', '.join(TASKS[1:])}.")
    alike = (c for c in starts if end and (c.unit == "frame") == (end.unit == "frame"))
    start = next(alike, starts[0])
    if end is None:
        _refuse_misnamed_end(sheet, start, {video, *labels.values(), *(c.at for c in times)})
    else:
        end = end._replace(unit=end.unit or start.unit)
        start = start._replace(unit=start.unit or end.unit * (end.edge == "end"))
    return Layout(sheet, video, start, end, labels, event_type, category)


def _refuse_misnamed_end(sheet: Sheet, start: Column, known: set[int | None]) -> None:
    """Else the table would pass for one of start times alone."""
    if sheet.find("behavior") is not None:
        return
    for at in set(range(sheet.width)) - known:
        pairs = [(read_time(row[start.at]), read_time(row[at])) for row in sheet.rows]
        timed = [pair for pair in pairs if pair[0] is not None]
        is_later = [type(a) is type(b) and b > a for a, b in timed]  # type: ignore[operator]
        varies = len({later for _, later in timed}) > 1
        is_alike = difflib.get_close_matches(
            squeezed(sheet.header[at]), ["end", "stop"], cutoff=0.7
        )
        if is_alike or (varies and all(is_later)):
            raise sheet.lacks("end")
