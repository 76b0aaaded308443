"""`describe` on 1080p video as a whole process: speed against real time, and memory.

    python -m benchmarks.describe MODEL [SECONDS...] [--beside PYTHON MODEL]

MODEL is a folder that `train` wrote from CholecT50. The video is that of `benchmarks.video`.
--beside takes turns with another release: the Python that has it, and a model that it trained.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.video import encode_seed, repeat


def as_process(*arguments, python=sys.executable):
    """Seconds, processor seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen([python, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("seconds", type=int, nargs="*", default=[60, 600, 1800])
    parser.add_argument("--beside", nargs=2)
    options = parser.parse_args()
    releases = {"this": (sys.executable, options.model), "other": options.beside}
    print("| video | release | seconds | x real time | cores busy | peak MB | frames described |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        seed = encode_seed(Path(name, "seed.mp4"), b_frames=3)
        for length in options.seconds:
            video = repeat(seed, length)
            for release, (python, model) in filter(lambda pair: pair[1], releases.items()):
                out = Path(name, release)
                command = "-m", "surgscribe", "describe", model, video, "--out", out
                wall, busy, peak = as_process(*command, python=python)
                lines = (out / video.stem / "frames.jsonl").read_text().splitlines()
                count = sum(json.loads(line)["status"] == "described" for line in lines)
                print(
                    f"| {length} s | {release} | {wall:.1f} | {length / wall:.1f} "
                    f"| {busy / wall:.2f} | {peak:.0f} | {count} |"
                )


if __name__ == "__main__":
    main()
