"""The rows of a table of intervals, without its totals and remarks."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import plain, squeezed
from surgscribe.core.numerals import THOUSANDS, number_in
from surgscribe.core.spreadsheet import TOTAL, Row, Sheet
from surgscribe.core.streams import grouped
from surgscribe.datasets.image_names import SPLIT_NAMES
from surgscribe.datasets.labels.frame_table import video_in_name
from surgscribe.datasets.labels.interval_sheets import Layout, task_named
from surgscribe.datasets.labels.label_set import MAX_SECONDS, MULTI_LABEL_TASKS
from surgscribe.datasets.labels.typed_times import (
    Column,
    FrameNumber,
    Time,
    read_time,
    states_its_unit,
)

_REMARK = re.compile(r"#|(notes?|remarks?|comments?|n\.?b\.?)\b", re.IGNORECASE)
_OF_WHAT = re.compile(r"^.* (?=total\W*$)| (time|duration|length)\W*$", re.IGNORECASE)
"""The rest of `case 1 total` and `Total time`."""
_THE_END = re.compile(r"end( of( the)? \w+)?|stop|finish(ed)?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Interval:
    layout: Layout
    row: int
    video: str
    """As typed."""
    start: Time
    end: Time | None
    """None where it lasts until the next starts."""
    classes: list[str]
    split: str
    rate: float | None
    """Its video's frames a second, where the table says."""
    states_unit: bool
    spans_files: bool = False
    """Whether its times count from the first of several files, whichever of them it names."""

    def error(self, message: str) -> SurgscribeError:
        return self.layout.sheet.error(self.row, message)


def read_intervals(layout: Layout, task: str) -> list[Interval]:
    layout = layout._replace(sheet=layout.sheet.keeping(lambda row: _is_interval(row, layout)))
    sheet = layout.sheet
    typed = [sheet.texts(column.at) for column in (layout.start, layout.end) if column]
    clear = (text for texts in typed for text in texts if not THOUSANDS.fullmatch(text))
    mark = "," if any("," in text for text in clear) else "."
    split, rate = sheet.find("split"), sheet.find("fps", "frame rate", "fps (frame/s)")
    own_video = sheet.tab or video_in_name(sheet.path)
    intervals = []
    for row, cells in enumerate(sheet.rows):
        if not (video := own_video if layout.video is None else cells[layout.video]):
            raise sheet.error(row, "the video's name is empty. Fill it in on every row.")
        start = _time(sheet, row, layout.start, mark)
        end = layout.end and _time(sheet, row, layout.end, mark)
        if layout.end and layout.end.edge == "duration":
            end = _later(start, end, sheet, row)
        side = "" if split is None else squeezed(cells[split]).removesuffix("set")
        fps = math.nan if rate is None else number_in(cells[rate])
        classes = _classes(layout, row, task)
        if not layout.end and layout.event_type is None and _THE_END.fullmatch("".join(classes)):
            classes = []
        intervals.append(
            Interval(
                *(layout, row, video, start, end, classes, SPLIT_NAMES.get(side, side)),
                rate=fps if 0 < fps <= 1000 else None,
                states_unit=states_its_unit(typed[-1][row]),
            )
        )
    if layout.event_type is not None:
        intervals = list(_from_boris(intervals, layout))
    return _counted_from_zero(intervals) if layout.start.unit == "frame" else intervals


def _is_interval(row: Row, layout: Layout) -> bool:
    if layout.event_type is not None and row[layout.event_type].upper() == "POINT":
        return False
    video = "" if layout.video is None else row[layout.video]
    labels = [row[at] for at in layout.labels.values() if row[at] and not TOTAL.fullmatch(row[at])]
    says_total = any(TOTAL.fullmatch(_OF_WHAT.sub("", cell)) for cell in row)
    if row == layout.sheet.header or TOTAL.fullmatch(video) or (says_total and not labels):
        return False
    times = (row[column.at] for column in (layout.start, layout.end) if column)
    if any(re.match(r"[-.,]?\d", text) and len(text) < 25 for text in times):
        return True
    # A row with a video and a class lacks its times by mistake.
    is_remark = _REMARK.match(next(filter(None, row))) or (layout.video is not None and not video)
    return bool(labels) and not is_remark


def _time(sheet: Sheet, row: int, column: Column, decimal_mark: str) -> Time:
    text = sheet.rows[row][column.at]
    if (time := read_time(text, column.unit, decimal_mark)) is None:
        if column.unit == "frame":
            raise sheet.error(row, f"{text!r} is not a frame number. Write digits only.")
        raise sheet.error(row, f"{text!r} is not a clear time. Write 1250.5 or 0:20:50.5.")
    if isinstance(time, float) and time > MAX_SECONDS:
        raise sheet.error(
            row,
            f"{text} is past {MAX_SECONDS // 3600} hours. Give times in seconds, or name their "
            "unit in the heading, as in 'start (ms)' or 'start frame'.",
        )
    return time


def _later(start: Time, duration: Time | None, sheet: Sheet, row: int) -> Time:
    if isinstance(start, float) and isinstance(duration, float):
        return round(start + duration, 6)
    if isinstance(start, FrameNumber) and isinstance(duration, FrameNumber):
        return FrameNumber(start.number + duration.number)
    raise sheet.error(row, "this duration cannot be added to its start. Add a column 'end'.")


def _classes(layout: Layout, row: int, task: str) -> list[str]:
    cells = layout.sheet.rows[row]
    if task not in layout.labels:
        return _triplets([_listed(cells[at], "tool") for at in layout.triplet_columns], layout, row)
    if layout.category is not None and task_named(cells[layout.category]) != task:
        return []
    return _listed(cells[layout.labels[task]], task)


def _listed(cell: str, task: str) -> list[str]:
    if plain(cell) in ("", "n/a"):  # Of a dash, nothing is left.
        return []
    if task not in MULTI_LABEL_TASKS:
        return [cell]
    if plain(cell) == "none":
        return []
    # The plus of `CVS+` joins nothing.
    names = re.split(rf"[;|\n{',' * (task != 'triplet')}]|\+(?=\s*[^\s+;|,)])", cell)
    return [",".join(map(str.strip, name.split(","))) for name in names if name.strip()]


def _triplets(parts: list[list[str]], layout: Layout, row: int) -> list[str]:
    """From a row's instruments, verbs and targets."""
    tools, *rest = parts
    filled = [tools, *(part or ["none"] for part in rest)]
    if sum(len(part) > 1 for part in filled) < 2 and len(tools) < 2:
        return list(map(",".join, product(*filled)))
    if len(set(map(len, filled))) > 1:
        raise layout.sheet.error(
            row, "it is unclear which instrument does what. Give each triplet a row of its own."
        )
    return list(map(",".join, zip(*filled, strict=True)))


def _counted_from_zero(intervals: list[Interval]) -> list[Interval]:
    """Frames may count from 1, and an end may name the last frame: 1-500, then 501-1000."""
    starts = {(i.video, i.start.number) for i in intervals if isinstance(i.start, FrameNumber)}
    ends = [(i.video, i.end.number) for i in intervals if isinstance(i.end, FrameNumber)]
    follows = Counter(gap for video, end in ends for gap in (0, 1) if (video, end + gap) in starts)
    first = int(all(min(own) == 1 for own in grouped(starts).values()))
    holds_end = follows[1] > follows[0]

    def moved(time: Time, by: int) -> Time:
        return FrameNumber(time.number + by) if isinstance(time, FrameNumber) else time

    return [
        replace(i, start=moved(i.start, -first), end=i.end and moved(i.end, holds_end - first))
        for i in intervals
    ]


def _from_boris(events: list[Interval], layout: Layout) -> Iterator[Interval]:
    """BORIS times an observation across all its files, and adds the observation's offset."""
    sheet = layout.sheet
    above = {squeezed(row[0]): row[1] for row in sheet.title if len(row) > 1}

    def column(*names: str) -> list[str]:
        at = sheet.find(*names)
        return [above.get(squeezed(names[0]), "")] * len(events) if at is None else sheet.texts(at)

    observations, offsets = column("observation id"), column("time offset (s)")
    keys = list(zip(observations, column("subject"), column("behavior"), strict=True))
    files: dict[str, set[str]] = defaultdict(set)
    for observation, event, source in zip(observations, events, column("source"), strict=True):
        listed = re.sub(r"^player #\d:", "", source.partition("|")[0]) if ";" in source else ""
        files[observation or event.video].update((listed or event.video).split(";"))
    begun: dict[tuple[str, str, str], Interval] = {}
    for event, key, kind in zip(events, keys, column("behavior type", "status"), strict=True):
        event = replace(
            event,
            video=event.video.partition(";")[0],
            states_unit=True,
            spans_files=len(files[key[0] or event.video]) > 1,
        )
        if kind.upper() == "START" and begun.setdefault(key, event) is not event:
            raise begun[key].error(f"{key[2]!r} starts twice. Add its STOP.")
        if kind.upper() == "STOP":
            if key not in begun:
                raise event.error(f"{key[2]!r} stops without having started. Add its START.")
            event = replace(begun.pop(key), end=event.start)
        if isinstance(event.start, float) and isinstance(event.end, float):
            offset = number_in(offsets[event.row] or "0")
            if math.isfinite(offset):
                event = replace(event, start=event.start - offset, end=event.end - offset)
        if kind.upper() != "START":
            yield event
    for key, event in begun.items():
        raise event.error(f"{key[2]!r} starts and never stops. Add its STOP.")
