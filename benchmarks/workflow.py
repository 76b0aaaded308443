"""Time `score-labels` beside scikit-learn and ivtmetrics, each as a whole process.

Needs SURGSCRIBE_TEST_DATA. An argument names a Python that has ivtmetrics 0.1.5 and
scikit-learn 1.5.2; without it the triplets have no peer.
"""

import os
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from scoring import SURGSCRIBE, fastest

from surgscribe.core.table import Table

IVTMETRICS = """
import json, sys, pathlib, ivtmetrics, numpy as np
metric = ivtmetrics.Recognition(100)
for path in pathlib.Path(sys.argv[1]).iterdir():
    files = (pathlib.Path(sys.argv[2], path.name), path)
    metric.update(*(np.loadtxt(file, delimiter=",")[:, 1:] for file in files))
    metric.video_end()
keys = {"map": "ivt"} | {f"map_{part}": part for part in ("i", "v", "t", "iv", "it")}
print(json.dumps({key: metric.compute_video_AP(part)["mAP"] for key, part in keys.items()}))
"""


def side_by_side(name, files, task, peer_name, peer_command, repeats):
    ours = fastest([*SURGSCRIBE, "score-labels", *files, "--task", task, "--json"], 3)
    if peer_command is None:
        return [[name, "surgscribe", *ours[:3], None, None]]
    peer = fastest([*peer_command, *files], repeats)
    gap = max(abs(ours.result[metric] - value) for metric, value in peer.result.items())
    return [
        [name, peer_name, *peer[:3], None, None],
        [name, "surgscribe", *ours[:3], peer.seconds / ours.seconds, f"{gap:.0e}"],
    ]


def write_synthetic_scores(truth, folder):
    folder.mkdir()
    random = np.random.default_rng(0)
    for path in sorted(truth.iterdir()):
        rows = np.loadtxt(path, delimiter=",")
        rows[:, 1:] = 0.2 * rows[:, 1:] + random.random(rows[:, 1:].shape)
        np.savetxt(folder / path.name, rows, ["%d"] + ["%.5f"] * 100, delimiter=",")
    return folder


def main():
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        for name in ("tmrnet_predictions", "peskavlp"):
            path = Path(os.environ["SURGSCRIBE_TEST_DATA"], "labels", f"{name}.tar.xz")
            with tarfile.open(path) as archive:
                archive.extractall(root, filter="data")
        phases = [root / "tmrnet_predictions" / side for side in ("phase", "gt-phase")]
        truth = root / "peskavlp/downstream_datasets/CholecT50-challenge-train/triplet"
        triplets = [write_synthetic_scores(truth, root / "scores"), truth]
        scikit_learn = [sys.executable, Path(__file__).with_name("sklearn_phases.py")]
        ivtmetrics = [sys.argv[1], "-c", IVTMETRICS] if sys.argv[1:] else None
        rows = [
            *side_by_side(
                "TMRNet, 98,234 frames", phases, "phase", "scikit-learn", scikit_learn, 3
            ),
            *side_by_side(
                "triplets, 21,251 frames", triplets, "triplet", "ivtmetrics", ivtmetrics, 1
            ),
        ]
    columns = ["input", "tool", "seconds", "CPU seconds", "MB", "times as fast", "largest gap"]
    note = (
        "The triplet scores are synthetic and their labels real. surgscribe also gives intervals, "
        "floors, pooled and per-class figures in that time."
    )
    print(Table("Workflow metrics", columns, rows, [note], digits=2).to_markdown())


if __name__ == "__main__":
    main()
