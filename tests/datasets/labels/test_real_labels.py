"""Counts and ceilings of the public label files."""

import shutil

import numpy as np
import pytest

from surgscribe.core.spreadsheet import read_sheet
from surgscribe.datasets.labels import catalogue, read_labels, summarise_labels
from surgscribe.scoring.workflow import score_workflow


def frames(labels):
    return sum(map(len, labels.videos))


def lacking(labels, phase):
    return [int(video.name[-2:]) for video in labels.videos if phase not in video.labels]


def perfect(labels):
    truth = {video.name: video.labels for video in labels.videos}
    return score_workflow(labels.task, truth, truth)


def percent(value):
    return pytest.approx(value / 100, abs=5e-5)


def test_cholec80_lists(real_labels):
    labels = read_labels(real_labels("peskavlp") / "downstream_datasets/cholec80", "phase")
    assert frames(labels) == pytest.approx(184_498, abs=1)
    assert frames(labels.select("test")) == 98_193
    assert lacking(labels, 0) == [10, 13, 19, 22, 23, 29, 32, 33, 38]
    assert lacking(labels, 5) == [21, 50, 65, 69, 71, 75]
    scores = perfect(labels.select("test"))
    assert (scores["f1"], scores["f1_all_classes"]) == (1, percent(98.21))
    assert scores.floor["accuracy"] == percent(39.02)
    assert scores.floor["f1_all_classes"] == percent(7.88)
    assert perfect(labels.select("49-80"))["f1_all_classes"] == percent(97.77)


def test_cholec80_official_files(real_labels, tmp_path):
    shutil.copytree(real_labels("cholec80_official"), tmp_path / "tool_annotations")
    shutil.copytree(real_labels("tmrnet_predictions") / "gt-phase", tmp_path / "phase_annotations")
    tool, phase = read_labels(tmp_path, "tool"), read_labels(tmp_path, "phase").sampled()
    assert (frames(tool), frames(phase.select("80")), frames(phase)) == (1724, 1725, 98_234)
    assert perfect(tool).left_out == ["Irrigator"]


def test_autolaparo(real_labels):
    labels = read_labels(real_labels("autolaparo_full"), "phase")
    counts = [frames(labels.select(split)) for split in ("train", "val", "test")]
    assert counts == [40_211, 14_972, 28_060]
    assert lacking(labels.select("test"), 4) == [15, 18, 19]
    scores = perfect(labels.select("test"))
    assert scores["f1_all_classes"] == percent(93.88)

    shorter = read_labels(real_labels("peskavlp") / "downstream_datasets/autolaparo", "phase")
    assert frames(shorter) == 83_201
    for full, short in zip(labels.videos, shorter.videos, strict=True):
        assert np.array_equal(full.frames[:-2], short.frames)
        assert np.array_equal(full.labels[:-2], short.labels)


def test_cholect50_text_layout(real_labels):
    root = real_labels("peskavlp") / "downstream_datasets/CholecT50-challenge-train"
    summary = summarise_labels(root)
    assert [(task.frames, len(task.frames_by_class)) for task in summary.tasks] == [
        (21_251, classes) for classes in (100, 6, 10, 15)
    ]
    assert summary.tasks[0].videos_by_split["test"] == 10
    kinds = [video.labels.any(axis=0).sum() for video in read_labels(root, "triplet").videos]
    assert (min(kinds), max(kinds)) == (21, 41)


def test_cholect50_json(real_data):
    for name, task in catalogue.CHOLECT50_TASKS.items():
        labels = read_labels(real_data / "cholect50", name)
        assert (labels.task, frames(labels)) == (task, 968)
    scores = perfect(read_labels(real_data / "cholect50", "phase"))
    assert (scores.floor["accuracy"], scores.floor["f1"]) == (percent(27.59), percent(6.10))


def test_multibypass140(real_labels):
    root = real_labels("multibypass140")
    for name, task in catalogue.MULTIBYPASS140_TASKS.items():
        listed = read_sheet(root / "tables" / f"{name}.csv", ["name"]).texts("name")
        assert list(task.classes) == listed[: len(task.classes)]
    for fold in range(5):
        labels = read_labels(root, "step" if fold % 2 else "phase", fold=fold)
        assert len(labels.videos) == 140
        assert [len(labels.members(f"{centre}-val")) for centre in ("bern", "stras")] == [10, 10]
        assert len(labels.members("bern-test")) == (20 if fold else 0)
    labels = read_labels(root, "phase", fold=1)
    assert perfect(labels.select("bern-test"))["f1_all_classes"] == percent(66.25)
    assert labels.select("BBP04").videos[0].frames[0] == 123


def test_multibypass140_intervals_agree_with_its_split_files(real_labels, tmp_path):
    root, kept = real_labels("multibypass140"), "labels/bern/labels_by70"
    shutil.copytree(root / kept, tmp_path / kept)
    official = read_labels(root, "phase", fold=1).select("bern-test")
    derived = read_labels(tmp_path, "phase").keep(official.names)
    equal = 0
    for ours, theirs in zip(derived.videos, official.videos, strict=True):
        _, here, there = np.intersect1d(ours.frames, theirs.frames, return_indices=True)
        equal += (ours.labels[here] == theirs.labels[there]).sum()
    assert equal / frames(official) > 0.9999
