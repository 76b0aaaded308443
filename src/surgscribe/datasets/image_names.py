"""What an image's name says about its video and its frame."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import PurePosixPath
from statistics import median_low
from typing import NamedTuple, TypeVar

from surgscribe.core.names import composed, natural_order
from surgscribe.video.frame_names import CLOCK_RATE, clock_times, name_pieces, stamps_of
from surgscribe.video.sources import VIDEO_SUFFIXES

SPLIT_NAMES = {
    **{name: name for name in ("train", "val", "dev", "test")},
    "training": "train",
    "valid": "val",
    "validation": "val",
    "testing": "test",
}
PLAIN_FOLDERS = frozenset(
    {"", ".", "..", "annotations", "data", "default", "frames", "images", "labels", *SPLIT_NAMES}
)
"""Folders whose name says what they hold, and not which video."""
ASSUMED_RATE = 25.0
MISCOUNT = 2
"""Frames by which two decoders may differ about a video's length."""

_Number = TypeVar("_Number", int, float)
_ROBOFLOW = re.compile(r"(_[a-z]{3,4})?\.rf\.[0-9a-z]+$", re.IGNORECASE)
_UPLOAD = re.compile(r"[0-9a-f]{8}(-|__)(?=.)")
_VIDEO_ENDING = "|".join(suffix[1:] for suffix in sorted(VIDEO_SUFFIXES) if suffix != ".264")
_NOT_A_NAME = re.compile(
    rf"([_.]({_VIDEO_ENDING}))?([ _.-]|^|(?<=\d))(frame|image|img|snapshot)?[ _.#(-]{{0,4}}$",
    re.IGNORECASE,
)


class Place(NamedTuple):
    video: str
    """Empty where the name has only a number."""
    number: int


def as_path(name: str) -> PurePosixPath:
    return PurePosixPath(composed(name).replace("\\", "/"))


def original_stems(names: Sequence[str]) -> list[str]:
    """The names without their folder and suffix, or what Roboflow and Label Studio add."""
    stems = [_ROBOFLOW.sub("", as_path(name).stem) for name in names]
    # A date has the same shape as Label Studio's prefix, but it repeats, and has no letters.
    prefixes = {match[0][:8] for stem in stems if (match := _UPLOAD.match(stem))}
    if len(prefixes) == len(stems) and not all(map(str.isdigit, prefixes)):
        return [_UPLOAD.sub("", stem, count=1) for stem in stems]
    return stems


def place_images(names: Sequence[str]) -> list[Place]:
    """The frame is the clock time or number that `stamps_of` finds, and the rest is the video.

    Names without a number count in order.
    """
    alike: dict[tuple[str, ...], dict[int, str]] = defaultdict(dict)
    for at, (name, stem) in enumerate(zip(names, original_stems(names), strict=True)):
        pieces = name_pieces(stem)
        alike[_folder(name), *pieces[::2] * (len(pieces) > 1)][at] = stem
    places: dict[int, Place] = {}
    for (folder, *shape), members in alike.items():
        if not shape:
            stems = sorted(set(members.values()), key=natural_order)
            numbers = {stem: number for number, stem in enumerate(stems)}
            places |= {at: Place(folder, numbers[stem]) for at, stem in members.items()}
            continue
        for at, stamp in zip(members, stamps_of(list(members.values())), strict=True):
            before = _NOT_A_NAME.sub("", stamp.before, count=1)
            video = folder if before.casefold() == folder.rpartition("/")[2].casefold() else None
            places[at] = Place(video or "/".join(filter(None, (folder, before))), stamp.number)
    return [places[at] for at in range(len(names))]


def clock_rate(names: Mapping[int, str]) -> int | None:
    """Frames a second, where the names of these frames are clock times, which number them."""
    stamps = clock_times(original_stems(list(names.values())))
    return CLOCK_RATE if stamps and [stamp.number for stamp in stamps] == list(names) else None


def usual_step(places: Sequence[_Number]) -> _Number:
    """The median gap between rising frame numbers or times."""
    if isinstance(places, range):
        return places.step
    return median_low(b - a for a, b in pairwise(places)) if len(places) > 1 else 1


def rate_of_numbers(frames: list[int]) -> float:
    """How many of the images' numbers make a second, where nothing else says."""
    # Sparse images of a video that was saved once a second lie a multiple of its rate apart.
    common = math.gcd(*(frame - frames[0] for frame in frames))
    step = common if common >= 24 else usual_step(frames)
    return step if step <= 60 or step == 1000 else ASSUMED_RATE


def _folder(name: str) -> str:
    parts = as_path(name).parent.parts
    if "upload" in parts[-2:-1]:  # Label Studio's own store, by project.
        return ""
    return "/".join(part for part in parts if part.lower().strip("/") not in PLAIN_FOLDERS)
