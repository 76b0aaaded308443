"""Describe many recordings into one library, here or on a cluster."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from surgscribe.captioning.loading import AnyModel, load_model
from surgscribe.captioning.model import Model
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.file_names import MODEL_FILE, PROBE_FILE, REPORT_FILE, TIMELINE_FILE
from surgscribe.core.migrations import clear_old_journals
from surgscribe.core.names import Names, plain, with_commas
from surgscribe.core.table import Cell, Table
from surgscribe.core.tabular import Listing
from surgscribe.core.timeline import Timeline
from surgscribe.core.workers import run_jobs
from surgscribe.encoders.registry import from_anywhere
from surgscribe.review.describing.assignment import Assignment, ModelChoice
from surgscribe.review.describing.naming import by_folder_name
from surgscribe.review.describing.recording import ModelUnusable, describe_recording
from surgscribe.review.library import Library
from surgscribe.video.footage import unclear_rate
from surgscribe.video.sources import Recording, check_rate, search_recordings

logger = logging.getLogger(__name__)

MAX_FPS = 60


@dataclass(repr=False)
class Described(Listing[Timeline]):
    """Indexing it loads the timelines."""

    out: Path
    names: list[str] = field(default_factory=list)
    """Of the recordings that now have a folder in `out`."""
    reused: list[str] = field(default_factory=list)
    """Those of them that were finished before."""
    failures: list[str] = field(default_factory=list)

    def timeline(self, name: str) -> Timeline:
        return Timeline.load(self.out / name)

    def report(self, name: str) -> Path:
        return self.out / name / REPORT_FILE

    def table(self) -> Table:
        rows: list[list[Cell]] = [
            [n, str(self.report(n)), "yes" * (n in self.reused)] for n in self.names
        ]
        title = f"{len(self.names)} recordings described, {len(self.failures)} failed"
        return Table(title, ["recording", "report", "reused"], rows, self.failures)

    def __len__(self) -> int:
        return len(self.names)

    def _items(self) -> list[Timeline]:
        return list(map(self.timeline, self.names))


def describe(
    model: AnyModel,
    inputs: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    fps: float = 1.0,
    image_fps: float | None = None,
    prompts: str | Path | None = None,
    phases: Names | None = None,
    min_confidence: float | None = None,
    detections: str | Path | None = None,
    evidence_from: str | Path | None = None,
    describe_unfamiliar: bool = False,
    device: str | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> Described:
    """Give each recording a folder in `out`, carrying on past those that cannot be read.

    `model` is a model, a probe, the folder of either, or an encoder with `prompts` or `phases`.
    A run that was killed goes on where it stopped when it is called again.
    """
    if check_rate(fps) > MAX_FPS:
        raise SurgscribeError(f"--fps is past the limit of {MAX_FPS}. One a second is usual.")
    result = Described(Path(out))
    if result.out.exists() and not result.out.is_dir():
        raise SurgscribeError(f"{out} is a file. Give a folder for --out.")
    paths = [Path(inputs)] if isinstance(inputs, str | Path) else list(map(Path, inputs))
    found, faults = search_recordings(paths, image_fps)
    result.failures += map(str, faults)
    recordings = []
    for recording in found:
        if not image_fps and (fault := unclear_rate(recording)):
            result.failures.append(str(fault))
        elif not _is_our_link(recording):
            recordings.append(recording)
    if not recordings:
        if any((path / card).is_file() for path in paths for card in (MODEL_FILE, PROBE_FILE)):
            raise SurgscribeError("Give the model first, and then the recordings.")
        raise SurgscribeError("\n".join(result.failures) or "Give at least one recording.")
    if isinstance(model, str | Path):
        source: str | Model = from_anywhere(str(model)) if scheduler else str(model)
    elif scheduler:
        raise SurgscribeError("Workers load the model themselves. Save it, and give its folder.")
    else:
        source, prompts, phases = (
            load_model(model, device, prompts=prompts, phases=phases),
            None,
            None,
        )
    options = device, min_confidence, not describe_unfamiliar, bool(detections)
    choice = ModelChoice(source, _absolute(prompts), with_commas(phases), *options)
    if scheduler:
        recordings = [recording.absolute() for recording in recordings]
    folder = result.out.absolute() if scheduler else result.out
    extras = _absolute(detections), _absolute(evidence_from)
    named = by_folder_name(recordings, result.out)
    if detections:
        _refuse_namesakes(named.values())
    jobs = [
        Assignment(choice, recording, folder / name, float(fps), *extras, force, len(found) == 1)
        for name, recording in named.items()
    ]
    clear_old_journals(result.out)
    library = Library(result.out)
    for count, (job, outcome) in enumerate(run_jobs(describe_recording, jobs, scheduler), 1):
        name, file = job.folder.name, job.recording.source
        if isinstance(outcome, ModelUnusable):
            raise SurgscribeError(outcome.reason)
        if isinstance(outcome, SurgscribeError):
            result.failures.append(f"{name}: {outcome}")
            logger.warning("[%d/%d] %s failed.", count, len(jobs), file)
            continue
        library.add(name)
        result.names.append(name)
        result.reused += [] if outcome else [name]
        verb = "is now" if outcome else "was already"
        logger.info("[%d/%d] %s %s described as %s.", count, len(jobs), file, verb, name)
    order = {job.folder.name: place for place, job in enumerate(jobs)}
    for names in (result.names, result.reused):
        names.sort(key=order.__getitem__)
    return result


def _refuse_namesakes(recordings: Iterable[Recording]) -> None:
    for name, count in Counter(plain(recording.name) for recording in recordings).items():
        if count > 1:
            raise SurgscribeError(
                f"{count} recordings are called {name}, so --detections cannot tell them apart. "
                "Describe each by itself, with its own detections."
            )


def _absolute(path: str | Path | None) -> Path | None:
    if path is not None and not Path(path).exists():
        raise SurgscribeError(f"{path} does not exist. Check the path.")
    return None if path is None else Path(path).absolute()


def _is_our_link(recording: Recording) -> bool:
    """A result of version 0.2, with its link to the video, may lie among the inputs."""
    path = recording.source
    return path.stem == "recording" and path.is_symlink() and path.with_name(TIMELINE_FILE).exists()
