"""Which of a detector's entries belongs to each moment of a recording."""

import logging
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.names import plain
from surgscribe.datasets.detections.output import Detected, FindSize, Output, Outputs
from surgscribe.datasets.image_names import (
    MISCOUNT,
    PLAIN_FOLDERS,
    original_stems,
    place_images,
    usual_step,
)
from surgscribe.datasets.sizes import upright_size
from surgscribe.video.footage import open_footage
from surgscribe.video.sources import ImageSequence, Recording, VideoFile
from surgscribe.video.windows import ROUNDING, FrameTimes, nearest_of

logger = logging.getLogger(__name__)

_REACH = 0.5
"""Seconds across which a frame that the detector saw stands in for one that it skipped."""

_DETECTORS_WORDS = PLAIN_FOLDERS | {
    *("runs", "detect", "segment", "track", "predict", "exp", "obj", "yolo", "coco", "bbox"),
    *("instances", "results", "detections", "predictions", "output", "outputs"),
}
"""What detectors call their own files and folders. Any other word may name a recording."""

Found = list[tuple[Detected | None, FindSize]]
Numbered = list[tuple[int, Detected]]
Place = Callable[[Detected], tuple[int, bool] | None]
Choose = Callable[[set[str], Place, str], tuple[Output, Numbered]]


def entries_at(
    path: Path, outputs: Outputs, recording: Recording, times: Sequence[float], is_alone: bool
) -> Found:
    choose = partial(_choose, path, outputs, is_alone)
    if isinstance(recording, ImageSequence):
        return _of_images(choose, recording, times)
    if not recording.more or not outputs.mentioning({plain(p.stem) for p in recording.paths}):
        return _of_video(choose, recording, times)
    # The detector ran on each file of the operation, and counted each one's frames anew.
    starts = open_footage(recording).part_starts
    found: dict[int, tuple[Detected | None, FindSize]] = {}
    parts = np.searchsorted(starts, np.asarray(times) + ROUNDING, "right") - 1
    choose = partial(_choose, path, outputs, False)
    for part in np.unique(parts).tolist():
        places = np.flatnonzero(parts == part).tolist()
        own = [max(times[at] - starts[part], 0.0) for at in places]
        file = VideoFile(recording.paths[part], recording.name)
        found |= dict(zip(places, _of_video(choose, file, own), strict=True))
    return [found[at] for at in range(len(times))]


def _of_images(choose: Choose, images: ImageSequence, times: Sequence[float]) -> Found:
    names = _names(images.name, images.paths[0].absolute().parent.name)
    listed = [file.name for file in images.paths]
    stems = {plain(stem): at for at, stem in enumerate(original_stems(listed))}
    stems |= {plain(file.stem): at for at, file in enumerate(images.paths)}
    prefixed = {f"{name} {stem}": at for name in names for stem, at in stems.items()}
    places = place_images(listed)
    numbers = {number: at for at, (_, number) in enumerate(places)}
    with_video = {stem for stem, at in stems.items() if plain(places[at].video) in names}

    def place(entry: Detected) -> tuple[int, bool] | None:
        if entry.is_id:
            return numbers.get(int(entry.stem), -1), False
        stem = plain(entry.stem)
        if stem in prefixed:
            return prefixed[stem], True
        return (stems[stem], stem in with_video) if stem in stems else None

    output, numbered = choose(names, place, images.paths[0].stem)
    if unknown := [entry.stem for at, entry in numbered if at < 0]:
        raise SurgscribeError(
            f"{output.source} has the image ids {name_some(unknown, 3)}, which are not numbers of "
            f'{images.name}\'s images. Put a JSON file with its "images" beside it.'
        )
    by_place = dict(numbered)
    shown = FrameTimes(images.name, np.array(images.times)).shown_at(np.asarray(times, float))
    if output.lists_empty:
        _warn_of_unseen(output, images.name, [at in by_place for at in shown.tolist()])
    return [
        (by_place.get(at), cache(partial(upright_size, images.paths[at]))) for at in shown.tolist()
    ]


def _of_video(choose: Choose, file: VideoFile, times: Sequence[float]) -> Found:
    names = _names(file.name, file.path.stem, file.path.name)
    named = "|".join(map(re.escape, names))
    pattern = re.compile(rf"(?:({named})(?: mp4)? )?(?:(?:frame|image|img) ?)?([0-9]{{1,15}})")

    def place(entry: Detected) -> tuple[int, bool] | None:
        match = pattern.fullmatch(plain(entry.frame or entry.stem))
        return (int(match[2]), bool(match[1])) if match else None

    output, numbered = choose(names, place, f"{file.path.stem}_1")
    shown = open_footage(file).times
    starts = shown.starts
    frames = _frame_numbers(output, numbered, file, len(starts))
    asked = shown.shown_at(np.asarray(times, float))
    nearest = nearest_of(frames, asked)
    seen = starts[np.minimum(frames[nearest], len(starts) - 1)]
    close = np.abs(seen - starts[asked]) <= _REACH
    if output.lists_empty:
        _warn_of_unseen(output, file.name, close.tolist())
    else:
        # A frame without an entry had no detections, unless the detector skipped frames.
        close &= 2 * np.abs(frames[nearest] - asked) <= np.gcd.reduce(np.diff(frames))
    size = cache(partial(upright_size, file.path))
    return [
        (numbered[at][1] if near else None, size) for at, near in zip(nearest, close, strict=True)
    ]


def _frame_numbers(
    output: Output, numbered: Numbered, file: VideoFile, count: int
) -> NDArray[np.int64]:
    numbers = np.array([number for number, _ in numbered], dtype=np.int64)
    first, last = numbered[0][1], int(numbers[-1])
    if last > count + MISCOUNT:
        raise SurgscribeError(
            f"{output.source} goes up to frame {last}, but {file.path} has {count} frames. "
            "Run the detector on this very file."
        )
    if len(numbers) > 1 and usual_step(numbers.tolist()) == 1 and last <= count / 2 + 1 < count - 1:
        raise SurgscribeError(
            f"{output.source} numbers {file.name} up to {last} of its {count} frames, so the "
            "numbers may count only the frames that the detector saw (as with vid_stride). Run it "
            "on every frame, or on a folder from `surgscribe frames` and describe that. If nothing "
            f"was found later, say so with an empty entry for frame {count - 1}."
        )
    from_ultralytics = output.counts_from_one and re.search(r"(?<!frame)_[1-9]\d*$", first.stem)
    return numbers - bool(numbers[0] and (from_ultralytics or last == count))


def _choose(
    path: Path,
    outputs: Outputs,
    is_alone: bool,
    names: set[str],
    place: Place,
    example: str,
) -> tuple[Output, Numbered]:
    """The one run on this recording. `place` numbers an entry, and says if it has the name.

    Entries that have the recording's name, or whose file or folder has, come before bare numbers.
    """
    searched = outputs.mentioning(names)
    runs = _runs(path, searched, names, place)
    if not any(is_named for is_named, _, _ in runs):
        searched = outputs.runs
        runs = _runs(path, searched, names, place)
    best = [key for key in runs if key[0]] or list(runs if is_alone else ())
    if not best:
        found = (f"{o.source.name}/{e.stem}" for o in searched for e in o.entries[:2])
        raise SurgscribeError(
            f"{path} has no detections for {min(names, key=len)}: it holds {name_some(found, 3)}. "
            f"Name each entry as its picture, such as {example}, in a file or folder with the "
            "recording's name; an empty one says that nothing was found. For one recording, you "
            "can also give that file or folder itself."
        )
    if len(best) > 1:
        sources = (searched[index].source.joinpath(*folders) for _, index, folders in best)
        raise SurgscribeError(
            f"Each of {name_some(sources)} could hold the detections for {example}. Give one, or "
            "put each recording's in a file or folder with its name."
        )
    output, numbered = searched[best[0][1]], sorted(runs[best[0]], key=lambda pair: pair[0])
    for (one, entry), (other, twin) in pairwise(numbered):
        if one == other >= 0:
            raise SurgscribeError(
                f"{output.source} has both {entry.stem} and {twin.stem} for one picture. Keep one."
            )
    return output, numbered


def _runs(
    path: Path, outputs: list[Output], names: set[str], place: Place
) -> dict[tuple[bool, int, tuple[str, ...]], Numbered]:
    """The entries that may be this recording's: by whether they are named, output and folder."""
    shapes = {_shape(name) for name in names}
    runs: dict[tuple[bool, int, tuple[str, ...]], Numbered] = {}
    for index, output in enumerate(outputs):
        source = output.source.absolute()
        above = source.relative_to(path.absolute().parent).with_name(_stem(source)).parts
        for entry in output.entries:
            if (placed := place(entry)) is None:
                continue
            folders = [plain(folder) for folder in (*above, *entry.folders)]
            is_named = placed[1] or any(_has_name(folder, names) for folder in folders)
            # `VID02/000016` is not VID01's, however alike the images' names are.
            is_another = any(
                _shape(word) in shapes for folder in folders for word in (folder, *folder.split())
            ) or any(plain(folder) not in PLAIN_FOLDERS for folder in entry.folders[-1:])
            is_another |= not all(map(_names_no_recording, above[1:]))
            # Nor is `case2/video_001_16` of case1's `video_001.mp4`.
            is_namesake = not any(_has_name(folder, names) for folder in folders) and any(
                _shape(folder) in shapes for folder in folders
            )
            if (is_named and not is_namesake) or not is_another:
                runs.setdefault((is_named, index, entry.folders), []).append((placed[0], entry))
    return runs


def _names_no_recording(folder: str) -> bool:
    return all(
        word in _DETECTORS_WORDS for word in re.findall(r"[^\W\d_]+", plain(folder)) or [folder]
    )


def _names(*names: str) -> set[str]:
    return {plain(name) for name in names} - PLAIN_FOLDERS or {plain(names[0])}


def _stem(source: Path) -> str:
    return source.stem if source.suffix.lower() == ".json" else source.name


def _shape(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _has_name(folder: str, names: set[str]) -> bool:
    """`case1 results` has the name case1, but `case1 2` is another recording."""
    return any(
        re.fullmatch(rf"([^\W\d]+ )*{re.escape(name)}([ .][^\W\d]+)*", folder)
        for name in names
        if name in folder
    )


def _warn_of_unseen(output: Output, name: str, seen: list[bool]) -> None:
    if not all(seen):
        logger.warning(
            "%s lists no picture for %d of the %d moments of %s, so they get no detections.",
            *(output.source, seen.count(False), len(seen), name),
        )
