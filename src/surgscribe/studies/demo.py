"""Train, caption and score on a synthetic procedure, with no download."""

import logging
import tempfile
from dataclasses import dataclass
from pathlib import Path

from surgscribe.captioning import Predictions, train
from surgscribe.core.table import Cell, Table, show_tables
from surgscribe.core.writing import (
    check_folder,
    staged_folder,
)
from surgscribe.datasets.scenes import read_scenes
from surgscribe.datasets.synthetic import write_procedure
from surgscribe.scoring import METRICS, CaptionScores
from surgscribe.studies.score_predictions import score_predictions

logger = logging.getLogger(__name__)

_METRICS = ("bleu4", "rouge_l", "cider_d", "exact_set", "triplet_f1")
# The paper's network, hurried: its own rates need several times as many steps.
_EPOCHS = 7
_HURRIED = {
    "learning_rate": 4e-4,
    "decoder_learning_rate": 4e-4,
    "batch_size": 16,
    "max_epochs": _EPOCHS,
}


@dataclass(frozen=True)
class Demo:
    predictions: Predictions
    scores: dict[str, CaptionScores]

    def __str__(self) -> str:
        captions: list[list[Cell]] = [
            [caption.id, caption.text, *(scene.id for scene in caption.evidence[:1])]
            for caption in self.predictions.captions[3::7]
        ]
        title = "GRAC's captions for a held-out synthetic case"
        return show_tables([Table(title, ["Frame", "Caption", "Evidence"], captions), self.table()])

    def table(self) -> Table:
        return Table(
            "Scores on that case",
            ["Method", *(METRICS[name].label for name in _METRICS)],
            [
                [method, *(scores[name] for name in _METRICS)]
                for method, scores in self.scores.items()
            ],
            ["The data is synthetic: these scores say nothing about real surgery."],
            self.scores["grac"].signature,
            digits=3,
        )


def run_demo(out: str | Path | None = None, force: bool = False) -> Demo:
    """`out` keeps the data, the model and its captions, as a start for your own."""
    with tempfile.TemporaryDirectory() as scratch:
        destination = Path(out or scratch)
        check_folder(destination, force)
        with staged_folder(destination) as folder:
            return _run(folder, keep=out is not None)


def _run(folder: Path, keep: bool) -> Demo:
    logger.info("Generating a synthetic procedure: six cases of 40 seconds.")
    write_procedure(folder / "synthetic")
    data = read_scenes(folder / "synthetic")
    model = train(
        data, folder / "model" if keep else None, model="grac", epochs=_EPOCHS, settings=_HURRIED
    )
    predictions = model.caption(data)
    predictions.save(folder / "captions.jsonl")
    scores = {"grac": score_predictions(predictions, data, _METRICS)}
    for floor in ("lookup", "constant"):
        answers = train(data, model=floor).caption(data)
        scores[f"{floor} (floor)"] = score_predictions(answers, data, _METRICS)
    demo = Demo(predictions, scores)
    demo.table().save(folder / "demo-scores.json")
    return demo
