"""Score a model's captions without writing them to a file first."""

from collections.abc import Iterable
from pathlib import Path

from surgscribe.captioning.predictions import Predictions
from surgscribe.datasets.captions import CaptionFile
from surgscribe.datasets.scenes import SceneSet, read_scenes
from surgscribe.scoring import CaptionScores
from surgscribe.studies.score import score_files


def score_predictions(
    predictions: Predictions,
    data: str | Path | SceneSet,
    metrics: Iterable[str] | str | None = None,
    *,
    floor: bool = True,
) -> CaptionScores:
    """Gives what `score_files` gives for the saved predictions."""
    records = predictions.records()
    run = CaptionFile(
        Path(predictions.run["model"]),
        captions={record["id"]: [record["caption"]] for record in records},
        videos={record["id"]: record["sequence"] for record in records},
        held_out={record["id"]: record["held_out"] for record in records},
        run=predictions.run,
    )
    references = data if isinstance(data, SceneSet) else read_scenes(data)
    return score_files(run, references, metrics, floor=floor)
