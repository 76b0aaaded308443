"""Describe one recording into its folder."""

import logging
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from surgscribe.captioning.model import Model
from surgscribe.captioning.predictions import record_of
from surgscribe.captioning.predictor import (
    OTHER_FOOTAGE,
    Predictor,
    is_mostly_unfamiliar,
    sampled_scenes,
)
from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import label
from surgscribe.core.progress import progress_bar
from surgscribe.core.scene import Scene
from surgscribe.core.timeline import Origin, Timeline
from surgscribe.core.version import __version__
from surgscribe.core.vocabulary import ROLES
from surgscribe.core.workers import load_once
from surgscribe.core.writing import staged_folder
from surgscribe.datasets.detections import read_detections
from surgscribe.encoders.registry import without_path
from surgscribe.review.describing.assignment import Assignment, ModelChoice
from surgscribe.review.describing.files import (
    anonymous_ids,
    evidence_pictures,
    key_frames,
    with_anonymous_evidence,
    write_files,
)
from surgscribe.review.describing.journal import Journal
from surgscribe.review.describing.reuse import is_done, turn_at
from surgscribe.review.describing.segmenting import Segmenter
from surgscribe.review.links import link
from surgscribe.review.report import render_report
from surgscribe.video.footage import Footage, Samples, open_footage

logger = logging.getLogger(__name__)

_UNMEASURED = "This model's accuracy was never measured. Train it again to find out."


class ModelUnusable(NamedTuple):
    """No fault of the recording, and so a reason to stop the whole batch."""

    reason: str


def describe_recording(job: Assignment) -> bool | ModelUnusable:
    """Whether there was work to do, as a finished folder is left as it is."""
    try:
        predictor, model_key = load_once(ModelChoice.load, job.choice)
    except SurgscribeError as error:
        return ModelUnusable(str(error))
    samples = (footage := open_footage(job.recording)).sample(job.fps)
    scenes = sampled_scenes(footage, samples, job.folder.name)
    if job.detections:
        scenes = _with_detections(scenes, job.detections, job, predictor)
    given = [repr((scene.time, scene.instruments)) for scene in scenes if scene.instruments]
    key = fingerprint([footage.content(), model_key, job.fps, given])
    key += "+evidence" * bool(job.evidence_from)
    with turn_at(job.folder):
        if is_done(job.folder, key, job.force):
            link(job.folder, job.recording)
            return False
        own = fingerprint([key.partition("+")[0], ascii(job.folder.resolve()), __version__])
        with closing(Journal(own, scenes)) as journal:
            with progress_bar(f"Describing {job.folder.name}", len(scenes)) as advance:
                journal.fill(partial(predictor.observe_samples, footage, samples, scenes), advance)
            _write(job, predictor, footage, samples, journal, key)
            journal.discard()
    return True


def _with_detections(
    scenes: list[Scene], path: Path, job: Assignment, predictor: Predictor
) -> list[Scene]:
    vocabulary, times = predictor.model.vocabulary, [scene.time for scene in scenes]
    found = read_detections(path, job.recording, times, list(vocabulary.instruments), job.is_alone)
    return [
        replace(
            scene,
            instruments=tuple(vocabulary.respell(tool, "A detection") for tool in tools),
            labelled=scene.labelled._replace(instruments=True),
        )
        for scene, tools in zip(scenes, found, strict=True)
    ]


def _write(
    job: Assignment,
    predictor: Predictor,
    footage: Footage,
    samples: Samples,
    journal: Journal,
    key: str,
) -> None:
    model, name, trained_on = predictor.model, job.folder.name, predictor.model.card.trained_on
    scenes, embeddings, anonymous = [], {}, anonymous_ids(model)
    for seen in predictor.complete(journal, samples.step):
        scenes.append(with_anonymous_evidence(seen.scene, anonymous))
        embeddings[seen.time] = seen.embedding
    if not scenes:
        raise SurgscribeError(f"No frame of {job.recording.source} can be read. Copy it again.")
    read = samples.times.searchsorted([scene.time for scene in scenes])
    warnings = footage.warnings(samples, set(read.tolist()))
    warnings += [OTHER_FOOTAGE] * is_mostly_unfamiliar(scenes)
    for warning in warnings:
        logger.warning("%s: %s", name, warning)
    assert isinstance(model, Model)
    if not (held_out := not (model.seen_among(scenes) or job.recording.name in trained_on)):
        logger.warning("The model trained on %s, so it is not held-out.", name)
    segmenter = Segmenter(scenes, samples.step, samples.duration)
    segments, keys = zip(*segmenter.segments(model.vocabulary), strict=True)
    timeline = Timeline(
        name=name,
        digest=footage.digest(samples.numbers[read]),
        duration=round(samples.duration, 3),
        parts=footage.part_starts if len(footage.part_starts) > 1 else (),
        fps=round(1 / samples.step, 6),
        origin=_origin(predictor, held_out),
        phrases=_phrases(predictor),
        segments=segments,
        phases=segmenter.phases(),
        instruments=segmenter.instruments(segments),
        warnings=tuple(warnings),
        screened=predictor.screens,
        key=key,
    )
    pictures = key_frames(filter(None, keys), journal, footage, predictor.screens)
    evidence = job.evidence_from and evidence_pictures(timeline, job.evidence_from, anonymous)
    run = model.run("detections" if job.detections else "pixels")
    with staged_folder(job.folder) as staged:
        video = link(job.folder, job.recording) or None
        write_files(
            staged,
            timeline,
            (record_of(scene, held_out, run) for scene in scenes),
            [scene and embeddings[scene.time] for scene in keys],
            render_report(timeline, pictures, video=video, evidence_pictures=evidence or None),
        )


def _origin(predictor: Predictor, held_out: bool) -> Origin:
    card, speaks_of = predictor.model.card, predictor.model.speaks_of
    phases_only: Literal["probe", "zero-shot"] = "probe" if card.trained_on else "zero-shot"
    return Origin(
        kind="captioner" if speaks_of.instruments or speaks_of.actions else phases_only,
        model=card.model,
        encoder=without_path(predictor.perception.encoder.name),
        space=predictor.perception.space,
        training_videos=len(card.trained_on),
        held_out=held_out,
        accuracy=card.accuracy or _UNMEASURED,
    )


def _phrases(predictor: Predictor) -> dict[str, dict[str, list[str]]]:
    known, vocabulary = predictor.model.speaks_of, predictor.model.vocabulary
    parts = zip(
        ROLES, (known.instruments or known.actions, known.actions, known.actions), strict=True
    )
    phrases = {
        role: dict(getattr(vocabulary, role)) if is_known else {} for role, is_known in parts
    }
    return phrases | {"phases": {name: [label(name)] for name in predictor.perception.card.phases}}
