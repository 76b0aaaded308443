"""Open reports from disk in the Chromium on PATH."""

import io
import shutil
from contextlib import contextmanager

import pytest
from PIL import Image

from tests.review import timelines
from tests.video.clips import number_in, write_video

SHORT = timelines.short()
RATE = 10
VIDEO = "an <odd> #name?%41 é.webm"
LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 360, "height": 740}
NO_BACKGROUND_TRAFFIC = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)


@contextmanager
def chromium():
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    if not (program := next(filter(None, found), None)):
        pytest.skip("Chromium is not on PATH")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=NO_BACKGROUND_TRAFFIC)
        yield browser
        browser.close()


def until(page, condition):
    """Playwright's own wait evaluates strings in a way that the page's policy forbids."""
    for _ in range(1000):
        if page.evaluate(condition):
            return
        page.wait_for_timeout(20)
    pytest.fail(f"Never true: {condition}")


def write_clip(path, seconds=12, first=0):
    times = [first + frame / RATE for frame in range(seconds * RATE)]
    options = {"deadline": "realtime", "g": "10"}
    write_video(path, codec="libvpx", rate=RATE, times=times, options=options)
    return path


def until_frame(page, number):
    """Wait for the video to show the frame that spells `number`. Drawing lags behind a seek."""
    until(page, "player.playable && !video.seeking && video.readyState >= 2")
    page.evaluate("video.controls = false")
    box = page.locator("#video").bounding_box()
    width = box["height"] * 96 / 64
    box |= {"x": box["x"] + (box["width"] - width) / 2, "width": width}
    for _ in range(30):
        shown = number_in(Image.open(io.BytesIO(page.screenshot(clip=box))).resize((96, 64)))
        if shown == number:
            return
        page.wait_for_timeout(100)
    pytest.fail(f"The video shows frame {shown}, not {number}")


def cues(page):
    return page.evaluate("[...player.track.activeCues].map((c) => c.getCueAsHTML().textContent)")


def click_timeline(page, share):
    lanes = page.locator("#lanes")
    lanes.click(position={"x": lanes.bounding_box()["width"] * share, "y": 30})


def listed(page):
    """The start of each row."""
    return [text.split()[0] for text in page.locator("#rows .time").all_text_contents()]


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]
