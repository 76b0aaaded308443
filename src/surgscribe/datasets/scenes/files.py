"""Find a sequence's files among whatever else lies in its folders."""

import re
from pathlib import Path

IMAGE_SUFFIXES = ("png", "bmp", "tif", "tiff", "jpg", "jpeg")


def numbered_files(folder: Path, *endings: str) -> dict[int, Path]:
    """Files such as `frame007.png` by number, the earlier ending winning.

    Hidden files and copies such as `frame007 (1).png` are passed over.
    """
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    found: dict[int, Path] = {}
    for ending in endings:
        pattern = re.compile(rf"[a-z]*_?(\d+)\.?{re.escape(ending)}", re.IGNORECASE)
        for file in files:
            if match := pattern.fullmatch(file.name):
                found.setdefault(int(match[1]), file)
    return dict(sorted(found.items()))
