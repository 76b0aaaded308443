"""Accuracy and segments a video of the phase decoder, beside no smoothing and a flat cost.

Needs SURGSCRIBE_TEST_DATA. Each half of the videos is decoded with what the other half taught.
"""

import os
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np

from surgscribe.core.table import Table
from surgscribe.datasets.labels import read_labels
from surgscribe.perception.phase_order import PhaseOrder


def tmrnet(root):
    """Times, true phases and chances for each video. The files hold only the best guess."""
    for path in sorted((root / "gt-phase").iterdir()):
        truth, said = (np.loadtxt(file, int) for file in (path, root / "phase" / path.name))
        yield truth[:, 0] / 25, truth[:, 1], np.eye(7)[said[:, 1]]


def with_errors(root):
    """Real labels. A fifth of the time, in bursts of about 12 s, a look-alike phase is said."""
    labels, random = read_labels(root, "phase"), np.random.default_rng(0)
    phases = len(labels.task.classes)
    alike = random.dirichlet(np.full(phases - 1, 0.5), phases)
    for video in labels.videos:
        said, start = video.labels.copy(), 0
        while (start := start + random.geometric(1 / 48)) < len(said):
            true, end = video.labels[start], start + random.geometric(1 / 12)
            said[start:end] = (true + 1 + random.choice(phases - 1, p=alike[true])) % phases
            start = end
        odds = np.exp(3 * np.eye(phases)[said] + random.normal(size=(len(said), phases)))
        yield labels.times(video), video.labels, odds / odds.sum(1, keepdims=True)


def learned(count=None, predictions=True):
    def fit(videos, phases):
        videos = videos[:count]
        chances = [video[2] for video in videos] if predictions else None
        return PhaseOrder.fit([video[:2] for video in videos], phases, chances)

    return fit


RULES = {
    "unsmoothed": lambda _, phases: PhaseOrder.flat(phases, 0),
    "flat cost": lambda _, phases: PhaseOrder.flat(phases, 12),
    "learned": learned(),
    "learned from 3 videos": learned(3),
    "learned from labels alone": learned(predictions=False),
    "from the labels of 1 video": learned(1, predictions=False),
}


def segments(labels):
    return 1 + np.count_nonzero(np.diff(labels))


def measure(videos, fit):
    halves, rows = (videos[: len(videos) // 2], videos[len(videos) // 2 :]), []
    for training, test in (halves, halves[::-1]):
        order = fit(training, training[0][2].shape[1])
        for times, truth, chances in test:
            started = time.process_time()
            said, sure = order.decode(times, chances, 1.0)
            seconds = (time.process_time() - started) * 3600 / len(times)
            back = said[-1] == 0 != truth[-1]
            rows.append([(said == truth).mean(), sure.mean(), segments(said), back, seconds])
    return np.mean(rows, axis=0).tolist()


def main():
    rows = []
    sets = {
        "tmrnet_predictions": tmrnet,
        "multibypass140": with_errors,
        "autolaparo_full": with_errors,
    }
    for name, read in sets.items():
        path = Path(os.environ["SURGSCRIBE_TEST_DATA"], "labels", f"{name}.tar.xz")
        with tempfile.TemporaryDirectory() as root, tarfile.open(path) as archive:
            archive.extractall(root, filter="data")
            videos = list(read(Path(root, name)))
        true = np.mean([segments(video[1]) for video in videos])
        rows.append([name, "truth", None, None, true, None, None])
        rows += [[name, rule, *measure(videos, fit)] for rule, fit in RULES.items()]
    columns = ["videos", "rule", "accuracy", "mean confidence", "segments a video"]
    columns += ["wrongly ends in the first phase", "CPU seconds an hour"]
    note = "TMRNet's predictions are real. The other two have real labels and synthetic errors."
    print(Table("Phase decoding", columns, rows, [note], digits=3).to_markdown())


if __name__ == "__main__":
    main()
