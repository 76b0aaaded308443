"""A timeline as CSV, for spreadsheets and data frames."""

from surgscribe.core.table import Cell, Table
from surgscribe.core.timeline import Timeline


def segments_csv(timeline: Timeline) -> str:
    return timeline.table().to_csv()


def totals_csv(timeline: Timeline) -> str:
    """A row for each total, with its share of the time that was described."""
    totals = timeline.totals()
    idle = {} if totals.idle is None else {"idle": totals.idle}
    kinds = {
        "time": {"described": totals.described, "not_described": totals.not_described, **idle},
        "phase": totals.phases,
        "instrument": totals.instruments,
        "action": totals.actions,
        "target": totals.targets,
    }

    def share(kind: str, name: str, seconds: float) -> float | None:
        is_part = totals.described and (kind, name) != ("time", "not_described")
        return round(seconds / totals.described, 4) if is_part else None

    rows: list[list[Cell]] = [
        [timeline.name, kind, name, seconds, share(kind, name, seconds)]
        for kind, times in kinds.items()
        for name, seconds in times.items()
    ]
    return Table("Totals", ("recording", "kind", "name", "seconds", "share"), rows).to_csv()
