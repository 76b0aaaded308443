"""Describing with no boxes at all: a probe, or an encoder and prompts."""

import json
import shutil
from dataclasses import replace

import pytest
from PIL import Image

from surgscribe import Library, SurgscribeError, Timeline, describe, train
from surgscribe.datasets.labels import read_labels
from surgscribe.datasets.synthetic_film import write_film
from surgscribe.encoders import registry
from surgscribe.recognition import evaluate_probe
from surgscribe.recognition.phase_prompts import phase_prompts
from surgscribe.recognition.published import known_zero_shot_accuracy
from surgscribe.review.summary import summarise
from tests.encoders.toys import MeanColour
from tests.films import BARS, BLACK, frames_of, write_phases


@pytest.fixture(scope="module")
def fitted(film, tmp_path_factory):
    table = write_phases(tmp_path_factory.mktemp("phases") / "labelled", film.data.scenes)
    return evaluate_probe(read_labels(table, "phase"), "colours", window=1, split="all")


@pytest.mark.parametrize("is_older", [False, True])
def test_a_probe_gives_phases_and_search(film, fitted, tmp_path, is_older):
    probe = fitted.fit_probe()
    older = {"familiarity": None, "phase_order": None}
    replace(probe, **older if is_older else {}).save(tmp_path / "probe")
    result = describe(tmp_path / "probe", film.video, tmp_path / "out")
    frames, (timeline,) = frames_of(tmp_path / "out/operation"), result
    right = [frames[time]["phase"] == phase for time, (phase, _) in film.script.items()]
    assert sum(right) > 0.6 * len(right)
    assert not any(frames[time]["caption"] for time in (*BARS, *BLACK))
    assert (timeline.origin.kind, timeline.totals().idle) == ("probe", None)
    assert "/9j/" in result.report("operation").read_text()
    assert [frame["time"] for frame in frames if frame["may_show"]] == list(film.script)
    hit = Library(tmp_path / "out").search("clipping")[0]
    assert film.script[hit.key_frame][0] == "clipping"


@pytest.mark.parametrize("part", ["instruments", "phases"])
def test_a_model_says_only_what_its_labels_taught(film, tmp_path, part):
    data = write_phases(tmp_path / "data", film.data.scenes[:60])
    if part == "instruments":
        (data / "phases.csv").unlink()
        rows = (
            {"id": s.id, "time": s.time, "video": s.video.name}
            | {"instruments": [{"name": tool.name, "box": tool.box} for tool in s.instruments]}
            for s in film.data.scenes[:60]
        )
        (data / "scenes.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    result = describe(train(data, encoder="colours"), film.video, tmp_path / "out")
    totals, captions = result[0].totals(), [s.caption for s in result[0].segments if s.described]
    assert (bool(totals.instruments), bool(totals.phases)) == (part != "phases", part == "phases")
    assert (totals.idle, totals.actions) == (None, {})
    assert all(text.endswith("in view") == (part == "instruments") for text in captions)
    assert "active" not in " ".join(sentence.text for sentence in summarise(result[0]))


def test_a_probe_with_a_short_window_keeps_short_phases(cli, tmp_path):
    def write(name, shots):
        write_film(tmp_path / name, [[(), "bars"][shot] for shot in shots], seed=len(shots))

    for name, length in (("a.mp4", 10), ("b.mp4", 11)):
        write(name, [0] * 10 + [1] * length)
    rows = "".join(f"{name},0,10,long\n{name},10,20,brief\n" for name in "ab")
    (tmp_path / "phases.csv").write_text(f"video,start,end,phase\n{rows}")
    options = ["--encoder", "colours", "--window", 1, "--save", tmp_path / "probe"]
    assert cli("probe", tmp_path, *options).code == 0
    write("new.mp4", [0] * 8 + [1] * 3 + [0] * 9)
    timeline = describe(tmp_path / "probe", tmp_path / "new.mp4", tmp_path / "out").timeline("new")
    assert [(s.name, s.start) for s in timeline.phases] == [("long", 0), ("brief", 8), ("long", 11)]


@pytest.mark.parametrize(
    ("row", "encoding", "cause"),
    [
        ("operation,00:00:00,00:40:00,a", "utf-8", "its video lasts 40 s"),
        ("operation,0,40,Préparation", "cp1252", "not UTF-8"),
        ("operation,0,40,a", "utf-16", "not UTF-8"),
    ],
)
def test_a_table_that_a_spreadsheet_changed_is_refused(cli, film, tmp_path, row, encoding, cause):
    shutil.copy(film.video, tmp_path)
    (tmp_path / "phases.csv").write_text(f"video,start,end,phase\n{row}", encoding)
    outcome = cli("probe", tmp_path, "--encoder", "colours", "--split", "all")
    assert (outcome.code, cause in outcome.err) == (2, True), outcome.err


class Reds(MeanColour):
    """Reads `r`, `g` and `b` in a prompt, and takes any other sentence for blue."""

    name = key = "reds"

    def encode_texts(self, texts):
        return super().encode_texts([text if " " not in text else "b" for text in texts])


def test_prompts_give_phases_and_the_report_warns(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(registry.ENCODERS, "reds", lambda request: Reds())
    (images := tmp_path / "case").mkdir()
    for time in range(60):
        picture = Image.new("RGB", (32, 32), (200, 10 if time < 30 else 150, 0))
        picture.paste("white", (0, 0, 6, 6))
        picture.save(images / f"{time}.png")
    (images / "5.png").write_bytes(b"damaged")
    (tmp_path / "prompts.txt").write_text("1. Red <b>: r\r\n2. Orange: rrrrggg\r\n")
    # Two flat colours are no surgery.
    options = ("--prompts", tmp_path / "prompts.txt", "--describe-unfamiliar")
    options += ("--out", tmp_path / "out")
    assert cli("describe", "reds", images, *options).code == 0
    first, second = Timeline.load(tmp_path / "out/case").phases
    assert (first.name, second.name) == ("Red <b>", "Orange")
    assert first.end == pytest.approx(30, abs=3)
    assert "accuracy is not known" in (tmp_path / "out/case/report.html").read_text()


def test_an_encoder_alone_is_not_a_model(cli, film, tmp_path):
    outcome = cli("describe", "google/siglip-base-patch16-224", film.video, "--out", tmp_path)
    assert outcome.code == 2
    assert "--prompts or --phases" in outcome.err


def test_known_accuracy_is_quoted_or_measured():
    assert "18% to 58%" in known_zero_shot_accuracy("surgclip")
    assert "at chance" in known_zero_shot_accuracy("google/siglip-base-patch16-224")


def test_phases_come_from_a_benchmark_a_list_or_the_file(tmp_path):
    assert len(phase_prompts(None, "Cholec80")[0]) == 7
    (file := tmp_path / "prompts.json").write_text(
        json.dumps({"b": "two\u00a0words", "a": ["one", "1"]})
    )
    phases, prompts = phase_prompts(file, None)
    assert (phases, prompts.texts[0]) == (("b", "a"), ("two words",))
    assert phase_prompts(file, "a, b")[1].texts == (("one", "1"), ("two words",))
    (file := tmp_path / "prompts.txt").write_text("I cut\nI sew\n")
    with pytest.raises(SurgscribeError, match="--phases"):
        phase_prompts(file, None)
    with pytest.raises(SurgscribeError, match="2 to 500"):
        phase_prompts(None, "cholec8")
