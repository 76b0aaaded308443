"""The report of a four-hour operation: its size, and how soon it answers in headless Chromium.

The timeline is synthetic, and its key frames are the real frames of `SURGSCRIBE_TEST_DATA`.
Run it from the repository's root as `python -m benchmarks.report`.
"""

import io
import os
import statistics
import tempfile
import time
from pathlib import Path

from PIL import Image

from surgscribe.review.report import render_report
from tests.review import timelines
from tests.review.browser import chromium

LOADS = 5
MEASURE = """() => {
  const timed = (act) => {
    const start = performance.now();
    act();
    document.body.getBoundingClientRect();
    return performance.now() - start;
  };
  const filter = (words) => timed(() => { byId("words").value = words; applyFilter(); });
  return {
    "First content shown": performance.getEntriesByName("first-contentful-paint")[0].startTime,
    "Loaded with all key frames": performance.getEntriesByType("navigation")[0].loadEventEnd,
    "First filter, with layout": filter("clipping the cystic duct"),
    "Later filter, with layout": filter("hook"),
    "Seek, with layout": timed(() => seek(9000)),
  };
}"""


def key_frame(path: Path) -> bytes:
    with Image.open(path) as image:
        image.thumbnail((512, 512))
        image.save(stream := io.BytesIO(), "JPEG", quality=80)
    return stream.getvalue()


def main() -> None:
    files = sorted(Path(os.environ["SURGSCRIBE_TEST_DATA"], "cholect50").rglob("*.jpg"))
    frames = [key_frame(file) for file in files[::4]]
    timeline = timelines.operation(count=3000, duration=4 * 3600)
    # A byte string that repeats would be embedded once, so each gets its own ending.
    key_frames = {
        segment.key_frame: frames[place % len(frames)] + str(place).encode()
        for place, segment in enumerate(timeline.segments)
        if segment.described
    }
    start = time.process_time()
    report = render_report(timeline, key_frames).encode()
    seconds = time.process_time() - start

    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        path = Path(folder, "report.html")
        path.write_bytes(report)
        runs = []
        for _ in range(LOADS):
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            page.goto(path.as_uri())
            page.wait_for_timeout(500)
            runs.append(page.evaluate(MEASURE))
            page.close()

    print("| 4 hours, 3,000 segments | |\n|---|---:|")
    print(f"| Writing it, CPU time | {seconds:.1f} s |\n| Size | {len(report) / 1e6:.0f} MB |")
    for name in runs[0]:
        print(f"| {name}, median | {statistics.median(run[name] for run in runs):.0f} ms |")


if __name__ == "__main__":
    main()
