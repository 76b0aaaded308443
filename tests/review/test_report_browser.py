"""The report in headless Chromium. Every test also checks for errors and requests."""

import pytest

from surgscribe.core.timeline import Segment
from surgscribe.review.subtitles import to_webvtt
from tests.review import timelines
from tests.review.browser import (
    LAPTOP,
    PHONE,
    SHORT,
    VIDEO,
    click_timeline,
    cues,
    listed,
    texts,
    until,
    until_frame,
    write_clip,
)


def test_the_timeline_seeks_the_video_and_its_captions(show):
    page = show(video=VIDEO)
    click_timeline(page, 6.55 / 12)
    until_frame(page, 65)
    assert cues(page) == [SHORT.segments[3].caption] == [page.inner_text("#caption")]
    click_timeline(page, 3.05 / 12)
    until_frame(page, 30)
    assert cues(page) == []
    assert "black or censored" in page.inner_text("#caption")
    click_timeline(page, 9.5 / 12)
    assert page.inner_text("#caption") == "No frames at this time"


def test_playing_moves_the_report_along(show):
    page = show(at="#t=5.8", video=VIDEO)
    page.keyboard.press("Space")
    until(page, "byId('caption').textContent.includes('scissors')")
    page.keyboard.press("Space")
    assert page.evaluate("video.paused")


def test_times_count_from_the_first_frame(show, folder):
    page = show(at="#t=4.55", video=write_clip(folder / "late.webm", first=5).name)
    until_frame(page, 45)
    assert cues(page) == [SHORT.segments[2].caption]
    assert page.inner_text("#time") == "0:04"


def test_links_open_at_their_time(show):
    page = show(at="#t=10.55", video=VIDEO)
    until_frame(page, 105)
    for fragment, time in [("t=4.25", "0:04"), ("t=soon", "0:04"), ("t=999", "0:12")]:
        page.goto(f"{page.url.split('#')[0]}#{fragment}")
        until(page, f"byId('time').textContent === '{time}'")
    page.click("#summary a >> text=Clipping")
    until_frame(page, 40)
    page.click("#next")
    until(page, "location.hash === '#t=6'")


@pytest.mark.parametrize("content", [None, b"not a video"], ids=["missing", "unplayable"])
def test_key_frames_stand_in_until_a_video_is_picked(show, folder, problems, content):
    name = "broken.mp4" if content else "missing.mp4"
    if content:
        (folder / name).write_bytes(content)
    page = show(at="#t=4.55", video=name)
    problems[:] = [problem for problem in problems if "ERR_FILE_NOT_FOUND" not in problem]
    assert page.is_visible("#stage #picture")
    assert page.is_hidden("#video")
    assert "Key frames are shown" in page.inner_text("#video-note")

    page.set_input_files("#file", folder / VIDEO)
    until(page, "player.playable")
    until_frame(page, 45)
    assert page.is_hidden("#video-note")
    assert page.is_visible("#moment #picture")


@pytest.fixture(scope="module")
def parts(folder):
    """Five seconds and seven, of which the second file's clock starts late."""
    (hidden := folder.parent / ".recordings").mkdir(exist_ok=True)
    write_clip(hidden / "2.webm", seconds=5)
    write_clip(hidden / "10.webm", seconds=7, first=3)
    return ["../.recordings/2.webm", "../.recordings/10.webm"]


def test_parts_seek_and_play_as_one_recording(show, parts):
    page = show(timelines.short(parts=(0, 5)), "#t=6.55", video=parts)
    assert "2 files joined" in page.inner_text("header")
    until_frame(page, 15)
    assert cues(page) == [SHORT.segments[3].caption]
    click_timeline(page, 4.75 / 12)
    until_frame(page, 47)
    assert cues(page) == [SHORT.segments[2].caption]
    page.click("#play")
    until(page, "state.time > 5.2 && !video.paused && video.src.endsWith('10.webm')")
    page.locator("#seek-bar").click(position={"x": 1, "y": 5})
    until(page, "state.time < 2 && !video.paused && video.src.endsWith('2.webm')")


def test_parts_that_are_not_there_can_be_picked(show, folder, parts, problems):
    page = show(timelines.short(parts=(0, 5)), "#t=6.55", video=[parts[0], "gone.webm"])
    problems[:] = [problem for problem in problems if "ERR_FILE_NOT_FOUND" not in problem]
    assert page.is_visible("#stage #picture")
    page.set_input_files("#file", [folder / part for part in reversed(parts)])
    until_frame(page, 15)
    assert page.is_hidden("#video-note")


def test_a_picked_video_of_another_length_is_doubted(show, folder):
    page = show()
    page.set_input_files("#file", write_clip(folder / "other.webm", seconds=3))
    until(page, "player.playable")
    assert "may be another recording" in page.inner_text("#video-note")


@pytest.mark.parametrize("size", [(64, 36), (36, 64), (120, 30)])
def test_boxes_lie_on_the_picture_whatever_its_shape(show, size):
    page = show(size=size)
    until(page, "keyFrame.style.getPropertyValue('--ratio')")
    picture, box = (page.locator(name).first.bounding_box() for name in ("#picture", ".box"))
    assert picture["width"] / picture["height"] == pytest.approx(size[0] / size[1], rel=0.01)
    assert picture["height"] <= page.locator(".area").bounding_box()["height"] + 1
    assert (box["x"] - picture["x"]) / picture["width"] == pytest.approx(0.1, abs=0.01)
    assert (box["y"] - picture["y"]) / picture["height"] == pytest.approx(0.2, abs=0.01)
    assert box["height"] / picture["height"] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("window", [LAPTOP, PHONE])
def test_long_tags_stay_in_the_picture_and_apart(show, window):
    names = ("Pince à préhension fenêtrée", "Clip Applier (10 mm), reusable")
    triplets = [timelines.CLIP._replace(instrument=name) for name in names]
    page = show(
        timelines.timeline([timelines.segment(0, 2, *triplets, caption="A")]), window=window
    )
    until(page, "keyFrame.style.getPropertyValue('--ratio')")
    frame = page.locator("#key-frame").bounding_box()
    first, second = (tag.bounding_box() for tag in page.locator(".tag").all())
    assert second["y"] >= first["y"] + first["height"] > frame["y"]
    assert second["x"] + second["width"] <= frame["x"] + frame["width"] + 0.5


def test_at_a_segments_start_only_its_own_caption_shows(show):
    page = show(at="#t=6", video=VIDEO)
    until(page, "video.currentTime === 6 && !video.seeking && player.track?.activeCues.length")
    assert cues(page) == [page.inner_text("#caption")]


def test_a_segment_shows_its_graph_alternatives_and_evidence(show):
    page = show(at="#t=4", evidence_pictures={"case_1/1": timelines.jpeg(size=(20, 10))})

    assert texts(page, "#targets .group") == ["retract gallbladder", "clip cystic duct"]
    assert page.locator("#edges path").count() == 2
    assert texts(page, "#facts li") == [
        "grasper retract gallbladder 80%",
        "clipper clip cystic duct 80%",
    ]
    assert texts(page, "#alternatives li") == ["scissors cut cystic artery 25%"]
    assert texts(page, "#precedents .quiet") == [
        f"training video 1, frame {n} similarity 0.70" for n in (0, 1)
    ]
    until(page, "document.querySelector('#precedents li:last-child img').naturalWidth === 20")


def test_filtering_by_words(show):
    page = show()
    for words, starts in {
        "clip applier": ["0:04"],
        "DIVIDING the cystic artery": ["0:06"],
        "dissects": ["0:00", "0:10"],
        "gall bladder hook": ["0:10"],
        # Not 0:00, where a grasper retracts while a hook dissects the cystic duct.
        "dissecting the gallbladder": ["0:10"],
        "calot": ["0:00"],
        "censored": ["0:02"],
        "stapler": [],
        "(.*": [],
    }.items():
        page.fill("#words", words)
        assert listed(page) == starts, words
    page.fill("#words", "grasper and clipper")
    assert listed(page) == ["0:04"]
    assert "1 of 6 segments" in page.inner_text("#count")
    assert "in separate statements" in page.inner_text("#count")


def test_filtering_by_class(show):
    page = show()
    page.select_option("#by-action", label="dissect")
    assert listed(page) == ["0:00", "0:10"]
    assert page.get_attribute(".matches path", "d") == "M0 0H2V1H0zM10 0H12V1H10z"
    page.select_option("#by-phase", label="Gallbladder dissection")
    page.click("#rows .row")
    assert page.inner_text("#time") == "0:10"
    page.select_option("#by-instrument", label="grasper")
    assert listed(page) == []
    page.click("#clear")
    assert len(listed(page)) == 6


def test_the_keyboard_alone_is_enough(show):
    page = show(video=VIDEO)

    def time_after(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.inner_text("#time")

    assert time_after("ArrowRight", "ArrowRight") == "0:04"
    assert time_after("]") == "0:10"
    assert time_after("ArrowLeft") == "0:08"
    assert time_after("/", *"hook", "Enter") == "0:00"
    assert time_after("ArrowDown") == "0:10"
    assert time_after("Escape", "ArrowUp") == "0:08"
    assert time_after("Home", "v") == "0:00"
    assert page.is_visible("#stage .box >> nth=0")
    time_after("b")
    assert page.is_hidden("#stage .box >> nth=0")
    assert time_after("Shift+Tab", "ArrowRight") == "0:00"
    assert page.is_visible("#totals")
    time_after("?")
    assert page.is_visible("#keys")
    time_after("Enter")
    assert page.is_hidden("#keys")


def test_hostile_text_stays_text(show):
    page = show(timelines.hostile(), video=VIDEO)
    assert page.text_content("h1") == " ".join(timelines.HOSTILE)
    for time, text in enumerate(timelines.HOSTILE):
        click_timeline(page, (time + 0.5) / len(timelines.HOSTILE))
        until(page, "!video.seeking")
        assert cues(page) == [" ".join(text.split())]
        for selector in ("#caption", "#facts .chip", ".action", ".target", "#precedents q"):
            assert page.text_content(selector) == text
        assert text in page.text_content(".caveats")
    page.fill("#words", timelines.HOSTILE[1])
    assert listed(page) == ["0:01"]
    assert page.evaluate("window.attacked") is None
    assert page.locator("img[src=x]").count() == 0


def test_the_policy_stops_foreign_code(show, problems):
    page = show()
    attack = "document.body.setAttribute('onclick', 'window.attacked = 1')"
    with pytest.raises(Exception, match="TrustedScript"):
        page.evaluate(attack)
    page.evaluate("document.body.append(element('style', '', 'h1 { display: none }'))")
    assert page.is_visible("h1")
    assert any("Content Security Policy" in problem for problem in problems)
    problems.clear()


@pytest.mark.parametrize(
    ("timeline", "lanes", "choices"),
    [
        (SHORT, ["Phase", "grasper", "hook", "scissors", "clipper"], 4),
        (timelines.timeline([timelines.segment(0, 5, timelines.CUT)]), ["Frames", "scissors"], 3),
        (timelines.timeline([timelines.segment(0, 5, phase="a")], "probe"), ["Phase", "A"], 1),
        (timelines.timeline([Segment(start=0, end=5, status="unfamiliar")]), ["Frames"], 0),
        (timelines.timeline([]), ["Frames"], 0),
    ],
    ids=["full", "no phases", "phases only", "nothing described", "no frames"],
)
def test_each_kind_of_timeline_fits_a_phone(show, timeline, lanes, choices):
    page = show(timeline, window=PHONE)
    assert page.locator("#lane-names div:visible").all_text_contents() == lanes
    assert page.locator("select:visible").count() == choices
    assert page.is_visible("#evidence") == (choices > 1)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_a_thin_segment_of_a_sparse_folder_can_be_clicked(show):
    segments = [timelines.segment(time, time + 1, timelines.CUT) for time in (0, 5000, 9999)]
    page = show(timelines.timeline(segments))
    click_timeline(page, 0.497)
    assert page.inner_text("#time") == "1:23:20"
    assert "No frames" in page.inner_text("#legend")


def test_four_hours_need_few_elements(show):
    timeline = timelines.operation()
    page = show(timeline, "#t=14399", size=None)
    page.click("#segments-tab")
    until(page, "byId('row-2999')")
    assert page.locator(".row").count() < 30
    for _ in range(5):
        page.click("#zoom-in")
    assert page.evaluate("lanes.clientWidth / laneWindow.clientWidth") == pytest.approx(32, 0.01)
    assert 0 < page.locator("#playhead").bounding_box()["x"] < LAPTOP["width"]
    page.fill("#words", "rinsing")
    count = sum(timelines.RINSE in (f.triplet for f in s.triplets) for s in timeline.segments)
    assert page.inner_text("#count").startswith(f"{count} of 3,000 segments")


def test_printing_has_the_summary_totals_and_filtered_segments(show):
    pdfium = pytest.importorskip("pypdfium2")
    page = show()
    page.fill("#words", "hook")
    sheets = list(pdfium.PdfDocument(page.pdf()))
    texts = [" ".join(sheet.get_textpage().get_text_bounded().split()) for sheet in sheets]
    assert all("Not for clinical decisions" in text for text in texts)
    for wanted in ("Clipping and cutting, 5 s", "INSTRUMENTS IN VIEW", "2 of 6 segments"):
        assert wanted in " ".join(texts)
    assert SHORT.segments[5].caption in " ".join(texts)
    assert SHORT.segments[2].caption not in " ".join(texts)
    images = [o for sheet in sheets for o in sheet.get_objects() if isinstance(o, pdfium.PdfImage)]
    assert len(images) == 2


def test_chromium_parses_the_subtitle_file(tab):
    timeline = timelines.hostile()
    tab.goto("about:blank")
    parsed = tab.evaluate(
        """(text) => new Promise((resolve, reject) => {
            const track = document.createElement("track");
            document.body.appendChild(document.createElement("video")).append(track);
            track.onerror = reject;
            track.onload = () => resolve([...track.track.cues].map(
                (cue) => [cue.startTime, cue.endTime, cue.getCueAsHTML().textContent]));
            track.src = URL.createObjectURL(new Blob([text], { type: "text/vtt" }));
            track.track.mode = "hidden";
        })""",
        to_webvtt(timeline),
    )
    assert parsed == [[s.start, s.end, " ".join(s.caption.split())] for s in timeline.segments]
