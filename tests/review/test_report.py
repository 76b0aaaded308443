import base64
import io
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from surgscribe import SurgscribeError
from surgscribe.core.scene import UNSPECIFIED, Claim, Evidence, Triplet
from surgscribe.core.timeline import Origin, Segment
from surgscribe.review.report import pictures, render_report
from tests.review import timelines


def pictures_in(page):
    return [base64.b64decode(text) for text in re.findall(r'"text/plain">([^<]*)<', page)]


def caveats(timeline):
    section = re.search(r'class="caveats".*?<noscript>', render_report(timeline, {}), re.DOTALL)
    return " ".join(re.sub("<[^>]*>", " ", section[0]).split())


def test_it_is_the_same_in_every_process_and_needs_no_torch():
    program = """
import sys
from surgscribe.review import sheets, subtitles
from surgscribe.review.report import render_report
from tests.review import timelines
t = timelines.operation(200, with_phases=False)
print(render_report(t, timelines.key_frames(t)), sheets.segments_csv(t), sheets.totals_csv(t))
assert "torch" not in sys.modules
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-X", "utf8", "-c", program], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second


def test_it_holds_no_source_key_or_picture_metadata():
    timeline = timelines.short(source="../ward/Jane Doe.mp4", key="k3y-0f-w0rk")
    exif = Image.Exif()
    exif[0x010E] = "Jane Doe"
    picture = timelines.jpeg(exif=exif, comment="Jane Doe")
    page = render_report(timeline, {1.0: picture}, evidence_pictures={"case_1/0": picture})
    assert picture.count(b"Jane") == 2
    assert [b"Jane" in embedded for embedded in pictures_in(page)] == [False]
    assert "Jane" not in page
    assert "k3y-0f-w0rk" not in page


def test_evidence_names_no_training_video():
    ids = ["home/ward/Roe_Ann/000016", "Poe_Tim/Poe_Tim_3", "home/ward/Roe_Ann/000017"]
    evidence = [Evidence(id=name, caption="A hook", similarity=1) for name in ids]
    segment = Segment(start=0, end=1, caption="A hook", evidence=evidence)
    page = render_report(timelines.timeline([segment]), {})
    assert not re.search("Roe_Ann|Poe_Tim|home/ward", page)
    assert re.findall(r"training video \d[^\"]*", page) == [
        *("training video 1, frame 16", "training video 2", "training video 1, frame 17")
    ]


@pytest.mark.parametrize(
    ("warning", "shown"),
    [
        ("/data/Jane Doe/a.mp4 ends early, at 25 frames/s.", "a.mp4 ends early, at 25 frames/s."),
        (r"Cannot read C:\ward 3\Jane\a.png. Skipped.", "Cannot read a.png. Skipped."),
        ("../ward/frames has gaps at 1 frame/s.", "frames has gaps at 1 frame/s."),
        ("Black and/or censored: 3 / 4.", "Black and/or censored: 3 / 4."),
    ],
)
def test_warnings_lose_the_folders_of_their_paths(warning, shown):
    assert caveats(timelines.short(warnings=[warning])).endswith(f"Warning {shown}")


def test_a_video_is_named_without_its_folder():
    with pytest.raises(SurgscribeError, match="give only its name"):
        render_report(timelines.short(), {}, video="/data/case.mp4")


@pytest.mark.parametrize("address", ["/data/a.mp4", "//host/a", "https://host/a", r"C:\a.mp4"])
def test_the_addresses_of_parts_are_relative(address):
    with pytest.raises(SurgscribeError, match="relative to the report"):
        render_report(timelines.short(), {}, video=[address])


def test_each_part_needs_an_address():
    with pytest.raises(SurgscribeError, match="one for each"):
        render_report(timelines.short(parts=(0, 5)), {}, video=["1.mp4"])


def test_anonymous_evidence_keeps_its_number():
    evidence = [Evidence(id="training video 3/000012", caption="A hook", similarity=1)]
    segment = Segment(start=0, end=1, caption="A hook", evidence=evidence)
    assert "training video 3, frame 12" in render_report(timelines.timeline([segment]), {})


def test_only_pictures_of_described_segments_and_their_evidence_are_kept():
    face = Segment(start=1, end=2, status="unfamiliar", key_frame=1.5, caption="A nurse")
    timeline = timelines.timeline([timelines.segment(0, 1, timelines.CUT), face])
    other = {"another": timelines.jpeg()}
    page = render_report(timeline, timelines.key_frames(timeline), evidence_pictures=other)
    assert len(pictures_in(page)) == 1
    assert "nurse" not in page


def test_unlikely_alternatives_and_unstated_parts_stay_out_of_the_page():
    page = render_report(timelines.cautious(), {})
    assert "stapler" not in page
    assert "unspecified" not in page


def test_many_pictures_shrink_to_the_budget(monkeypatch):
    noise = np.random.default_rng(0).integers(0, 255, (4, 300, 600, 3), np.uint8)
    frames = []
    for pixels in noise:
        Image.fromarray(pixels).save(stream := io.BytesIO(), "JPEG")
        frames.append(stream.getvalue())

    def sizes():
        found = [base64.b64decode(text) for text in pictures.embedded(frames)]
        return {Image.open(io.BytesIO(one)).size for one in found}, sum(map(len, found))

    assert sizes()[0] == {(600, 300)}
    monkeypatch.setattr(pictures, "BUDGET", sum(map(len, frames)) / 4)
    assert sizes()[0] == {(300, 150)}
    assert sizes()[1] < pictures.BUDGET


def test_it_says_how_far_to_trust_it():
    names = {"model": "m", "encoder": "e", "space": "s"}
    assert "Accuracy Not measured." in caveats(timelines.short())
    assert "held out" not in caveats(timelines.short())
    seen = Origin(kind="captioner", held_out=False, **names)
    assert "Not held out" in caveats(timelines.short(origin=seen))
    zero_shot = Origin(kind="zero-shot", accuracy="Right half the time.", **names)
    assert "Zero-shot accuracy Right half" in caveats(timelines.phases_only(origin=zero_shot))


def test_evidence_supports_no_more_than_is_stated():
    supports = Triplet("hook", "dissect", "liver")
    evidence = [Evidence("a/1", "A hook", 1, supports)]
    stated = [Claim("hook", "dissect", UNSPECIFIED, 0.9)]
    segment = Segment(start=0, end=1, caption="A hook", triplets=stated, evidence=evidence)
    page = render_report(timelines.timeline([segment]), {})
    assert re.search(r'"supports":\{"instrument":\d+,"action":\d+,"target":null', page)
