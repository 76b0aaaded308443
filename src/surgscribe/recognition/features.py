"""The embedding of the window around each labelled frame."""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.datasets.labels import LabelledVideo, LabelSet, find_footage
from surgscribe.datasets.labels.footage import place_frames
from surgscribe.encoders import Encoder, embed_windows, frame_times_of
from surgscribe.encoders.cache import Vectors
from surgscribe.encoders.precomputed import PrecomputedEncoder
from surgscribe.perception.pictures import AsPlain
from surgscribe.video.footage import open_footage
from surgscribe.video.sources import Recording, VideoFile

logger = logging.getLogger(__name__)


class EmbeddedVideo(NamedTuple):
    video: LabelledVideo
    """The labelled frames that have a picture."""
    windows: dict[int, Vectors]
    """By window length, a row for each of those frames."""


def embed_labelled(
    labels: LabelSet, encoder: Encoder, windows: Sequence[int], as_plain: bool = False
) -> Iterator[EmbeddedVideo]:
    """Embed one video at a time, and say which labelled frames have no picture.

    The benchmarks take frames as they are; a probe to describe with takes them `as_plain`.
    """
    for problem in labels.problems:
        logger.warning("%s", problem)
    recordings = _recordings(labels, encoder)
    lacking: dict[str, int] = {}
    found = 0
    for video in labels.sampled().videos:
        if (recording := recordings.get(video.name)) is None:
            continue
        times, spacing, shown = place_frames(labels, video, frame_times_of(encoder, recording))
        if not shown.all():
            lacking[video.name] = int((~shown).sum())
        if shown.any():
            found += 1
            frames = AsPlain(open_footage(recording)) if as_plain else recording
            vectors = embed_windows(encoder, frames, times[shown], windows, spacing=spacing)
            yield EmbeddedVideo(video[shown], vectors)
    if not found:
        raise SurgscribeError(
            f"The footage in {labels.root} has none of the labelled frames. "
            "Check that it belongs to these labels, and how its images are numbered."
        )
    if lacking:
        where = name_some(f"{count} in {name}" for name, count in lacking.items())
        logger.warning("Labelled frames with no picture are left out: %s.", where)


def _recordings(labels: LabelSet, encoder: Encoder) -> dict[str, Recording]:
    if isinstance(encoder, PrecomputedEncoder):  # It goes by name, and needs no pictures.
        return {name: VideoFile(labels.root, name) for name in labels.names}
    recordings = find_footage(labels)
    absent = [name for name in labels.names if name not in recordings]
    if not recordings:
        raise SurgscribeError(
            f"{labels.root} has no video file or folder of images for {name_some(absent)}. "
            f"Put them in {labels.dataset.folders[0]}/, or give their folder with --footage."
        )
    if absent:
        logger.warning("Left out, with no video file or images: %s.", name_some(absent))
    return recordings
