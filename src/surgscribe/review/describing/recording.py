"""Describe one recording into its folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.file_names import TIMELINE_FILE
from surgscribe.core.scene import Instrument
from surgscribe.core.version import __version__
from surgscribe.core.workers import load_once
from surgscribe.core.writing import check_folder, files_written, is_whole, staged_folder
from surgscribe.datasets.detections import read_detections
from surgscribe.review.describing.choosing import ModelChoice
from surgscribe.review.describing.files import point_to, write_files
from surgscribe.review.describing.journal import discard, open_journal, turn_at
from surgscribe.review.describing.looking import look_through
from surgscribe.review.describing.naming import timeline_in, way_to
from surgscribe.review.describing.sampling import Sampling, content_of
from surgscribe.review.describing.telling import Telling
from surgscribe.video.sources import Recording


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
        describer = load_once(ModelChoice.load, job.choice)
    except SurgscribeError as error:
        return ModelUnusable(str(error))
    sampling = Sampling(job.recording, job.fps)
    given: Sequence[Sequence[Instrument]] = [()] * len(sampling.times)
    if job.detections:
        times, classes = sampling.times.tolist(), describer.instruments
        given = read_detections(job.detections, job.recording, times, classes, job.is_alone)
    settings = [job.fps, job.choice.screens, job.detections and repr(given)]
    content = content_of(job.recording)
    key = fingerprint([content, describer.key, settings])
    held_out = not {job.recording.name, job.folder.name, content[0]} & set(describer.trained_on)
    source = way_to(job.recording, job.folder)
    with turn_at(job.folder) as journal_path:
        earlier = timeline_in(job.folder)
        is_same = earlier is not None and earlier.key.partition("+")[0] == key
        wanted = key + "+evidence" * bool(job.evidence_from)
        if (
            earlier
            and (earlier.key, earlier.name) == (wanted, job.folder.name)
            and is_whole(job.folder)
        ):
            if earlier.source != source:
                point_to(source, job.folder, earlier)
            discard(journal_path)
            return False
        if earlier and not (is_same or job.force):
            raise SurgscribeError(
                f"{job.folder} holds a description of another recording, or by another model or "
                "other options. Pass --force to replace it, or choose another --out."
            )
        if (held := files_written(job.folder)) and TIMELINE_FILE not in held:
            raise SurgscribeError(
                f"{job.folder} holds something other than a description. Choose another --out."
            )
        check_folder(job.folder, job.force or is_same)
        with open_journal(journal_path, f"{key} {__version__}") as journal:
            look_through(sampling, describer, given, journal, job.folder.name)
            telling = Telling(job.folder.name, describer, sampling, journal, held_out)
            timeline = telling.timeline(source=source, key=wanted)
            with staged_folder(job.folder) as staged:
                write_files(staged, timeline, telling, job.recording, job.evidence_from)
        discard(journal_path)
    return True
