"""Describe one recording into its folder."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from surgscribe.captioning.loading import load_model
from surgscribe.captioning.model import Model
from surgscribe.captioning.predictions import record_of
from surgscribe.captioning.predictor import (
    OTHER_FOOTAGE,
    Predictor,
    is_mostly_unfamiliar,
    sampled_scenes,
)
from surgscribe.captioning.storage import digest
from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.file_names import TIMELINE_FILE
from surgscribe.core.locking import holding
from surgscribe.core.progress import progress_bar
from surgscribe.core.scene import Scene
from surgscribe.core.timeline import Origin, Timeline
from surgscribe.core.version import __version__
from surgscribe.core.vocabulary import ROLES, label
from surgscribe.core.workers import load_once
from surgscribe.core.writing import (
    changed_files,
    check_folder,
    files_written,
    is_whole,
    staged_folder,
)
from surgscribe.datasets.detections import read_detections
from surgscribe.encoders.registry import without_path
from surgscribe.review.describing import files
from surgscribe.review.describing.journal import Journal
from surgscribe.review.describing.naming import timeline_in
from surgscribe.review.describing.segmenting import Segmenter
from surgscribe.review.links import link
from surgscribe.review.report import render_report
from surgscribe.video.footage import Footage, Samples, open_footage
from surgscribe.video.sources import Recording

logger = logging.getLogger(__name__)

_UNMEASURED = "This model's accuracy was never measured. Train it again to find out."


class ModelChoice(NamedTuple):
    """What a job carries in place of a model."""

    model: str | Model
    prompts: Path | None
    phases: str | None
    device: str | None
    min_confidence: float | None
    screens: bool
    given_boxes: bool

    def load(self) -> tuple[Predictor, str]:
        """Also what changes with anything that changes its descriptions."""
        model = load_model(self.model, self.device, prompts=self.prompts, phases=self.phases)
        predictor = Predictor(model, self.min_confidence, self.screens, self.given_boxes)
        encoder = predictor.perception.encoder
        seeing = encoder.identity if encoder.is_built_in else encoder.cache_key
        return predictor, fingerprint(
            [digest(model), predictor.perception.card.phases, seeing, self[4:]]
        )


@dataclass(frozen=True)
class Assignment:
    """One recording's job, small enough to send to a worker."""

    choice: ModelChoice
    recording: Recording
    folder: Path
    fps: float
    detections: Path | None
    evidence_from: Path | None
    force: bool
    is_alone: bool
    """Whether it is its command's only recording."""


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
    given = [repr(scene.instruments) for scene in scenes if scene.instruments]
    key = fingerprint([footage.content(), model_key, job.fps, given])
    key += "+evidence" * bool(job.evidence_from)
    with _turn_at(job.folder):
        if _is_done(job, key):
            link(job.folder, job.recording)
            return False
        own = fingerprint([key.partition("+")[0], ascii(job.folder.resolve()), __version__])
        with closing(Journal(own, scenes)) as journal:
            with progress_bar(f"Describing {job.folder.name}", len(scenes)) as advance:
                advance(journal.resume_at)
                for seen in predictor.observe_samples(footage, samples, scenes, journal.resume_at):
                    advance(journal.add(seen))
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


@contextmanager
def _turn_at(folder: Path) -> Iterator[None]:
    """Wait until no other process works on a recording's folder."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with holding(folder.with_name(f".{folder.name}.lock"), writing=folder):
            yield
    except OSError as error:
        raise SurgscribeError(
            f"Cannot write in {folder.parent}, or in the cache: {error.strerror or error}. "
            "Check that they can be written and have space, and run this again."
        ) from error


def _is_done(job: Assignment, key: str) -> bool:
    """Stops if describing would replace something that only --force may."""
    folder, earlier, changed = job.folder, timeline_in(job.folder), changed_files(job.folder)
    is_finished = earlier and (earlier.key, earlier.name) == (key, folder.name) and is_whole(folder)
    if is_finished and not (changed and job.force):
        if changed:
            logger.warning(
                "%s: %s changed since it was written, and is kept. If that is damage and not an "
                "edit, --force writes it anew.",
                *(folder, name_some(changed)),
            )
        return True
    is_same = earlier is not None and earlier.key.partition("+")[0] == key.partition("+")[0]
    if (held := files_written(folder)) and TIMELINE_FILE not in held:
        raise SurgscribeError(
            f"{folder} holds something other than a description. Choose another --out."
        )
    if earlier and not (is_same or job.force):
        raise SurgscribeError(
            f"{folder} holds a description of another recording, or by another model, version or "
            "options. Pass --force to replace it, or choose another --out."
        )
    if changed and not job.force:
        raise SurgscribeError(
            f"{name_some(changed)} in {folder} changed since it was written, and describing again "
            "would replace it. Move any edits away, and pass --force."
        )
    check_folder(folder, job.force or is_same)
    return False


def _write(
    job: Assignment,
    predictor: Predictor,
    footage: Footage,
    samples: Samples,
    journal: Journal,
    key: str,
) -> None:
    model, name, trained_on = predictor.model, job.folder.name, predictor.model.card.trained_on
    scenes, embeddings = [], {}
    for seen in predictor.complete(journal, samples.step):
        scenes.append(files.with_anonymous_evidence(seen.scene, trained_on))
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
    segments, keys = zip(*segmenter.segments(), strict=True)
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
    pictures = files.key_frames(filter(None, keys), journal, footage, predictor.screens)
    evidence = job.evidence_from and files.evidence_pictures(
        timeline, job.evidence_from, trained_on
    )
    run = model.run("detections" if job.detections else "pixels")
    with staged_folder(job.folder) as staged:
        video = link(job.folder, job.recording) or None
        files.write_files(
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
