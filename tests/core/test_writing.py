import errno

import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.writing import staged_file, staged_folder


def fill_the_disk(staging):
    with staging as staged:
        (staged / "marker" if staged.is_dir() else staged).write_text("new")
        raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_leaves_the_old_file_and_folder_whole(tmp_path):
    with staged_folder(tmp_path) as staged:
        (staged / "marker").write_text("old")
    for staging in (staged_file(tmp_path / "marker"), staged_folder(tmp_path)):
        with pytest.raises(SurgscribeError, match="No space left"):
            fill_the_disk(staging)
    assert [(file.name, file.read_text()) for file in tmp_path.glob("[!.]*")] == [("marker", "old")]
    assert not [*tmp_path.glob(".partial-*"), *tmp_path.parent.glob(".partial-*")]


@pytest.mark.parametrize("was_a_result", [False, True])
def test_a_folder_with_the_users_own_files_is_never_replaced(tmp_path, was_a_result):
    if was_a_result:
        with staged_folder(tmp_path) as staged:
            (staged / "marker").write_text("old")
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(SurgscribeError, match=r"would delete thesis\.tex"):
        fill_the_disk(staged_folder(tmp_path))
    assert (tmp_path / "thesis.tex").read_text() == "mine"
