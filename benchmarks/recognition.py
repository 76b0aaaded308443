"""Zero-shot and probe scores of SigLIP on four CholecT50 videos, beside reference values.

Needs SURGSCRIBE_TEST_DATA. Arguments are precisions, by default float32 and auto. The first run
of each embeds 968 frames, which takes minutes; later ones find them in the cache.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from surgscribe.core.logistic import LogisticProblem
from surgscribe.core.table import Table
from surgscribe.datasets.labels import read_labels
from surgscribe.encoders import load_encoder
from surgscribe.recognition import evaluate_probe, evaluate_zero_shot

ENCODER = "google/siglip-base-patch16-224"
# The references come from a plain transformers loop in float32, and from scikit-learn at C = 0.01.
ZERO_SHOT = {
    "SurgVLP's prompts": ("surgvlp_cholec80.txt", {"accuracy": 0.2229, "f1": 0.0995}),
    "SurgLaVi's prompts": ("surglavi_transcribed.json", {"accuracy": 0.2511, "f1": 0.1827}),
    "default prompts": (None, {"accuracy": None, "f1": None}),
}
PROBES = {
    "phase": {"accuracy": 0.4829, "f1": 0.3762},
    "instrument": {"map": 0.652},
    "triplet": {"map": None},
}


def evaluate(data, precision):
    """Yield each row's name, result and reference values."""
    encoder = load_encoder(ENCODER, precision=precision)
    phases = read_labels(data / "cholect50", "phase")
    for name, (file, reference) in ZERO_SHOT.items():
        prompts = file and data / "prompts" / file
        result = evaluate_zero_shot(phases, encoder, split="all", windows=[1], prompts=prompts)
        yield f"zero-shot phase, {name}", result, reference
    for task, reference in PROBES.items():
        labels = read_labels(data / "cholect50", task)
        yield f"{task} probe", evaluate_probe(labels, encoder, split="all", window=1), reference


def reference_rows(data, precisions):
    rows = []
    for results in zip(*(evaluate(data, precision) for precision in precisions), strict=True):
        name, first, reference = results[0]
        for metric, value in reference.items():
            scores = [result[metric] for _, result, _ in results]
            rows.append([name, metric, first.scores.floor[metric], value, *scores])
    columns = ["method", "metric", "floor", "reference", *precisions]
    note = "Single frames. Each video is scored by a probe that was trained on the other three."
    return Table(f"{ENCODER} on 968 frames of CholecT50", columns, rows, [note])


def solver_rows(frames=20_000, width=768, classes=7, c=0.01):
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=frames)
    sources = (
        random.normal(size=(frames, width)) + 0.1 * random.normal(size=(classes, width))[labels]
    )
    mixing = random.normal(size=(width, width)) / np.arange(1, width + 1)[:, None] ** 0.6
    features = (sources @ mixing).astype(np.float32)

    def with_scikit_learn():
        standard = StandardScaler().fit_transform(features)
        return LogisticRegression(C=c, max_iter=2000).fit(standard, labels).predict(standard)

    def with_surgscribe():
        return LogisticProblem(features, labels, classes).fit(c).logits(features).argmax(axis=1)

    rows = []
    for name, fit in {"scikit-learn": with_scikit_learn, "surgscribe": with_surgscribe}.items():
        start, cpu = time.perf_counter(), time.process_time()
        accuracy = float((fit() == labels).mean())
        rows.append([name, time.perf_counter() - start, time.process_time() - cpu, accuracy])
    title = f"One logistic fit on {frames:,} synthetic frames of {width} correlated features"
    return Table(title, ["solver", "seconds", "CPU seconds", "training accuracy"], rows, digits=3)


if __name__ == "__main__":
    data = Path(os.environ["SURGSCRIBE_TEST_DATA"])
    print(reference_rows(data, sys.argv[1:] or ["float32", "auto"]).to_markdown())
    print(solver_rows().to_markdown())
