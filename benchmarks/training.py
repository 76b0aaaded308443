"""GRAC's epoch beside the plain way of writing it, and the time to caption the benchmark.

SURGSCRIBE_TEST_DATA=... python -m benchmarks.training [--all]

`--all` adds a race without dropout, whose losses must be equal, and one on 512-wide features.
"""

import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.plain_grac import PlainGrac
from surgscribe.captioning.grac import Grac, GracSettings
from surgscribe.captioning.graphs import Recipe
from surgscribe.captioning.job import Job
from surgscribe.captioning.neural.trainer import Trainer
from surgscribe.core.table import Table
from surgscribe.datasets.scenes import read_scenes
from surgscribe.encoders.hardware import has_fast_bfloat16

NO_DROPOUT = {"encoder_dropout": 0, "decoder_dropout": 0, "graph_dropout": 0}


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def widened(corpus):
    """Synthetic 512-wide features, for the cost of the paper's setting without its images."""
    random = np.random.default_rng(0)
    to_nodes, to_edges = (random.normal(size=(n, 512)).astype("float32") for n in corpus.widths)
    examples = tuple(
        replace(e, graph=replace(g, nodes=g.nodes @ to_nodes, edges=g.edges @ to_edges))
        for e, g in zip(corpus.examples, corpus.graphs, strict=True)
    )
    return replace(corpus, examples=examples, frames=())


def race(corpus, settings):
    """The first epoch's seconds and loss, plain and ours, from the same weights."""
    grac = Grac(settings, corpus, seed=1, device="cpu")
    with tempfile.TemporaryDirectory() as folder:
        trainer = Trainer(grac, Path(folder) / "checkpoint")
    plain = PlainGrac(grac)
    theirs = timed(plain.run_epoch, plain.optimizer())
    grac.weights_changed()
    return theirs, timed(trainer.run_epoch), grac, trainer


def main():
    data = read_scenes(Path(os.environ["SURGSCRIBE_TEST_DATA"]) / "endovis18")
    corpus = Job.prepare(data, "grac", {}, Recipe("layout"), "fit", 1, "cpu").corpus
    rows = []
    races = [
        ("layout, float32, no dropout", corpus, GracSettings(precision="float32", **NO_DROPOUT)),
        ("512-wide (synthetic)", widened(corpus), GracSettings()),
        ("layout", corpus, GracSettings()),
    ]
    for name, scenes, settings in races if "--all" in sys.argv else races[-1:]:
        (plain, plain_loss), (ours, our_loss), grac, trainer = race(scenes, settings)
        rows.append([name, plain, ours, plain / ours, f"{plain_loss:.5f}", f"{our_loss:.5f}"])

    # An untrained decoder never stops early, so it would take longer than any real one.
    for _ in range(2):
        trainer.run_epoch()
    queries = Recipe("layout").build(data.select("test"), data.vocabulary)
    seconds, _ = timed(grac.caption, queries, queries)
    notes = [
        f"Captioning {len(queries)} scenes took {seconds:.2f} s.",
        f"{torch.get_num_threads()} threads; fast bfloat16: {has_fast_bfloat16(grac.device)}.",
    ]
    columns = ["Features", "Plain (s)", "Ours (s)", "Ratio", "Plain loss", "Our loss"]
    print(
        Table(
            f"One epoch of {len(corpus.examples)} scenes", columns, rows, notes, digits=2
        ).to_markdown()
    )


if __name__ == "__main__":
    main()
