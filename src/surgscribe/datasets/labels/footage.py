"""Find the video file or the images that belong to each labelled video."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import video_key
from surgscribe.core.streams import grouped
from surgscribe.datasets.files import descend, entries
from surgscribe.datasets.labels.label_set import LabelledVideo, LabelSet
from surgscribe.datasets.labels.named_footage import find_named
from surgscribe.video.images import IMAGE_SUFFIXES
from surgscribe.video.sources import (
    MANIFEST,
    ImageSequence,
    Recording,
    VideoFile,
    is_video,
)
from surgscribe.video.windows import FrameTimes, nearest_of


def find_footage(labels: LabelSet) -> dict[str, Recording]:
    """Each video's recording, where it has one. A video file is preferred to extracted images."""
    if labels.typed_paths:
        typed = {name: labels.typed_paths[name] for name in labels.names}
        named = find_named(typed.values(), labels.root, labels.dataset.fps, labels.root)
        found = ((name, named[path].recording) for name, path in typed.items())
        return {name: replace(recording, name=name) for name, recording in found if recording}
    places = grouped(
        (video_key(path.stem if path.is_file() else path.name), path)
        for folder in dict.fromkeys((*labels.dataset.folders, "videos", "frames", ""))
        for path in descend(labels.root, *map(re.escape, Path(folder).parts), ".*")
        if is_video(path) or path.is_dir()
    )
    recordings = {}
    for video in labels.videos:
        if recording := _recording(places.get(video_key(video.name), []), video, labels):
            recordings[video.name] = recording
    return recordings


def place_frames(
    labels: LabelSet, video: LabelledVideo, footage: FrameTimes
) -> tuple[NDArray[np.float64], float, NDArray[np.bool_]]:
    """When each labelled frame is shown, a window's spacing, and which frames the footage has."""
    times, spacing = labels.times(video), 1 / labels.dataset.fps
    starts = footage.starts
    if footage.end is None:
        nearest = nearest_of(starts, times)
        return times, spacing, np.abs(starts[nearest] - times) < spacing / 2 * (1 - 1e-6)
    first, rate = labels.dataset.of(video.name).labels
    stretch = rate * footage.end / len(starts)
    if rate > labels.dataset.fps and abs(stretch - 1) < 0.01:
        # Labels count the video's own frames, and a nominal 60 a second is often 59.94.
        numbers = video.frames - first
        known = np.minimum(numbers, len(starts) - 1)
        times, spacing = starts[known] + (numbers - known) / rate, spacing * stretch
    return times, spacing, times < footage.end + min(spacing, 0.5) / 2


def _recording(places: list[Path], video: LabelledVideo, labels: LabelSet) -> Recording | None:
    files = [path for path in places if path.is_file()]
    files += [file for path in places for file in entries(path, r"video_left\.\w+")]
    if files := list(filter(is_video, files)):
        if len(files) > 1 and files[0].parent == files[1].parent:
            raise SurgscribeError(
                f"Both {files[0]} and {files[1]} could be {video.name}. Move one away."
            )
        return VideoFile(files[0], video.name)
    for folder in (found for path in places for found in (*entries(path, "rgb"), path)):
        if any(path.suffix.lower() in IMAGE_SUFFIXES for path in entries(folder)):
            return _images(folder, video, labels)
    return None


def _images(folder: Path, video: LabelledVideo, labels: LabelSet) -> ImageSequence:
    if (folder / MANIFEST).is_file():
        return ImageSequence.from_folder(folder, name=video.name)
    numbered = ImageSequence.from_folder(folder, fps=1, name=video.name)
    numbers = np.array(numbered.times, dtype=np.int64)
    dataset, step = labels.dataset.of(video.name), np.gcd.reduce(numbers)
    first, rate = dataset.images
    if dataset.labels.rate > rate and len(numbers) > 1 and step % dataset.labels.rate == 0:
        first, rate = dataset.labels  # Extracted under the video's own frame numbers.
    times = (numbers - min(first, numbers[0])) / rate
    labelled = labels.times(video)[-1]
    too_long = dataset.splits and np.median(times) > 4 * (labelled + 60)
    too_short = rate > dataset.fps and step == 1 and times[-1] < labelled / 2
    if too_long or too_short:
        raise SurgscribeError(
            f"The images in {folder} would last {times[-1]:.0f} s if numbered {rate:g} a second, "
            f"as {dataset.name}'s are, but the labels last {labelled:.0f} s. "
            "Give the video file, or extract it again with `surgscribe frames`."
        )
    return ImageSequence(video.name, numbered.paths, tuple(times.tolist()))
