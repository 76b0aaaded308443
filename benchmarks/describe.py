"""`describe` on 1080p video as a whole process: speed against real time, and memory.

    python -m benchmarks.describe MODEL [SECONDS...]

MODEL is a folder that `train` wrote from CholecT50. The video is that of `benchmarks.video`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.video import encode_seed, repeat


def as_process(*arguments):
    """Seconds, processor seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    model, lengths = sys.argv[1], [int(seconds) for seconds in sys.argv[2:]] or [60, 600, 1800]
    print("| video | seconds | x real time | cores busy | peak MB | frames described |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        seed, out = encode_seed(Path(name, "seed.mp4"), b_frames=3), Path(name, "out")
        for length in lengths:
            video = repeat(seed, length)
            wall, busy, peak = as_process(
                "-m", "surgscribe", "describe", model, video, "--out", out
            )
            lines = (out / video.stem / "frames.jsonl").read_text().splitlines()
            count = sum(bool(json.loads(line)["triplets"]) for line in lines)
            print(
                f"| {length} s | {wall:.1f} | {length / wall:.1f} | {busy / wall:.2f} | {peak:.0f} "
                f"| {count} |"
            )


if __name__ == "__main__":
    main()
