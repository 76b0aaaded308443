"""Tables of intervals as annotators and their tools hand them over."""

import datetime as dt
import shutil
import tracemalloc
from fractions import Fraction

import numpy as np
import openpyxl
import pytest
from odf import opendocument, table, text

from surgscribe.core.errors import SurgscribeError
from surgscribe.datasets.labels import find_footage, read_labels, summarise_labels
from surgscribe.datasets.labels.typed_times import read_time
from surgscribe.datasets.scenes import read_scenes
from surgscribe.recognition.partitions import left_out_in_turn
from surgscribe.studies.inspection import inspect
from surgscribe.studies.score_labels import score_labels
from tests.datasets.labels.miniatures import write, write_images, write_video

CLEAN = ["Open"] * 4 + ["Close"] * 4
"""Each of the eight seconds of case1 and case2, which have 5 frames a second."""


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    write_video(folder / "short.mp4", [0] * 40, 5)
    write_video(folder / "long.mp4", [0] * 600, 1)
    return folder


@pytest.fixture
def place(clips, tmp_path):
    def copy(*names, source="short.mp4"):
        for name in names:
            shutil.copy(clips / source, write(tmp_path / name, ""))
        return tmp_path

    return copy


@pytest.fixture
def root(place):
    return place("case1.mp4", "case2.mp4")


def typed(root, header, rows, footer="", name="phases.csv"):
    """`@` in the rows stands for each case's number."""
    body = "".join(f"{rows}\n".replace("@", case) for case in "12")
    return write(root / name, f"{header}\n{body}{footer}")


def seconds(labels):
    assert all(video.frames.tolist() == list(range(len(video))) for video in labels.videos)
    return [[labels.task.classes[at] for at in video.labels] for video in labels.videos]


TABLES = {
    "frames": ("video,start_frame,end_frame,phase", "case@,0,20,Open\ncase@,20,40,Close"),
    "last frames": ("video,first frame,last frame,phase", "case@,0,15,Open\ncase@,16,39,Close"),
    "frames from 1": ("video,FrameStart,FrameEnd,phase", "case@,1,20,Open\ncase@,21,40,Close"),
    "cataract": (
        "caseId,comment,frame,endFrame,sec,endSec",
        "@,Open,0,19,0,3.8\n@,Close,20,39,4,7.8",
    ),
    "starts": ("video,start,phase", "case@,0:00:04,Close\ncase@,0:00:00,Open"),
    "starts and an end": ("video,time,phase", "case@,0,Open\ncase@,4,Close\ncase@,8,End"),
    "durations": ("video,start,duration,phase", "case@,0,4,Open\ncase@,4,4,Close"),
    "timecodes": (
        "video,TC in,TC out,phase",
        "case@,00:00:00:00,00:00:03:04,Open\ncase@,00:00:03:04,00:00:08:00,Close",
    ),
    "minutes": ("video;Start (min);End (min);phase", "case@;0;0,06;Open\ncase@;0,06;0,13;Close"),
    "milliseconds": ("video,start_ms,end_ms,phase", "case@,0,4000,Open\ncase@,4000,8000,Close"),
    "dots": ("video,start (m.ss),end (m.ss),phase", "case@,0,0.04,Open\ncase@,0.04,0.08,Close"),
    "windows": (
        "file,from,to,label",
        "D:\\ops\\Case@.MP4,0,4,Open\n\\\\nas\\ops\\case@.mp4,4,8,Close",
    ),
    "totals": (
        "video,start,end,phase,remarks",
        "# as filmed\ncase@,0,4,Open,smoke\ncase@,4,8,Close,\ncase@ total,,8,,",
        "Total,8,24,4,\nChecked by AB on 3 May\n",
    ),
    "boris aggregated": (
        "Observation id,Time offset (s),Behavior,Behavior type,Start (s),Stop (s),Duration (s),"
        "Media file name,Image index start,Image index stop",
        "o@,10,Open,STATE,10.000,14.000,4.000,D:/ops/case@.mp4,NA,NA\n"
        "o@,10,Close,STATE,14.000,18.000,4.000,D:/ops/case@.mp4,NA,NA\n"
        "o@,10,Clip,POINT,15.000,15.000,NA,D:/ops/case@.mp4,NA,NA",
    ),
    "boris tabular": (
        "Observation id,Subject,Behavior,Behavioral category,Behavior type,Time,Media file name",
        "o@,,Open,Phases,START,0.000,case@.mp4\no@,,Hook,Tools,START,1.000,case@.mp4\n"
        "o@,,Open,Phases,STOP,3.999,case@.mp4\no@,,Close,Phases,START,4.000,case@.mp4\n"
        "o@,,Hook,Tools,STOP,5.000,case@.mp4\no@,,Close,Phases,STOP,8.000,case@.mp4",
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_each_way_of_writing_gives_the_same_labels(root, name):
    typed(root, *TABLES[name])
    labels = read_labels(root, "phase")
    assert seconds(labels) == [CLEAN, CLEAN]
    assert [video.path.name for video in find_footage(labels).values()] == [
        "case1.mp4",
        "case2.mp4",
    ]


def test_older_boris_writes_a_file_for_each_observation(root):
    for case in "12":
        events = [
            (2, "Open", "START"),
            (6, "Open", "STOP"),
            (6, "Close", "START"),
            (10, "Close", "STOP"),
        ]
        rows = "".join(
            f"{time},C:\\case{case}.mp4,8,5,,{what},{how}\n" for time, what, how in events
        )
        above = f"Observation id,o{case}\n\nMedia file(s)\n\nTime offset (s),2.0\n\n"
        header = "Time,Media file path,Total length,FPS,Subject,Behavior,Status\n"
        write(root / f"o{case}.csv", above + header + rows)
    assert seconds(read_labels(root, "phase")) == [CLEAN, CLEAN]
    write(root / "o2.csv", above + header + rows.rpartition("10,")[0])
    with pytest.raises(SurgscribeError, match=r"o2\.csv, line 10: 'Close' starts and never stops"):
        read_labels(root, "phase")


@pytest.mark.parametrize(
    ("code", "rate", "frame"),
    [
        ("00:01:00;02", 30000 / 1001, 1800),  # The first number after two that are skipped.
        ("01:00:00;00", 30000 / 1001, 107892),
        ("00:10:00;00", 60000 / 1001, 35964),
        ("01:00:00:00", 30000 / 1001, 108000),
        ("00:01:02:12", 25, 1562),
    ],
)
def test_a_timecode_names_a_frame(code, rate, frame):
    assert read_time(code).seconds(rate) * rate == pytest.approx(frame)


def test_frames_go_by_the_video_or_else_by_a_stated_rate(tmp_path):
    rows = "video,start frame,end frame,phase,fps\na,0,1001,x,25\n"
    assert len(read_labels(write(tmp_path / "t.csv", rows), "phase")[0]) == 41
    write_video(tmp_path / "a.mp4", [0] * 1001, Fraction(30000, 1001))
    assert len(read_labels(tmp_path, "phase")[0]) == 34
    with pytest.raises(SurgscribeError, match="b is timed in frames, and its video is not here"):
        read_labels(
            write(tmp_path / "t.csv", "video,start frame,end frame,phase\nb,0,9,x"), "phase"
        )


def workbook(path, sheets, merged=()):
    book = openpyxl.Workbook()
    book.active.append(["How to fill this in"])
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "old" else "visible"
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(path)


def test_a_workbook_with_a_title_time_cells_and_merged_cells(root):
    four, eight = dt.time(0, 0, 4), dt.timedelta(seconds=8)
    rows = [["Our phases"], [], ["Video", "Start", "End", "Phase"]]
    for case in ("case1", "case2"):
        rows += [[case, dt.time(0), four, "Open"], [None, 4.0, eight, "Close"]]
    workbook(
        root / "a.xlsx",
        {"new": [*rows, ["Total", None, 16]], "old": rows},
        ["A1:D1", "A4:A5", "A6:A7"],
    )
    write(root / "~$a.xlsx", "a lock")
    assert seconds(read_labels(root, "phase")) == [CLEAN, CLEAN]


def test_a_sheet_for_each_video(root):
    rows = [["start", "end", "phase"], [0, 4, "Open"], [4, 8, "Close"]]
    workbook(root / "a.xlsx", {"case1": rows, "case2": rows, "template": rows})
    labels = read_labels(root / "a.xlsx", "phase")
    assert (labels.names, seconds(labels)) == (["case1", "case2"], [CLEAN, CLEAN])
    assert "sheet 'template', has no column 'video'" in labels.problems[0]


def test_opendocument_with_time_cells_and_merged_cells(root):
    def cell(value, **more):
        if isinstance(value, int):
            return table.TableCell(valuetype="time", timevalue=f"PT00H00M{value:02}S")
        made = table.TableCell(valuetype="string", **more)
        made.addElement(text.P(text=value))
        return made

    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="S")
    for cells in (
        map(cell, ["video", "start", "end", "phase"]),
        [cell("case1", numberrowsspanned=2), *map(cell, [0, 4, "Open"])],
        [table.CoveredTableCell(), *map(cell, [4, 8, "Close"])],
    ):
        sheet.addElement(row := table.TableRow())
        for made in cells:
            row.addElement(made)
    book.spreadsheet.addElement(sheet)
    book.save(root / "a.ods")
    assert seconds(read_labels(root, "phase")) == [CLEAN]


def test_workbooks_that_cannot_be_used_say_why(root):
    header = ["video", "start", "end", "phase"]
    rows = [header, ["case1", 0, 4, "Open"]]
    for sheets, message in [
        ({"S": [header, ["case1", dt.time(0), dt.time(0, 8), "x"]]}, "sheet 'S', row 2: .* unit"),
        ({"S": [header, ["case1", 0, "#REF!", "x"]]}, "'#REF!' is not a clear time"),
        ({"Ann": rows, "Bo": rows}, "'Ann'.*'Bo', list intervals of case1"),
        ({"S": [header, *[[]] * 9000, {9000: "far"}]}, "past the limit of 20,000,000"),
    ]:
        workbook(root / "a.xlsx", sheets)
        with pytest.raises(SurgscribeError, match=message):
            read_labels(root, "phase")
    book = openpyxl.Workbook()
    book.active.cell(1, 1, -1e300).number_format = "[h]:mm:ss"
    book.save(root / "a.xlsx")
    with pytest.raises(SurgscribeError, match="cannot be read as a workbook"):
        inspect(root)
    (root / "a.xlsx").write_bytes((root / "a.xlsx").read_bytes()[:2000])
    with pytest.raises(SurgscribeError, match=r"a\.xlsx cannot be read as a workbook"):
        inspect(root)


@pytest.mark.parametrize(
    "rows",
    [
        "case@,0,4.5,Open\ncase@,4.5,10,Close",  # Minutes.
        "case@,0:00,0:05,Open\ncase@,0:05,0:10,Close",  # Hours and minutes.
        "case@,0,0.003,Open\ncase@,0.003,0.007,Close",  # Days, as a spreadsheet keeps times.
        "case@,0,700,Open\ncase@,700,1200,Close",  # Frames of a copy with two a second.
    ],
)
def test_a_wrong_unit_stops_every_reader(place, rows):
    root = place("case1.mp4", "case2.mp4", source="long.mp4")
    typed(root, "video,start,end,phase", rows)
    for read in (inspect, read_scenes, lambda root: read_labels(root, "phase")):
        with pytest.raises(SurgscribeError, match=r"line 3: .* lasts 600 s\. Check the unit"):
            read(root)


@pytest.mark.parametrize(
    ("heading", "times", "frames"),
    [
        ("start", "0,30", 30),
        ("start", "300,302", 2),
        ("start (s)", "0,10", 10),
        ("start", "0,3 s", 3),
    ],
)
def test_a_part_of_a_long_video_may_be_labelled(place, heading, times, frames):
    root = place("case1.mp4", "case2.mp4", source="long.mp4")
    typed(root, f"video,{heading},end,phase", f"case@,{times},Open")
    assert list(map(len, read_labels(root, "phase"))) == [frames, frames]


def test_one_video_that_is_cut_off_is_no_wrong_unit(place):
    root = place("a.mp4", "b.mp4", "c.mp4")
    write(root / "t.csv", "video,start,end,phase\na,0,8,x\nb,0,8,x\nc,0,30,x\n")
    assert read_labels(root, "phase").names == ["a", "b", "c"]


def test_images_under_frame_numbers_do_not_pass_for_seconds(tmp_path):
    write_images(tmp_path / "frames/a", "{}.png", step=25)
    with pytest.raises(SurgscribeError, match="video's frame numbers"):
        read_labels(write(tmp_path / "t.csv", "video,start,end,phase\na,0,0:00:08,x"), "phase")


@pytest.mark.parametrize(
    ("header", "missing"),
    [
        ("video,Beginn,end,phase", "start"),
        ("video,start (ticks),end (ticks),phase", "start"),
        ("video,start,bis,phase", "end"),
        ("video,start,end,Abschnitt", "phase"),
        ("film,start,end,phase", "video"),
    ],
)
def test_a_table_that_is_nearly_right_names_what_it_lacks(root, header, missing):
    path = typed(root, header, "case@,0,4,Open\ncase@,4,8,Close")
    for read in (inspect, read_scenes, summarise_labels, lambda _: score_labels(path, path)):
        with pytest.raises(SurgscribeError, match=rf"phases\.csv has no column '{missing}'"):
            read(root)


def test_classes_that_differ_stay_different(root):
    names = ["1.1", "1.10", "CVS", "CVS+", "CVS-", "Step 1.1", "Step 11", "A", "A*", "कि", "का"]
    rows = "".join(
        f"case1,{n / 2},{n / 2 + 0.5},{name},{name}+hook\n" for n, name in enumerate(names)
    )
    write(root / "t.csv", f"video,start,end,step,tool\n{rows}case2,0,8,step_11,\n")
    steps = read_labels(root, "step", fps=2)
    assert seconds(steps)[0] == names
    assert len(steps.task.classes) == len(names)
    assert set(steps.without(["CVS-", "1.10"]).task.classes) == set(names) - {"CVS-", "1.10"}
    assert set(read_labels(root, "tool").task.classes) == {*names, "hook"}
    data = read_scenes(root)
    assert {"CVS", "CVS-"} <= {scene.phase for scene in data.scenes} & set(
        data.vocabulary.instruments
    )


def test_a_triplet_may_be_spread_over_three_columns(root):
    typed(
        root,
        "video,start,end,instrument,action,target",
        "case@,0,8,hook,cut,liver\ncase@,0,4,grasper,,",
    )
    scene = read_scenes(root).scenes[0]
    assert {(t.name, t.action, t.target) for t in scene.instruments} == {
        ("hook", "cut", "liver"),
        ("grasper", None, None),
    }


def test_an_unused_column_is_no_task_and_a_remark_no_total(root):
    rows = 'case@,0,4,,"hook\nclipper",\ncase@,4,8,,,Total occlusion'
    typed(root, "video,start,end,step,tool,remark", rows, "Total time,,16,,,")
    assert [len(scene.instruments) for scene in read_scenes(root).scenes] == ([2] * 4 + [0] * 4) * 2


def test_a_small_table_cannot_demand_much_memory(tmp_path):
    rows = "".join(f"v{n % 20},0,47:00:00,t{n}\n" for n in range(500))
    write(tmp_path / "t.csv", f"video,start,end,tool\n{rows}")
    tracemalloc.start()
    with pytest.raises(SurgscribeError, match="past the limit of 400,000 for 500 tools"):
        summarise_labels(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


@pytest.mark.parametrize(
    ("folder", "header", "rows"),
    [
        ("", "start,end", "op@_001.mp4,0,8.4,Open\nop@_002.mp4,0,2,Open\nop@_002.mp4,2,8,Close"),
        ("op@/", "start,end", "op@,0,10,Open\nop@,10,16,Close"),
        ("", "start,end", "op@,0,10,Open\nop@,10,16,Close"),
        ("", "start frame", "op@_001,0,Open\nop@_002,10,Close"),
        (
            "",
            "observation id,behavior type,start,stop,behavior,x",
            "op@_001,o@,STATE,0,10,Open,,\nop@_002,o@,STATE,10,16,Close,,",
        ),
    ],
)
def test_the_parts_of_an_operation_are_one_video(place, folder, header, rows):
    root = place(*(f"{folder}op@_00{part}.mp4".replace("@", op) for op in "12" for part in "12"))
    typed(root, f"video,{header},{'y' if 'behavior' in header else 'phase'}", rows)
    labels = read_labels(root, "phase")
    assert (labels.names, seconds(labels)) == (["op1", "op2"], [["Open"] * 10 + ["Close"] * 6] * 2)
    assert left_out_in_turn(labels) == [(["op2"], ["op1"]), (["op1"], ["op2"])]
    shown = [(s.video.stem, s.time - s.video_start) for s in read_scenes(root).select("op1")]
    assert shown == [(f"op1_00{part}", time) for part in "12" for time in range(8)]


def test_parts_on_both_sides_of_a_split_are_refused(place):
    root = place("op1_001.mp4", "op1_002.mp4")
    write(root / "t.csv", "video,start,end,phase,split\nop1_001,0,8,a,train\nop1_002,0,8,a,test")
    with pytest.raises(SurgscribeError, match="parts of op1 in test and train"):
        read_labels(root, "phase")


@pytest.mark.parametrize("path", ["case@/video_001.mp4", "E:\\usb\\case@\\video_001.mp4", "case@"])
def test_files_of_one_name_are_called_after_their_cases(place, path):
    root = place("case1/video_001.mp4", "case2/video_001.mp4")
    absent = f"{path.replace('@', '3')},0,8,Open\n"
    typed(root, "video,start,end,phase", f"{path},0,4,Open\n{path},4,8,Close", absent)
    labels = read_labels(root, "phase")
    assert labels.names == ["case1", "case2", "case3"]
    found = {name: video.path.parent.name for name, video in find_footage(labels).items()}
    assert found == {"case1": "case1", "case2": "case2"}


def test_labels_and_scenes_are_chosen_alike(tmp_path):
    names = {"case1": "train", "case2": "train", "case3": "val", "case10": "test", "x, y": "test"}
    rows = "".join(f'"{name}",0,1,a,{split}\n' for name, split in names.items())
    path = write(tmp_path / "t.csv", f"video,start,end,phase,split\n{rows}")
    labels, data = read_labels(path, "phase"), read_scenes(path)
    for choice, expected in [
        ("Train, val", ["case1", "case2", "case3"]),
        ("2-10", ["case2", "case3", "case10"]),
        ("val,CASE_01,x, y", ["case1", "case3", "x, y"]),
        (["test", 1], ["case1", "case10", "x, y"]),
        (3, ["case3"]),
    ]:
        assert labels.select(choice).names == [s.sequence for s in data.select(choice)] == expected


def test_labels_are_at_home_in_a_notebook(root):
    typed(root, "video,start,end,phase,tool", "case@,0,4,Open,hook\ncase@,4,8,Close,")
    labels = read_labels(root, "phase")
    assert repr(labels).endswith("2 videos, 16 frames, 2 phases>")
    assert (len(labels), labels["case2"]) == (2, labels[1])
    assert labels.to_pandas().iloc[12].tolist() == ["case2", 4, 4.0, "Close"]
    assert np.flatnonzero(read_labels(root, "tool").to_pandas()["hook"][:8]).tolist() == [
        0,
        1,
        2,
        3,
    ]
