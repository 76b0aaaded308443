"""Describing with no boxes at all: a probe, or an encoder and prompts."""

import json
import shutil

import pytest
from PIL import Image
from surgscribe.review.describing.screening import has_tissue_colours, is_blank

from surgscribe import Library, SurgscribeError, Timeline, describe
from surgscribe.datasets.synthetic_film import write_film
from surgscribe.encoders import registry
from surgscribe.recognition.phase_prompts import phase_prompts
from surgscribe.recognition.published import known_zero_shot_accuracy
from tests.encoders.toys import MeanColour
from tests.films import BARS, BLACK, frames_of


@pytest.fixture
def probe(cli, film, tmp_path):
    """Fitted on a table of intervals, as a user would type it."""
    (data := tmp_path / "labelled").mkdir()
    rows = ["video,start,end,phase"]
    rows += [f"{s.sequence},{s.time},{s.time + 1},{s.phase}" for s in film.data.scenes]
    (data / "phases.csv").write_text("\n".join(rows))
    for video in film.footage.glob("*.mp4"):
        shutil.copy(video, data)
    options = (
        "--encoder",
        "colours",
        "--window",
        1,
        "--split",
        "all",
        "--save",
        tmp_path / "probe",
    )
    outcome = cli("probe", data, "--task", "phase", *options)
    assert outcome.code == 0, outcome.err
    return tmp_path / "probe"


@pytest.mark.parametrize("is_older", [False, True])
def test_a_probe_gives_phases_and_search(film, probe, tmp_path, is_older):
    if is_older:
        (probe / "familiar.safetensors").unlink()
    timeline = describe(probe, film.video, tmp_path / "out").timeline("operation")
    frames = frames_of(tmp_path / "out/operation")
    right = [frames[time]["phase"] == phase for time, (phase, _) in film.script.items()]
    assert sum(right) > 0.6 * len(right)
    assert not any(frames[time]["caption"] for time in (*BARS, *BLACK))
    assert (timeline.origin.kind, timeline.totals().idle) == ("probe", None)
    has_pictures = "/9j/" in (tmp_path / "out/operation/report.html").read_text()
    assert (has_pictures, bool(timeline.warnings)) == (not is_older, is_older)
    assert any(frame["may_show"] for frame in frames) != is_older
    hit = Library(tmp_path / "out").search("clipping")[0]
    assert film.script[hit.key_frame][0] == "clipping"


def test_a_probe_with_a_short_window_keeps_short_phases(cli, tmp_path):
    def write(name, shots):
        write_film(tmp_path / name, [[(), "bars"][shot] for shot in shots], seed=0)

    for name, length in (("a.mp4", 10), ("b.mp4", 11)):
        write(name, [0] * 10 + [1] * length)
    rows = "".join(f"{name},0,10,long\n{name},10,20,brief\n" for name in "ab")
    (tmp_path / "phases.csv").write_text(f"video,start,end,phase\n{rows}")
    options = ["--encoder", "colours", "--window", 1, "--save", tmp_path / "probe"]
    assert cli("probe", tmp_path, *options).code == 0
    write("new.mp4", [0] * 8 + [1] * 3 + [0] * 8)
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
    options = ("--prompts", tmp_path / "prompts.txt", "--out", tmp_path / "out")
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
