import re
import subprocess
import sys
from pathlib import Path

import pytest

from surgscribe import Timeline
from tests.review.libraries import digest_of, segment, write_recording
from tests.video.clips import write_video

NAME = "case #1? [red]é"
LINK = "case%20%231%3F%20%5Bred%5D%C3%A9/report.html#t="
CAPTION = "[bold]Clip[/x] :smile: \x1b[2J"


@pytest.fixture
def folder(tmp_path):
    segments = [
        segment(maybe=["clipper clip cystic_duct 0.3"], caption="Nothing"),
        segment("clipper clip cystic_duct 0.8", caption=CAPTION, key_frame=2),
    ]
    write_recording(tmp_path / "library", NAME, segments, seconds=1.5, fps=2)
    return tmp_path / "library"


def test_json(cli, folder):
    found = cli("search", folder, "clipping the cystik duct now", "--limit", 1, "--json").json
    triplet = {"instrument": "clipper", "action": "clip", "target": "cystic_duct"}
    assert found == {
        "query": "clipping the cystik duct now",
        "read_as": ["action clip + target cystic_duct"],
        "not_understood": ["now"],
        "corrected": {"cystik": "cystic"},
        "total": 2,
        "hits": [
            {"recording": NAME, "start": 1.5, "end": 3, "key_frame": 2, "caption": CAPTION}
            | {"phase": None, "score": 0.8, "match": "stated", "stated": True, "triplet": triplet}
            | {"link": f"{LINK}1.5", "url": f"{folder.as_uri()}/{LINK}1.5"}
        ],
    }


def test_table(cli, folder):
    lines = cli("search", folder, "clip", "applier", "zebra").out.splitlines()
    assert lines[:2] == ["Not understood: 'zebra'.", "Read as: instrument clipper"]
    first, second = (" ".join(line.split()) for line in lines if NAME in line)
    assert first == f"{NAME} 0:01-0:03 0.80 [bold]Clip[/x] :smile: [2J {LINK}1.5"
    assert second.endswith(f"0.30 Nothing (possible: clipper, 30%) {LINK}0")
    assert "No segment matches" in cli("search", folder, "hook").out


def test_clips(cli, folder, tmp_path):
    arguments = ["search", folder, "--like", f"{NAME}@0", "--clips", tmp_path / "clips", "--json"]
    assert "no longer there" in cli(*arguments).err
    digest = digest_of([write_video(tmp_path / f"{NAME}.mp4", 75)])
    timeline = Timeline.load(folder / NAME).model_copy(update={"digest": digest})
    (folder / NAME / "timeline.json").write_text(timeline.to_json(), encoding="utf-8")
    [hit] = cli(*arguments).json["hits"]
    assert [*(tmp_path / "clips").iterdir()] == [Path(hit["clip"])]
    assert (cli(*arguments).code, cli(*arguments, "--force").code) == (2, 0)


def test_a_search_loads_no_heavy_library(cli, folder):
    cli("search", folder, "clip")
    script = "import sys, surgscribe.review.library as m; m.Library(sys.argv[1]).search('clip')"
    command = [sys.executable, "-X", "importtime", "-c", script, folder]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in report.splitlines()}
    assert "sqlite3" in loaded
    assert not loaded & {"torch", "pydantic", "av", "scipy", "PIL"}


def test_a_chance_is_rounded_as_its_score_is(cli, tmp_path):
    write_recording(tmp_path, "a", [segment(maybe=["scissors cut gut 0.475"])])
    assert re.search(r"0\.47 .* 47%", cli("search", tmp_path, "scissors cutting the gut").out)
