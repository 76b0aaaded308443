"""Fixtures for the report's browser tests."""

from urllib.parse import quote, urljoin

import pytest

from surgscribe.review.report import render_report
from tests.review import timelines
from tests.review.browser import LAPTOP, SHORT, VIDEO, chromium, until, write_clip


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("reports") / VIDEO).parent


@pytest.fixture(scope="module")
def tab():
    with chromium() as browser:
        yield browser.new_page()


@pytest.fixture
def problems():
    return []


@pytest.fixture
def show(tab, folder, problems, request):
    """Open a timeline's report. Nothing but it and its video may be asked for."""
    allowed = set()

    def note_request(request):
        if request.url.split("#")[0] not in allowed and not request.url.startswith("blob:"):
            problems.append(request.url)

    listeners = {
        "console": lambda message: problems.append(message.text),
        "pageerror": lambda error: problems.append(str(error)),
        "request": note_request,
    }

    def open_report(timeline=SHORT, at="", *, size=(64, 36), window=LAPTOP, server=None, **options):
        path = folder / f"{request.node.name}.html"
        pictures = timelines.key_frames(timeline, size) if size else {}
        path.write_text(render_report(timeline, pictures, **options), "utf-8")
        video = options.get("video", [])
        names = [path.name, *([video] if isinstance(video, str) else video)]
        home = server or f"{folder.as_uri()}/"
        allowed.update(urljoin(home, quote(name)) for name in names)
        tab.set_viewport_size(window)
        tab.goto(home + quote(path.name) + at)
        if options.get("video"):
            until(tab, "player.playable || !byId('video-note').hidden")
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_report
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert problems == []
