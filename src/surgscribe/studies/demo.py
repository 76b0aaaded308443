"""Train, caption, score and describe on a synthetic procedure, with no download."""

import logging
import random
import tempfile
from dataclasses import dataclass
from pathlib import Path

from surgscribe.captioning import Predictions, train
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.file_names import REPORT_FILE
from surgscribe.core.table import Cell, Table, show_tables
from surgscribe.core.timeline import Timeline
from surgscribe.core.writing import (
    check_folder,
    staged_folder,
)
from surgscribe.datasets.scenes import read_scenes
from surgscribe.datasets.synthetic import scripted_case, write_procedure
from surgscribe.datasets.synthetic_film import Shot, write_film
from surgscribe.review.describing import describe
from surgscribe.review.summary import summarise
from surgscribe.review.wording import clock
from surgscribe.scoring import METRICS, CaptionScores
from surgscribe.studies.score import score_predictions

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
    timeline: Timeline
    """Of a generated video that no model trained on."""
    report: Path

    def __str__(self) -> str:
        captions: list[list[Cell]] = [
            [caption.id, caption.text, *(scene.id for scene in caption.evidence[:1])]
            for caption in self.predictions.captions[3::7]
        ]
        title = "GRAC's captions for a held-out synthetic case"
        tables = [Table(title, ["Frame", "Caption", "Evidence"], captions), self.table()]
        summary: list[list[Cell]] = [[clock(s.start), s.text] for s in summarise(self.timeline)]
        tables.append(Table("A generated video, from its pixels alone", ["From", "What"], summary))
        return f"{show_tables(tables)}\nOpen its report: {self.report.absolute().as_uri()}"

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
    """`out` keeps the data, models, captions and report. By default it is a temporary folder."""
    destination = Path(out or tempfile.mkdtemp(prefix="surgscribe-demo-"))
    check_folder(destination, force)
    with staged_folder(destination) as folder:
        predictions, scores = _caption_scenes(folder, keep=out is not None)
        timeline = _describe_video(folder)
        report = destination / "library" / timeline.name / REPORT_FILE
        demo = Demo(predictions, scores, timeline, report)
        demo.table().save(folder / "demo-scores.json")
    return demo


def _describe_video(folder: Path) -> Timeline:
    logger.info("Drawing videos of the procedure, to train a detector on.")
    write_procedure(folder / "filmed", cases=5, filmed=True)
    train(folder / "filmed", folder / "video-model", encoder="colours", train_on="all")
    script: list[Shot] = [tools for _, tools in scripted_case(83, random.Random(1))]
    script[40:40], script[:0] = ["black"] * 4, ["bars"] * 3
    write_film(video := folder / "synthetic-operation.mp4", script, seed=0, rate=10)
    described = describe(folder / "video-model", video, folder / "library")
    if described.failures:
        raise SurgscribeError(described.failures[0])
    return described.timeline(video.stem)


def _caption_scenes(folder: Path, keep: bool) -> tuple[Predictions, dict[str, CaptionScores]]:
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
    return predictions, scores
