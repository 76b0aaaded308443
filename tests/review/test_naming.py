import shutil

import pytest

from surgscribe import describe
from tests.films import write_operation
from tests.video.recorders import PATIENT, wrap_in_dicom


def record(path, seconds):
    write_operation(path, seconds=seconds)
    return path


def test_cases_that_are_added_later_never_take_an_earlier_ones_folder(film, tmp_path):
    out = tmp_path / "out"
    for count, (file, name) in enumerate(
        [("case1/video_001", "case1"), ("case2/video_001", "case2"), ("b/case1", "case1-")]
    ):
        result = describe(film.model, record(tmp_path / f"usb/{file}.mp4", 3 + count), out)
        assert (result.names[0][:6], result.failures) == (name, [])
    result = describe(film.model, tmp_path / "usb", out, force=True)
    assert len(result.names) == len(list(out.glob("*/timeline.json"))) == 3
    assert result.timeline("case1").duration == pytest.approx(3)


def test_a_moved_video_keeps_its_folder_and_a_replaced_one_needs_force(film, tmp_path):
    out = tmp_path / "out"
    describe(film.model, record(tmp_path / "a/hernia.mp4", 3), out)
    shutil.move(tmp_path / "a", tmp_path / "b")
    assert describe(film.model, tmp_path / "b", out).reused == ["hernia"]
    (failure,) = describe(film.model, record(tmp_path / "b/hernia.mp4", 4), out).failures
    assert "--force" in failure


def test_no_output_holds_a_dicom_files_patient(film, tmp_path):
    wrapped = wrap_in_dicom(tmp_path / "op.dcm", record(tmp_path / "a.mp4", 4).read_bytes())
    result = describe(film.model, wrapped, tmp_path / "out")
    assert result.timeline("op").duration == pytest.approx(4)
    written = [path for path in result.out.rglob("*") if path.is_file() and not path.is_symlink()]
    assert not [path for path in written if PATIENT.encode() in path.read_bytes()]
