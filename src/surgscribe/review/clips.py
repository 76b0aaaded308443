"""Cut hits out of their recordings as MP4 files, black but for the endoscope's view of surgery."""

import logging
import math
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.progress import progress_bar
from surgscribe.core.writing import refuse_overwrite
from surgscribe.review.blanking import Described, Shot
from surgscribe.review.clip_screening import screen, view_of
from surgscribe.review.library import Hit
from surgscribe.video.endoscope import FieldOfView
from surgscribe.video.writing import write_video

logger = logging.getLogger(__name__)

_REMEDY = "If the recording shows nobody, describe it with --describe-unfamiliar --force."


def cut_clips(
    hits: Sequence[Hit], folder: str | Path, *, padding: float = 0.0, force: bool = False
) -> list[Path]:
    """Write each hit as `folder/NAME_START.mp4`, with `padding` seconds on both sides.

    Nothing is written unless every recording is found and every name is free.
    """
    if not 0 <= padding < math.inf:
        raise SurgscribeError(f"The padding must be 0 s or more, not {padding:g}.")
    paths = [Path(folder, f"{hit.recording}_{hit.start:09.3f}.mp4") for hit in hits]
    for path in paths:
        refuse_overwrite(path, force)
    opened = cache(Described.open)
    plans = [_plan(hit, padding, opened(hit.folder)) for hit in hits]
    viewed = cache(lambda folder: view_of(opened(folder)))
    with progress_bar("Cutting clips", len(hits)) as advance:
        for hit, path, (shots, end) in zip(hits, paths, plans, strict=True):
            _write(path, opened(hit.folder), viewed(hit.folder), shots, end, hit)
            advance(1)
    return paths


def _plan(hit: Hit, padding: float, described: Described) -> tuple[list[Shot], float]:
    start = max(hit.start - padding, float(described.footage.times.starts[0]))
    end = min(hit.end + padding, described.timeline.duration)
    shots = described.shots(start, end)
    if all(shot.frame is None for shot in shots):
        raise SurgscribeError(
            f"The clip of {hit.recording} at {hit.start:g} s would be all black, as those frames "
            f"do not look like surgery. {_REMEDY}"
        )
    return shots, end


def _write(
    path: Path, described: Described, view: FieldOfView, shots: Sequence[Shot], end: float, hit: Hit
) -> None:
    wanted = {shot.frame for shot in shots if shot.frame is not None}
    sizes = described.footage.read(wanted, lambda image: image.size, skip_unreadable=True)
    if (first := next(sizes, None)) is None:
        raise SurgscribeError(
            f"{hit.recording} has no described frame that can be read at {hit.start:g} s. "
            "Copy the recording again, and describe it again."
        )
    if not (views := screen(described, view, wanted)):
        logger.warning("%s is all black, as no frame passed the screening. %s", path.name, _REMEDY)
    frames = list(views)
    masked = described.footage.map(
        lambda at, image: views[frames[at]].mask(image), frames, skip_unreadable=True
    )
    pictures = _pictures(shots, ((frames[at], image) for at, image in masked))
    write_video(path, pictures, [shot.time for shot in shots], end, first[1])


def _pictures(
    shots: Sequence[Shot], decoded: Iterator[tuple[int, Image.Image]]
) -> Iterator[Image.Image | None]:
    """One for each shot. A frame that is not among `decoded` is black."""
    coming = next(decoded, None)
    for shot in shots:
        while coming and shot.frame is not None and coming[0] < shot.frame:
            coming = next(decoded, None)
        yield coming[1] if coming and coming[0] == shot.frame else None
