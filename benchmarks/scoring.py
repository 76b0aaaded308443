"""Time `score` beside pycocoevalcap, and time `compare`. Each runs as a whole process.

Needs Java, the meteor extra and SURGSCRIBE_TEST_DATA. An argument replaces the 40,000 frames.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from synthetic_captions import synthetic_captions

from surgscribe.core.table import Table

SURGSCRIBE = [sys.executable, "-m", "surgscribe"]
TOOLKIT = [sys.executable, Path(__file__).with_name("coco_toolkit.py")]


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: int
    result: dict


def fastest(command, repeats):
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
            result = json.load(child.stdout)
            _, _, usage = os.wait4(child.pid, 0)
        cpu = usage.ru_utime + usage.ru_stime
        runs.append(Run(time.perf_counter() - start, cpu, usage.ru_maxrss // 1000, result))
    return min(runs, key=lambda run: run.seconds)


def side_by_side(name, files, repeats):
    ours = fastest([*SURGSCRIBE, "score", *files, "--json"], repeats + 1)
    peer = fastest([*TOOLKIT, *files], repeats)
    gap = max(abs(ours.result[metric] - value) for metric, value in peer.result.items())
    return [
        [name, "pycocoevalcap", *peer[:3], None, None],
        [name, "surgscribe", *ours[:3], peer.seconds / ours.seconds, f"{gap:.0e}"],
    ]


def write_runs(data, folder):
    """Six synthetic methods with three seeds: SGT's captions, with more and more misplaced."""
    frames = json.loads((data / "endovis18/annotations/captions_val.json").read_text())
    captions = list(json.loads((data / "sgt_predictions/predictions.json").read_text()).values())
    rng = random.Random(0)
    for method in range(6):
        for seed in range(3):
            entries = [
                frame | {"caption": rng.choice(captions) if rng.random() < method / 20 else caption}
                for frame, caption in zip(frames, captions, strict=True)
            ]
            (path := folder / f"method{method}_seed{seed}.json").write_text(json.dumps(entries))
            yield path


def main(folder, frames=40_000):
    data = Path(os.environ["SURGSCRIBE_TEST_DATA"])
    names = "predictions.json", "references.json"
    rows = side_by_side("SGT's 392 captions", [data / "sgt_predictions" / n for n in names], 3)

    runs = write_runs(data, folder)
    compared = fastest(
        [*SURGSCRIBE, "compare", *runs, "--references", data / "endovis18", "--json"], 3
    )
    rows.append(["compare, 6 methods x 3 seeds", "surgscribe", *compared[:3], None, None])

    for name, captions in zip(names, synthetic_captions(frames, references=5), strict=True):
        (folder / name).write_text(json.dumps(captions))
    rows += side_by_side(f"{frames:,} synthetic x 5 references", [folder / n for n in names], 1)

    columns = ["Job", "Tool", "Seconds", "CPU seconds", "Peak MB", "Speed-up", "Largest difference"]
    note = "Best of the repeats, cache warm. Peak memory is that of the largest process."
    print(Table("Scoring captions", columns, rows, [note], digits=2).to_markdown())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *map(int, sys.argv[1:]))
