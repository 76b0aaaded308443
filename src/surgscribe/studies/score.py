"""Score a file of predicted captions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.names import Names, with_commas
from surgscribe.core.vocabulary import AnyVocabulary
from surgscribe.datasets.captions import CaptionFile, captions_in, read_captions
from surgscribe.scoring.captions import CaptionScores, score_captions
from surgscribe.studies.references import Frames, match_frames, read_references

if TYPE_CHECKING:
    from surgscribe.captioning import Predictions, Scenes
    from surgscribe.datasets.scenes import SceneSet

RUN_FIELDS = ("model", "inputs", "encoder", "seed")
# Where no caption is this common, always answering one scores too little to be worth showing.
_FLOOR_SHARE = 0.05


def score_files(
    predictions: str | Path | CaptionFile | Predictions | Scenes,
    references: str | Path | CaptionFile | SceneSet,
    metrics: Iterable[str] | str | None = None,
    *,
    split: Names | None = None,
    vocabulary: AnyVocabulary | None = None,
    tokenizer: str = "coco",
    cider_corpus: str | Path | None = None,
    floor: bool = True,
) -> CaptionScores:
    """Score a file of predictions against a file of captions or a data set.

    `floor` adds the scores of a constant answer.
    """
    run, references = _read_run(predictions), read_references(references, vocabulary)
    corpus = None if cider_corpus is None else _all_captions(read_references(cider_corpus))
    try:
        frames = match_frames(run, references, with_commas(split))
        score = partial(
            score_captions,
            references=frames.references,
            metrics=metrics if metrics is None or isinstance(metrics, str) else list(metrics),
            vocabulary=vocabulary or frames.vocabulary,
            instruments=frames.instruments,
            tokenizer=tokenizer,
            cider_corpus=corpus,
        )
        scores = score(frames.predictions)
    except SurgscribeError as error:
        raise SurgscribeError(f"Cannot score {run.path} on {references.path}. {error}") from error

    videos = _videos(frames)
    held_out, warnings = _held_out(frames, videos)
    notes = [*warnings, *frames.notes, *scores.notes]
    if floor and (commonest := _commonest(frames)):
        scores = replace(scores, floor=dict(score(dict.fromkeys(frames.references, commonest))))
        source = "training caption" if frames.training_captions else "reference"
        notes.append(f"The floor always answers the commonest {source}: {shorten(commonest, 160)}")
    described = {name: run.run.get(name) for name in RUN_FIELDS}
    settings = {**frames.settings, **described, "held_out": held_out, **scores.settings}
    return replace(scores, settings=settings, notes=notes, videos=videos)


def score_predictions(
    predictions: Predictions | Scenes,
    data: str | Path | SceneSet,
    metrics: Iterable[str] | str | None = None,
    *,
    floor: bool = True,
) -> CaptionScores:
    """Gives what `score_files` gives for the saved predictions."""
    return score_files(predictions, data, metrics, floor=floor)


def _read_run(run: str | Path | CaptionFile | Predictions | Scenes) -> CaptionFile:
    if isinstance(run, CaptionFile):
        return run
    if isinstance(run, str | Path):
        return read_captions(run, "predictions")
    name = run.run["model"]
    return captions_in(((name, line) for line in run.records()), Path(name), "predictions")


def _all_captions(references: CaptionFile | SceneSet) -> list[list[str]]:
    if isinstance(references, CaptionFile):
        return list(references.captions.values())
    return [[scene.caption] for scene in references.scenes if scene.caption is not None]


def _videos(frames: Frames) -> list[str] | None:
    """Each frame's video: as its file says, else the part of its id before the last slash."""
    videos = [frames.videos.get(id) or id.rpartition("/")[0] for id in frames.references]
    return videos if all(videos) else None


def _held_out(frames: Frames, videos: list[str] | None) -> tuple[str | None, list[str]]:
    flags = [frames.held_out.get(id) for id in frames.references]
    if False not in flags:
        return ("yes" if all(flags) else None), []
    names = videos or list(frames.references)
    seen = dict.fromkeys(name for name, flag in zip(names, flags, strict=True) if flag is False)
    return "no", [
        f"Not held out: the model trained on the videos of {flags.count(False)} of these "
        f"{len(flags)} frames ({name_some(seen)}), so its scores overstate it."
    ]


def _commonest(frames: Frames) -> str | None:
    tally = Counter(map(str.strip, frames.training_captions or chain(*frames.references.values())))
    text, times = min(tally.items(), key=lambda item: (-item[1], item[0]))
    return text if times > max(1, _FLOOR_SHARE * tally.total()) else None
