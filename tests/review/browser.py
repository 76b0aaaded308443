"""Open reports from disk in the Chromium on PATH."""

import shutil
from contextlib import contextmanager

import pytest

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
