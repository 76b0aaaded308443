"""Fill the cache for whole recordings, and export their embeddings."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.writing import (
    check_folder,
    staged_folder,
)
from surgscribe.encoders.base import Encoder, WindowEncoder
from surgscribe.encoders.recordings import embed_windows, frame_times_of
from surgscribe.video.sources import Recording, check_rate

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
    encoder: Encoder,
    recordings: Sequence[Recording],
    *,
    fps: float = 1.0,
    window: int | None = None,
    out: Path | None = None,
    force: bool = False,
) -> EmbeddingReport:
    """Embed every recording, carrying on past those that cannot be read.

    `window` defaults to 16 for a window encoder and otherwise to 1, which serves every window.
    `out` receives one `.npz` file for each recording, as `precomputed:` reads them.
    """
    spacing = 1 / check_rate(fps)
    if window is None:
        window = 16 if isinstance(encoder, WindowEncoder) else 1
    if out:
        _check_export(recordings, out, force)
    report, before = EmbeddingReport(encoder.name, encoder.precision), encoder.encoded
    with staged_folder(out) if out else nullcontext() as folder:
        for recording in recordings:
            try:
                times = frame_times_of(encoder, recording).moments(fps)
                rows = embed_windows(
                    encoder, recording, times, [window], spacing=spacing, unit=False
                )[window]
            except SurgscribeError as error:
                if str(error) not in report.failures:
                    report.failures.append(str(error))
                continue
            report.frames[recording.name] = report.frames.get(recording.name, 0) + len(times)
            if folder:
                np.savez(folder / f"{recording.name}.npz", times=times, embeddings=rows)
        # An incomplete export must not take the place of a whole one.
        if report.failures and (out or not report.frames):
            raise SurgscribeError("\n".join(report.failures))
        if folder:
            about = {"format": FORMAT, "key": encoder.key, "fps": fps, "window": window}
            (folder / MARKER).write_text(json.dumps(about))
    report.encoded = encoder.encoded - before
    return report


def _check_export(recordings: Sequence[Recording], out: Path, force: bool) -> None:
    check_folder(out, force)
    counts = Counter(recording.name.casefold() for recording in recordings)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise SurgscribeError(
            f"Several recordings are called {name_some(repeated)}, and would share a file in "
            f"{out}. Rename them, or export them to separate folders."
        )
