"""What holds for every reader in the registry."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.datasets.labels import READERS, find_footage, read_labels, summarise_labels
from tests.datasets.labels import miniatures
from tests.datasets.labels.miniatures import BUILDERS, EVERY_TASK

LABEL_FILES = (".txt", ".csv", ".json", ".pickle")


@pytest.mark.parametrize("name", READERS)
def test_only_its_own_reader_claims_a_format(name, tmp_path_factory):
    root = miniatures.shared(name, tmp_path_factory)
    claims = {key: tasks for key, reader in READERS.items() if (tasks := reader.tasks(root))}
    assert claims == {name: BUILDERS[name][1]}


@pytest.mark.parametrize(("name", "task"), EVERY_TASK)
def test_labels_are_timed_split_and_have_footage(name, task, tmp_path_factory):
    labels = read_labels(miniatures.shared(name, tmp_path_factory), task).sampled()
    assert labels.task.name == task
    assert set(find_footage(labels)) == set(labels.names)
    assert sorted(labels.members("train") + labels.members("test")) == sorted(labels.names)
    for video in labels.videos:
        classes = video.labels.argmax(axis=1) if labels.task.multi_label else video.labels
        samples = np.round(labels.times(video) * labels.dataset.fps)
        assert classes.tolist() == list(map(miniatures.scene, samples))


@pytest.mark.parametrize("name", READERS)
def test_files_saved_on_windows_among_strays_read_the_same(name, tmp_path_factory, tmp_path):
    clean = miniatures.shared(name, tmp_path_factory)
    root = shutil.copytree(clean, tmp_path / "données 2" / clean.name)
    for path in list(root.rglob("*.*")):
        if path.suffix in (".txt", ".csv", ".json"):
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
        path.with_name(f"._{path.name}").write_bytes(b"\x00\x05\xff")
        path.with_name("Thumbs.db").write_bytes(b"\xff")
    assert summarise_labels(root).tasks == summarise_labels(clean).tasks


@pytest.mark.parametrize("junk", [b"\xff\xfe\x00", b"", b"[1, 2]", b"Frame,start,end\n-,x\n"])
@pytest.mark.parametrize("name", READERS)
def test_broken_files_are_refused_by_name(name, junk, tmp_path_factory, tmp_path):
    root = shutil.copytree(miniatures.shared(name, tmp_path_factory), tmp_path / "data")
    for path in root.rglob("*"):
        if path.suffix in LABEL_FILES:
            path.write_bytes(junk)
    with pytest.raises(SurgscribeError) as refusal:
        read_labels(root, BUILDERS[name][1][0])
    assert str(root) in str(refusal.value)


def test_summarising_and_scoring_need_no_pytorch(tmp_path_factory):
    root = str(miniatures.shared("cholec80", tmp_path_factory))
    code = f"""
import sys
from surgscribe.datasets.labels import summarise_labels
from surgscribe.studies.score_labels import score_labels
summarise_labels({root!r})
assert score_labels({root!r}, {root!r})["f1"] == 1
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
