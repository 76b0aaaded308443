"""The probe that `--save` keeps, with all that `describe` needs beside its weights."""

from statistics import median_low

import numpy as np

from surgscribe.datasets.labels import LabelSet, find_footage
from surgscribe.encoders import Encoder
from surgscribe.encoders.cache import Vectors
from surgscribe.encoders.precomputed import PrecomputedEncoder
from surgscribe.encoders.recordings import briefest_window
from surgscribe.encoders.registry import from_anywhere
from surgscribe.perception.out_of_distribution import Familiarity
from surgscribe.perception.perception import PHASE_CHANGE
from surgscribe.perception.phase_order import PhaseOrder
from surgscribe.perception.pictures import Picture, shrunk
from surgscribe.recognition.features import embed_labelled
from surgscribe.recognition.fitting import Choice, Examples, cross_validation, fit_classifier
from surgscribe.recognition.probe import Probe, ProbeCard
from surgscribe.scoring.workflow import Task
from surgscribe.video.footage import open_footage, telling_digests

_LEAST_VIDEOS, _FOLDS = 3, 4
_FRAMES_TO_JUDGE = 4


def probe_for_describing(train: LabelSet, encoder: Encoder, window: int) -> Probe:
    has_footage = not isinstance(encoder, PrecomputedEncoder)
    briefest = briefest_window(encoder, window)
    embedded = list(embed_labelled(train, encoder, sorted({briefest, window}), has_footage))
    examples = [Examples(rows[window], video.labels) for video, rows in embedded]
    linear, choice = fit_classifier(train.task, examples)
    footage = list(map(open_footage, find_footage(train).values())) if has_footage else []
    statuses = [
        Picture.of(image).status
        for one in footage
        for _, image in one.read(one.overview(_FRAMES_TO_JUDGE), shrunk, skip_unreadable=True)
    ]
    held_out = _held_out(train.task, examples, choice)
    hits = [
        said.argmax(axis=1) == one.labels for said, one in zip(held_out, examples, strict=False)
    ]
    card = ProbeCard(
        task=train.task,
        encoder=from_anywhere(encoder.name),
        encoder_key=encoder.key,
        precision=encoder.precision,
        window=window,
        fps=train.dataset.fps,
        choice=choice,
        dataset=train.dataset.name,
        data=train.fingerprint,
        training_videos=tuple(train.names),
        digests=tuple(digest for one in footage for digest in telling_digests(one.recording.paths)),
        knows_surgery=statuses.count("described") > statuses.count("unfamiliar"),
        accuracy=float(np.concatenate(hits).mean()) if hits else None,
    )
    familiarity = Familiarity.fit([rows[briefest] for _, rows in embedded])
    # A short window says that the classes are brief. Two videos tell little of their order.
    is_brief = 1 + window / card.fps < PHASE_CHANGE
    if train.task.multi_label or (is_brief and not held_out):
        return Probe(card, linear, familiarity)
    videos = [(train.times(video), video.labels) for video, _ in embedded]
    order = PhaseOrder.fit(videos, len(train.task.classes), held_out or None)
    return Probe(card, linear, familiarity, order)


def _held_out(task: Task, examples: list[Examples], choice: Choice) -> list[Vectors]:
    """Each video's chances from a probe that has not seen it, where there are enough videos."""
    if task.multi_label or len(examples) < _LEAST_VIDEOS:
        return []
    chances: dict[int, Vectors] = {}
    for problem, held_out in cross_validation(task, examples, _FOLDS):
        linear = problem.fit(median_low(choice.c), choice.balanced, tolerance=1e-5)
        chances |= {at: linear.chances(examples[at].features) for at in held_out}
    return [chances[at] for at in sorted(chances)]
