import csv
import io

from surgscribe.core.timeline import Segment
from surgscribe.review.sheets import segments_csv, totals_csv
from tests.review import timelines


def rows(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_a_row_for_each_segment():
    first, blank, *rest = rows(segments_csv(timelines.short()))
    assert first == {
        "recording": "case_7",
        "start": "0.0",
        "end": "2.0",
        "status": "described",
        "phase": "calot_triangle_dissection",
        "caption": timelines.VOCABULARY.word([timelines.RETRACT, timelines.DISSECT]),
        "confidence": "0.8",
        "key_frame": "1.0",
        "instruments": "grasper | hook",
        "triplets": "grasper > retract > gallbladder | hook > dissect > cystic_duct",
    }
    assert [value for value in blank.values() if value] == ["case_7", "2.0", "4.0", "blank"]
    assert len(rest) == 4


def totals(timeline):
    return {(r["kind"], r["name"]): (r["seconds"], r["share"]) for r in rows(totals_csv(timeline))}


def test_totals_have_their_share_of_the_described_time():
    found = totals(timelines.short())
    assert found["time", "described"] == ("9.0", "1.0")
    assert found["time", "not_described"] == ("2.0", "")
    assert found["time", "idle"] == ("1.0", "0.1111")
    assert found["phase", "clipping_and_cutting"] == ("5.0", "0.5556")
    assert found["instrument", "grasper"] == found["target", "gallbladder"] == ("6.0", "0.6667")
    assert found["action", "dissect"] == ("4.0", "0.4444")


def test_totals_that_are_not_known_are_left_out():
    assert ("time", "idle") not in totals(timelines.phases_only())
    blank = timelines.timeline([Segment(start=0, end=5, status="blank")])
    assert {share for _, share in totals(blank).values()} == {""}


def test_no_cell_is_a_formula():
    timeline = timelines.hostile().model_copy(update={"name": "@SUM(A1)"})
    segments = rows(segments_csv(timeline))
    cells = [cell for row in segments + rows(totals_csv(timeline)) for cell in row.values()]
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
    assert tuple(row["caption"].removeprefix("'") for row in segments) == timelines.HOSTILE
