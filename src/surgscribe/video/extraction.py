"""Write a video's frames as images."""

import json
from dataclasses import dataclass
from pathlib import Path

from surgscribe.core.errors import look_up
from surgscribe.core.progress import progress_bar
from surgscribe.core.writing import (
    check_folder,
    staged_folder,
)
from surgscribe.video.decoding import Frame, Video
from surgscribe.video.pipeline import map_ahead
from surgscribe.video.sources import MANIFEST, MANIFEST_FORMAT

_SAVE_OPTIONS = {"jpg": {"quality": 95}, "png": {"compress_level": 1}}


@dataclass(frozen=True)
class Extraction:
    frames: int
    duration: float
    warning: str | None


def extract_frames(
    path: Path, out: Path, fps: float = 1.0, *, image_format: str = "jpg", force: bool = False
) -> Extraction:
    """Write the frame at each time n/fps as `out/00000n.jpg`."""
    options = look_up(_SAVE_OPTIONS, image_format, "image format")
    check_folder(out, force)
    video = Video(path)
    times = video.sample_times(fps)
    digits = max(6, len(str(len(times) - 1)))
    with staged_folder(out) as folder, progress_bar(path.name, len(times)) as advance:

        def save(frame: Frame) -> None:
            name = f"{round(frame.time * fps):0{digits}}.{image_format}"
            frame.image.copy().save(folder / name, None, **options)  # Samples may share an image.
            advance(1)

        count = sum(1 for _ in map_ahead(save, video.frames_at(times), 4))
        (folder / MANIFEST).write_text(json.dumps({"format": MANIFEST_FORMAT, "fps": fps}))
    return Extraction(count, video.duration, video.warning)
