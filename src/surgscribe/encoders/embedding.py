"""Fill the cache for whole recordings, here or on a cluster, and export their embeddings."""

import json
import logging
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.workers import JobLost, load_once, run_jobs
from surgscribe.core.writing import check_folder, staged_folder
from surgscribe.encoders.base import Encoder, WindowEncoder
from surgscribe.encoders.cache import Vectors
from surgscribe.encoders.cluster import EncoderChoice, agree_on_encoder
from surgscribe.encoders.recordings import embed_windows, frame_times_of
from surgscribe.encoders.registry import load_encoder
from surgscribe.video.sources import Recording, check_rate
from surgscribe.video.windows import Seconds

logger = logging.getLogger(__name__)

MARKER = "embeddings.json"
FORMAT = 1


@dataclass
class EmbeddingReport:
    encoder: str
    precision: str
    frames: dict[str, int] = field(default_factory=dict)
    """For each recording, the moments that now have an embedding."""
    encoded: int = 0
    """Frames or windows that were not in the cache."""
    failures: list[str] = field(default_factory=list)


def embed_recordings(
    encoder: Encoder | str | Path,
    recordings: Sequence[Recording],
    *,
    fps: float = 1.0,
    window: int | None = None,
    out: str | Path | None = None,
    force: bool = False,
    device: str | None = None,
    precision: str = "auto",
    scheduler: str | None = None,
) -> EmbeddingReport:
    """Embed every recording, carrying on past those that cannot be read.

    `encoder` may be a name, which `device` and `precision` go with. On the cluster at `scheduler`,
    each worker loads the encoder by its name, and this process loads nothing.
    `window` defaults to 16 for a window encoder and otherwise to 1, which serves every window.
    `out` receives one `.npz` file for each recording, as `precomputed:` reads them.
    """
    sampling = _Sampling(check_rate(fps), window, exports=bool(out))
    out = Path(out) if out else None
    if out:
        _check_export(recordings, out, force)
    embed: Callable[[Recording], _Embedded]
    if scheduler is None:
        encoder = load_encoder(encoder, device=device, precision=precision)
        name, precision, embed = encoder.name, encoder.precision, _Embedder(encoder, sampling)
    else:
        name, precision = (
            (encoder.name, encoder.precision)
            if isinstance(encoder, Encoder)
            else (str(encoder), precision)
        )
        choice = agree_on_encoder(name, device, precision, scheduler)
        precision, embed = choice.precision, partial(_embed_on_worker, choice, sampling)
        recordings = [recording.absolute() for recording in recordings]
    report = EmbeddingReport(name, precision)
    report.frames = dict.fromkeys((recording.name for recording in recordings), 0)
    embedded, kinds = set[str](), set[tuple[str, int]]()
    with staged_folder(out) if out else nullcontext() as folder:
        for number, (recording, result) in enumerate(run_jobs(embed, recordings, scheduler), 1):
            if isinstance(result, SurgscribeError):
                lost = isinstance(result, JobLost)
                report.failures.append(f"{recording.name}: {result}" if lost else str(result))
                continue
            if scheduler:
                logger.info("[%d/%d] %s", number, len(recordings), recording.name)
            embedded.add(recording.name)
            kinds.add((result.key, result.window))
            report.frames[recording.name] += len(result.times)
            report.encoded += result.encoded
            if folder and result.rows is not None:
                file = folder / f"{recording.name}.npz"
                np.savez(file, times=result.times, embeddings=result.rows)
        report.frames = {key: count for key, count in report.frames.items() if key in embedded}
        report.failures = list(dict.fromkeys(report.failures))
        if len(kinds) > 1:
            raise SurgscribeError(
                f"The workers have different copies of {name}, whose embeddings do not mix. "
                "Give them one folder on the shared disk."
            )
        # An incomplete export must not take the place of a whole one.
        if report.failures and (out or not embedded):
            raise SurgscribeError("\n".join(report.failures))
        if folder:
            ((key, window),) = kinds
            about = {"format": FORMAT, "key": key, "fps": fps, "window": window}
            (folder / MARKER).write_text(json.dumps(about))
    return report


class _Sampling(NamedTuple):
    fps: float
    window: int | None
    exports: bool


class _Embedded(NamedTuple):
    times: Seconds
    rows: Vectors | None
    """Only for an export."""
    encoded: int
    key: str
    window: int


class _Embedder:
    def __init__(self, encoder: Encoder, sampling: _Sampling) -> None:
        self._encoder, self._sampling = encoder, sampling
        self._reported, self._reporting = encoder.encoded, threading.Lock()

    def __call__(self, recording: Recording) -> _Embedded:
        encoder, (fps, window, exports) = self._encoder, self._sampling
        if window is None:
            window = 16 if isinstance(encoder, WindowEncoder) else 1
        times = frame_times_of(encoder, recording).moments(fps)
        rows = embed_windows(encoder, recording, times, [window], spacing=1 / fps, unit=False)
        with self._reporting:  # A worker's threads share the encoder, and so its count.
            encoded = encoder.encoded - self._reported
            self._reported += encoded
        return _Embedded(times, rows[window] if exports else None, encoded, encoder.key, window)


def _embed_on_worker(choice: EncoderChoice, sampling: _Sampling, recording: Recording) -> _Embedded:
    return load_once(_Embedder, load_once(EncoderChoice.load, choice), sampling)(recording)


def _check_export(recordings: Sequence[Recording], out: Path, force: bool) -> None:
    check_folder(out, force)
    if not recordings:
        raise SurgscribeError(f"There is nothing to export to {out}. Give at least one recording.")
    counts = Counter(recording.name.casefold() for recording in recordings)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise SurgscribeError(
            f"Several recordings are called {name_some(repeated)}, and would share a file in "
            f"{out}. Rename them, or export them to separate folders."
        )
