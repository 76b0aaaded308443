"""Write a video's frames as images."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from surgscribe.core.errors import SurgscribeError, look_up, name_some
from surgscribe.core.progress import progress_bar
from surgscribe.core.writing import check_folder, staged_folder
from surgscribe.video.footage import VideoFootage
from surgscribe.video.sources import MANIFEST, MANIFEST_FORMAT, VideoFile, find_recordings

_SAVE_OPTIONS = {"jpg": {"quality": 95}, "png": {"compress_level": 1}}


@dataclass(frozen=True)
class Extraction:
    frames: int
    duration: float
    warning: str | None


def extract_frames(
    path: Path | Sequence[Path],
    out: Path,
    fps: float = 1.0,
    *,
    image_format: str = "jpg",
    force: bool = False,
) -> Extraction:
    """Write the frame at each time n/fps as `out/00000n.jpg`.

    `path` is a video, or the parts of one operation, or their folder.
    """
    options = look_up(_SAVE_OPTIONS, image_format, "image format")
    check_folder(out, force)
    recording = _one_video([path] if isinstance(path, Path) else path)
    footage = VideoFootage(recording)
    shown = footage.times.shown_at(footage.times.moments(fps))
    digits = max(6, len(str(len(shown) - 1)))
    with staged_folder(out) as folder, progress_bar(recording.name, len(shown)) as advance:

        def save(sample: int, image: Image.Image) -> None:
            image.save(folder / f"{sample:0{digits}}.{image_format}", None, **options)
            advance(1)

        count = sum(1 for _ in footage.map(save, shown))
        (folder / MANIFEST).write_text(json.dumps({"format": MANIFEST_FORMAT, "fps": fps}))
    return Extraction(count, footage.times.end or 0, footage.warning)


def _one_video(paths: Sequence[Path]) -> VideoFile:
    found = find_recordings(paths)
    if len(found) == 1 and isinstance(found[0], VideoFile):
        return found[0]
    names = name_some([str(recording.source) for recording in found])
    raise SurgscribeError(
        f"Expected one video, or the parts of one operation, but got {names}. "
        "Give one at a time, or name parts as NAME_part1, NAME_part2."
    )
