import shutil
import subprocess

import pytest

from surgscribe.review.subtitles import to_webvtt
from tests.review import timelines
from tests.review.timelines import HOSTILE, segment, stating

ON_ONE_LINE = [" ".join(text.split()) for text in HOSTILE]


def test_only_described_segments_get_cues():
    times = [line for line in to_webvtt(timelines.short()).splitlines() if "-->" in line]
    assert [(time[6:8], time[23:25]) for time in times] == [
        *[("00", "02"), ("04", "06"), ("06", "08"), ("08", "09"), ("10", "12")]
    ]


@pytest.mark.parametrize(
    ("claims", "cue"),
    [
        ([("hook", 0.748)], "Said"),
        ([("hook", 0.7), ("grasper", 0.6)], "Said (unsure)"),
        ([("hook dissect", 0.3), ("grasper", 0.9)], "Said (very unsure about the hook)"),
        ([("grasper", 0.9), ("grasper", 0.6)], "Said (unsure about one grasper)"),
        ([("a", 0.6), ("b", 0.3)], "Said (unsure about the a, very unsure about the b)"),
    ],
)
def test_a_cue_names_what_is_unsure(claims, cue):
    assert to_webvtt(timelines.timeline([stating(0, 1, "Said", *claims)])).endswith(f"\n{cue}\n")


def test_without_statements_only_a_phase_can_be_unsure():
    captions = "Wound closure", "Nothing can be said for sure"
    segments = [stating(0, 1, text, phase="wound_closure", confidence=0.6) for text in captions]
    cues = to_webvtt(timelines.timeline(segments)).splitlines()[5::3]
    assert cues == ["Wound closure (unsure)", "Nothing can be said for sure"]


def test_rounding_carries_into_minutes_and_hours():
    text = to_webvtt(timelines.timeline([segment(59.9996, 3599.9999, caption="Cutting")]))
    assert text.endswith("\n\n00:01:00.000 --> 01:00:00.000\nCutting\n")


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="FFmpeg is not on PATH")
def test_ffmpeg_reads_hostile_captions_as_text(tmp_path):
    path = tmp_path / "captions.vtt"
    path.write_text(to_webvtt(timelines.hostile()), "utf-8")
    script = subprocess.check_output(["ffmpeg", "-v", "error", "-i", path, "-f", "ass", "-"])
    lines = [line for line in script.decode().splitlines() if line.startswith("Dialogue")]
    cues = [line.split(",", 9) for line in lines]
    assert [cue[1:3] for cue in cues] == [[f"0:00:0{n}.00", f"0:00:0{n + 1}.00"] for n in range(6)]
    # FFmpeg escapes braces in its own way.
    assert [cue[9] for cue in cues if "{" not in cue[9]] == [t for t in ON_ONE_LINE if "{" not in t]
