"""Any labels, written in any of the usual ways, read back as they were."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surgscribe.core.errors import SurgscribeError
from surgscribe.datasets.labels import catalogue, read_labels
from surgscribe.datasets.labels.loose_files import read_loose_tables
from tests.datasets.labels import miniatures

SPELLINGS = [
    "{seconds}",
    "{seconds} s",
    "{minutes}:{s:04.1f}",
    "{h:02}:{m:02}:{s:06.3f}",
    "{h}h{m:02}m{s}s",
    "{minutes} min {s} sec",
    "PT{h}H{m}M{s}S",
]


@st.composite
def spreadsheets(draw):
    """A way to save rows: separator, line ends, letter case, a title, blank rows and a BOM."""
    separator, end = draw(st.sampled_from(",;\t")), draw(st.sampled_from(["\n", "\r\n"]))
    case = draw(st.sampled_from([str, str.upper, str.lower]))
    titled, spaced, marked = draw(st.tuples(*[st.booleans()] * 3))

    def save(path, header, rows):
        writer = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=end)
        writer.writerows([["Our labels"], []] * titled + [list(map(case, header))])
        for row in rows:
            writer.writerows([row] + [[""] * len(row)] * spaced)
        path.parent.mkdir(exist_ok=True)
        path.write_text(text.getvalue(), "utf-8-sig" if marked else "utf-8", newline="")

    return save


@given(
    halves=st.lists(st.integers(0, 9000), min_size=2, max_size=8, unique=True).map(sorted),
    spelling=st.sampled_from(SPELLINGS),
    mark=st.sampled_from(".,"),
    unit=st.sampled_from(["", " (s)", " time [hh:mm:ss]"]),
    save=spreadsheets(),
)
def test_intervals_label_the_seconds_in_them(tmp_path_factory, halves, spelling, mark, unit, save):
    def spelt(time):
        minutes = int(time // 60)
        parts = {"minutes": minutes, "h": minutes // 60, "m": minutes % 60, "s": time % 60}
        return spelling.format(seconds=time, **parts).replace(".", mark)

    times = np.array([*halves[:-1], halves[-1] + 2]) / 2
    rows = [("Opé 1", spelt(times[n]), spelt(times[n + 1]), f"p{n}") for n in range(len(times) - 1)]
    file = tmp_path_factory.mktemp("intervals") / "a.csv"
    save(file, ["video", f"start{unit}", f"end{unit}", "phase"], rows[::-1])
    (video,) = read_labels(file, "phase").videos
    assert video.frames.tolist() == list(range(*np.ceil(times[[0, -1]]).astype(int)))
    assert video.labels.tolist() == (np.searchsorted(times, video.frames, "right") - 1).tolist()


@given(
    frames=st.dictionaries(st.integers(0, 10**5), st.integers(0, 6), min_size=1, max_size=12),
    save=spreadsheets(),
)
def test_rows_for_frames_keep_their_classes_in_any_order(tmp_path_factory, frames, save):
    root = tmp_path_factory.mktemp("cholec80")
    phases, tools = catalogue.CHOLEC80_PHASE.classes, catalogue.CHOLEC80_TOOL.classes
    rows = [(frame, phases[n]) for frame, n in frames.items()]
    save(root / "phase_annotations/video01-phase.txt", ["Frame", "Phase"], rows)
    rows = [(frame, *np.eye(7, dtype=int)[n]) for frame, n in frames.items()]
    save(root / "tool_annotations/video01-tool.txt", ["Frame", *tools], rows)
    (phase,), (tool,) = (read_labels(root, task).videos for task in ("phase", "tool"))
    assert list(zip(phase.frames, phase.labels, strict=True)) == sorted(frames.items())
    assert list(zip(tool.frames, tool.labels.argmax(axis=1), strict=True)) == sorted(frames.items())


@given(st.dictionaries(st.integers(0, 5000), st.lists(st.integers(-1, 99), max_size=3), min_size=1))
def test_cholect50_has_each_frames_triplets_once(tmp_path_factory, frames):
    root = tmp_path_factory.mktemp("cholect50")
    instances = {n: [miniatures.instance(t, 0, 0, 0, 0) for t in ts] for n, ts in frames.items()}
    miniatures.cholect50_file(root / "labels/VID01.json", instances)
    (video,) = read_labels(root, "triplet").videos
    found = {n: set(np.flatnonzero(row)) for n, row in zip(video.frames, video.labels, strict=True)}
    assert found == {frame: set(triplets) - {-1} for frame, triplets in frames.items()}


@pytest.mark.parametrize("time", ["12:04:10 AM", "00:01:02:12:5", "5 ms", "h", "1,250"])
def test_a_time_with_two_readings_is_refused(tmp_path, time):
    miniatures.write(tmp_path / "a.csv", f'video,start,end,phase\na,0,"{time}",x\n')
    with pytest.raises(SurgscribeError, match=r"a\.csv, line 2: .* is not a clear time"):
        read_labels(tmp_path, "phase")


def test_a_class_of_thousands_of_digits_is_a_class(tmp_path):
    miniatures.write(tmp_path / "a.csv", f"video,start,end,phase\na,0,1,p{'9' * 5000}\na,1,2,p1\n")
    assert read_labels(tmp_path, "phase").videos[0].labels.tolist() == [1, 0]


def test_a_copy_of_a_videos_file_is_no_further_video(tmp_path, caplog):
    for name in ("video01-phase.txt", "video01-phase (1).txt"):
        miniatures.write(tmp_path / name, "0\t1\n")
    assert [table.video for table in read_loose_tables(tmp_path, "phase")] == ["video01"]
    assert "left out the copies video01-phase (1).txt" in caplog.text
