"""In the browser: how far to trust the report, and that its controls do what they seem to."""

import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from surgscribe.core.timeline import Span
from tests.review import timelines
from tests.review.browser import (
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
from tests.review.timelines import segment, stating
from tests.video.clips import write_video

CAUTIOUS = timelines.cautious()


def style(page, selector, name):
    script = "(nodes, name) => nodes.map((node) => getComputedStyle(node)[name])"
    return page.locator(selector).evaluate_all(script, name)


def test_unsure_statements_look_unsure(show):
    page = show(CAUTIOUS, video=VIDEO)
    assert texts(page, "#facts li") == [
        "grasper retract gallbladder 90%",
        "hook dissect unsure 60%",
    ]
    assert page.inner_text("#doubt") == "unsure about the hook"
    assert texts(page, "#targets .group") == ["retract gallbladder", "dissect? target not stated"]
    assert style(page, "#edges path", "strokeDasharray") == ["none", "4px, 4px"]
    until(page, "player.track.activeCues.length")
    assert cues(page) == [f"{CAUTIOUS.segments[0].caption} (unsure about the hook)"]
    page.click("#next")
    assert texts(page, "#facts li") == ["grasper in view 90%"] * 2
    assert style(page, ".box", "borderStyle") == ["solid"] * 2
    assert texts(page, "#phase") == ["Gallbladder packaging unsure"]
    page.click("#next")
    assert style(page, ".box", "borderStyle") == ["dashed"]
    assert texts(page, ".tag small") == ["very unsure"]
    page.click("#segments-tab")
    until(page, "byId('row-2')")
    assert texts(page, ".row .details .doubt") == ["partly unsure", "very unsure"]


def test_lanes_are_striped_where_unsure_and_solid_only_for_stated_work(show):
    page = show(CAUTIOUS)
    assert [image != "none" for image in style(page, ".band", "backgroundImage")] == [0, 1, 0]

    def drawn(lane):
        paths = page.locator(".lane").nth(lane).locator("svg:has([d^=M])").all()
        return {
            p.get_attribute("class").strip(): p.locator("path").get_attribute("d") for p in paths
        }

    assert drawn(2) == {"in-view": "M0 0H6V1H0z", "": "M0 0H4V1H0z"}
    assert drawn(3).keys() == {"in-view", "in-view unsure", "unsure"}
    assert "none" not in style(page, ".lane svg.unsure", "maskImage")
    assert "Unsure" in page.inner_text("#legend")


def test_only_a_few_alternatives_show_and_none_repeats(show):
    assert texts(show(CAUTIOUS), "#alternatives li") == [
        *("hook dissect gallbladder 40%", "bipolar coagulate 28%", "irrigator in view 20%")
    ]


def test_a_model_without_actions_offers_none(show):
    page = show(timelines.timeline([stating(0, 2, "A hook is in view", ("hook", 0.9))]))
    assert texts(page, "#legend li") == ["In view"]
    assert page.is_hidden("#targets")
    assert page.locator("select:visible").count() == 1


@pytest.mark.parametrize("kind", ["captioner", "probe"])
def test_a_phones_first_screen_has_the_accuracy_a_notice_and_the_summary(show, kind):
    accuracy = (
        "On 4 operations that it had not seen, 8 in 10 of this model's statements were right. "
        "It named the phase rightly 53% of the time."
    )
    origin = SHORT.origin.model_copy(update={"accuracy": accuracy, "kind": kind})
    notice = "This recording is unlike the videos that the model was trained on."
    page = show(timelines.short(origin=origin, warnings=[notice]), window=PHONE)
    boxes = [
        page.locator(one).first.bounding_box() for one in ("#accuracy", "p.warning", "#summary li")
    ]
    assert [box["y"] for box in boxes] == sorted(box["y"] for box in boxes)
    assert boxes[-1]["y"] + boxes[-1]["height"] < 600
    page.click("#summary a >> nth=-1")
    assert 0 <= page.locator("#stage").bounding_box()["y"] < 600


@pytest.mark.parametrize(("width", "named"), [(1366, [1, 1, 1]), (280, [0, 0, 0])])
def test_a_phase_shows_its_whole_name_or_only_the_legends_number(show, width, named):
    page = show(CAUTIOUS, window={"width": width, "height": 700})
    assert texts(page, ".band b") == ["1", "2", "3"]
    for band, is_named in zip(page.locator(".band").all(), named, strict=True):
        outer, name = band.bounding_box(), band.locator(".name").bounding_box()
        assert (name["y"] < outer["y"] + outer["height"]) == is_named
        assert not is_named or name["x"] + name["width"] <= outer["x"] + outer["width"]
    assert texts(page, "#legend [data-number='2']") == ["Gallbladder packaging"]


def test_the_address_follows_playing_and_the_videos_own_seek_bar(show):
    page = show(at="#t=1", video=VIDEO)
    page.keyboard.press("Space")
    until(page, "linkedTime() > 1.1 && !video.paused")
    page.evaluate("video.pause(); video.currentTime = 10.5")
    until(page, "location.hash === '#t=10.5'")


def test_a_button_copies_the_link_to_the_present_moment(show):
    page = show(at="#t=1")
    page.click("#next")
    page.click("#copy")
    until(page, "byId('copied').textContent === 'Copied the link to 0:02'")
    page.focus("#words")
    page.keyboard.press("ControlOrMeta+v")
    assert page.input_value("#words") == f"{page.url.split('#')[0]}#t=2"


def test_links_take_times_as_people_write_them(show):
    page = show(timelines.timeline([segment(0, 4000)]), "#t=1:30")
    assert page.inner_text("#time") == "1:30"
    times = {"1:02:03.5": 3723.5, "1%3A05": 65, "1h2m": 3720, "90s": 90, "1:x": None, "": None}
    for written, seconds in times.items():
        assert page.evaluate(f"location.hash = 't={written}'; linkedTime()") == seconds


def test_filtering_by_an_instrument_finds_all_of_its_lane_and_says_why(show):
    glimpse = Span(name="hook", start=7, end=8, confidence=0.9)
    page = show(timelines.short(instruments=[*SHORT.instruments, glimpse]))
    reasons = [
        "hook → dissect → cystic duct",
        "hook in view 0:07 \N{EN DASH} 0:08",
        "hook → dissect → gallbladder",
    ]
    page.select_option("#by-instrument", label="hook")
    assert texts(page, "#rows .reason") == reasons
    page.click("#clear")
    page.fill("#words", "hooks")
    assert texts(page, "#rows .reason") == reasons
    page.click("#rows .row >> nth=1")
    assert page.inner_text("#time") == "0:07"


def test_words_for_work_do_not_match_through_a_phases_name(show):
    page = show()
    for words, starts in {
        "cut": ["0:06"],
        "clipping": ["0:04"],
        "calot hook": ["0:00"],
        "clipping and cutting": ["0:04", "0:06", "0:08"],
    }.items():
        page.fill("#words", words)
        assert listed(page) == starts, words
    assert texts(page, "#rows .reason") == ["phase: Clipping and cutting"] * 3


@pytest.mark.parametrize("control", ["#by-phase", "#next", "#totals-tab", "#video"])
def test_keys_do_the_same_after_a_click(show, control):
    page = show(video=VIDEO)
    box = page.locator(control).bounding_box()
    # The browser's own seek bar lies along the bottom of the video.
    x, y = (box["width"] * 0.2, box["height"] - 22) if control == "#video" else (9, 9)
    page.hover(control)
    page.click(control, position={"x": x, "y": y})
    if control == "#by-phase":
        page.keyboard.press("Enter")
    elif control != "#totals-tab":
        until(page, "state.segment.index === 1")
    start = page.evaluate("state.segment.index")
    page.keyboard.press("ArrowRight")
    until(page, "!video.seeking")
    time = SHORT.segments[start + 1].start
    assert page.evaluate("[state.time, video.currentTime, state.filtered]") == [time, time, False]
    page.keyboard.press("Space")
    until(page, f"video.currentTime > {time + 0.1}")
    page.keyboard.press("Space")
    assert page.evaluate("[video.paused, state.segment.index]") == [True, start + 1]


def test_a_control_that_was_tabbed_to_keeps_its_keys(show):
    page = show(video=VIDEO)
    page.focus("#previous")
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    assert page.evaluate("[video.paused, state.time]") == [True, 2]


@pytest.fixture
def server(folder):
    """Python's own, which ignores Range."""
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}/"
        http.shutdown()


@pytest.mark.parametrize("name", [VIDEO, "index at the end.mp4"])
def test_seeking_works_on_a_server_without_ranges(show, server, folder, name):
    if name != VIDEO:
        write_video(
            folder / name,
            codec="libvpx-vp9",
            rate=10,
            times=[n / 10 for n in range(120)],
            options={"deadline": "realtime"},
        )
    page = show(at="#t=10.55", video=name, server=server)
    until_frame(page, 105)
    click_timeline(page, 6.55 / 12)
    until_frame(page, 65)
    assert page.is_hidden("#video-note")


def test_key_frames_stand_in_for_a_video_too_large_to_copy(show, server, folder):
    os.truncate(write_clip(folder / "large.webm"), 600_000_000)
    page = show(at="#t=6", video="large.webm", server=server)
    until(page, "byId('video-note').textContent.includes('cannot seek')")
    page.click("#next")
    assert page.inner_text("#time") == "0:08"
    assert page.is_visible("#stage #picture")
