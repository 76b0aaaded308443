"""What the released commits really wrote opens whole, through the manual's commands and API."""

import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest

from surgscribe import Timeline
from surgscribe.recognition import Probe
from surgscribe.review.report import render_report
from surgscribe.review.sheets import segments_csv, totals_csv
from surgscribe.review.subtitles import to_webvtt
from surgscribe.video.sources import VideoFile, find_recordings
from tests.released.make import FIRST, READS, SEARCHES, SECOND

both = pytest.mark.parametrize("commit", [FIRST, SECOND])


def load(path):
    return json.loads(Path(path).read_text())


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def assert_holds(new, old, skipping=(), where=""):
    """All that the old value said is still said. Keys may be added."""
    if isinstance(old, dict):
        for key in old.keys() - {"version", "format_version", "signature", *skipping}:
            assert_holds(new[key], old[key], skipping, f"{where}/{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for at, pair in enumerate(zip(new, old, strict=True)):
            assert_holds(*pair, skipping, f"{where}/{at}")
    else:
        assert new == (pytest.approx(old, abs=2e-3) if isinstance(old, float) else old), where


def succeeds(outcome):
    assert outcome.code == 0, outcome.err
    return outcome


@both
@pytest.mark.parametrize("model", ["grounded", "lookup", "grac"])
def test_a_model_gives_its_old_captions(cli, model):
    succeeds(cli("caption", model, "scenes", "--out", "new.jsonl"))
    assert_holds(lines("new.jsonl"), lines(f"{model}.jsonl"))


@pytest.mark.parametrize(("options", "old"), [([], "detector"), (["--detect"], "detected")])
def test_a_model_with_a_detector_gives_its_old_captions(cli, options, old):
    succeeds(cli("caption", "detector", "filmed", *options, "--out", "new.jsonl"))
    assert_holds(lines("new.jsonl"), lines(f"{old}.jsonl"))


@pytest.mark.parametrize(("model", "old"), [("detector", "library"), ("probe", "phases")])
def test_a_model_describes_as_it_did(cli, model, old):
    succeeds(cli("describe", model, "operation.mp4", "--out", "new"))
    new, old = (
        [(frame["time"], frame["status"], frame["caption"], frame["phase"]) for frame in frames]
        for frames in (lines(f"{folder}/operation/frames.jsonl") for folder in ("new", old))
    )
    assert new == old


@both
def test_a_model_remembers_and_may_be_replaced(cli):
    succeeds(cli("remember", "grounded", "scenes", "--split", "test", "--out", "lookup", "--force"))
    succeeds(cli("caption", "lookup", "scenes", "--out", "new.jsonl"))
    assert not any(row["held_out"] for row in lines("new.jsonl"))


@both
def test_a_probe_gives_its_old_answers():
    _, chances, labels = Probe.load("probe").recognise(VideoFile(Path("filmed/synthetic_4.mp4")))
    new = {"probabilities": chances.tolist(), "labels": labels}
    assert_holds(new, load("answers/recognised.json"))


@both
@pytest.mark.parametrize("name", READS)
def test_captions_and_results_give_their_old_scores(cli, name):
    assert_holds(cli(*READS[name].split(), "--json").json, load(f"answers/{name}.json"))


@both
def test_extracted_frames_keep_their_rate():
    [frames] = find_recordings([Path("frames")])
    assert list(frames.times[:3]) == [0, 5, 10]


@both
def test_a_study_is_reported_again_without_training(cli):
    def records():
        return {file: file.read_bytes() for file in Path("study/runs").rglob("*.json")}

    before, old = records(), load("study/report/report.json")
    succeeds(cli("study", "plan.toml", "scenes", "--out", "study"))
    assert records() == before
    assert_holds(load("study/report/report.json"), old)


def test_an_unfinished_study_does_only_what_is_left(cli):
    [captions] = Path("study/runs").glob("grounded-*/captions-*.json")
    old = load(captions)["result"]
    captions.unlink()
    notes = succeeds(cli("study", "plan.toml", "scenes", "--out", "study")).err
    assert [name for name in ("Lookup", "Grounded", "GRAC") if f"{name}, seed" in notes] == [
        "Grounded"
    ]
    assert_holds(load(captions)["result"], old)


@pytest.mark.parametrize("name", SEARCHES)
def test_a_library_gives_its_old_hits(cli, name):
    """Chances now combine, and rank whether they are stated or not. Near hits may differ."""

    def found(answer):
        hits = [hit for hit in answer["hits"] if hit["match"] != "near"]
        return answer | {"hits": sorted(hits, key=lambda hit: hit["link"])}

    outcome, old = cli(*SEARCHES[name].split(), "--json"), load(f"answers/{name}.json")
    changed = ["score", "triplet"] * (name in ("triplet", "options", "instrument"))
    assert_holds(found(outcome.json), found(old), skipping=["url", *changed])
    assert "Left out" not in outcome.err


@pytest.mark.parametrize("folder", ["library/operation", "phases/operation"])
def test_a_timeline_gives_its_old_tables(folder):
    timeline = Timeline.load(folder)
    for name, write in [("segments.csv", segments_csv), ("totals.csv", totals_csv)]:
        assert write(timeline) == Path(folder, name).read_bytes().decode()
    cues = Path(folder, "captions.vtt").read_text().splitlines()
    # A cue may now end with how unsure it is.
    assert all(
        new.startswith(old) for new, old in zip(to_webvtt(timeline).splitlines(), cues, strict=True)
    )
    assert timeline.segments[-1].caption in render_report(timeline, {})


def test_a_library_gives_its_old_clip(cli):
    def frames(path):
        with av.open(str(path)) as container:
            return np.array([frame.to_ndarray(format="gray") for frame in container.decode()], int)

    [old] = Path(shutil.move("clips", "old")).iterdir()
    succeeds(cli("search", "library", "clipping", "--limit", 1, "--clips", "clips"))
    new, old = frames(Path("clips", old.name)), frames(old)
    assert new.shape == old.shape
    assert np.abs(new - old).mean() < 3
