"""Find a data set's files, whatever their letter case and whatever lies beside them."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import natural_order
from surgscribe.core.reading import is_stray
from surgscribe.video.images import IMAGE_SUFFIXES


def entries(folder: Path, pattern: str = ".*") -> list[Path]:
    """What a folder holds under names that match, without hidden files."""
    if not folder.is_dir():
        return []
    matches = re.compile(pattern, re.IGNORECASE).fullmatch
    try:
        found = [p for p in folder.iterdir() if matches(p.name) and not is_stray(p.name)]
    except OSError as error:
        raise SurgscribeError(f"Cannot list {folder}: {error.strerror}.") from error
    return sorted(found, key=lambda path: natural_order(path.name))


def descend(root: Path, *patterns: str) -> list[Path]:
    """The paths below `root` whose parts match the patterns in turn."""
    found = [root]
    for pattern in patterns:
        found = [path for folder in found for path in entries(folder, pattern)]
    return found


def files_below(root: Path, depth: int) -> list[Path]:
    """The files at most `depth` folders down, without hidden ones and archivers' leftovers."""
    found, visited = [], set()
    for folder, folders, names in os.walk(root, followlinks=True):
        place = Path(folder)
        if (real := place.resolve()) in visited:  # Links may form a loop.
            folders.clear()
            continue
        visited.add(real)
        goes_on = len(place.parts) - len(root.parts) < depth
        folders[:] = sorted(name for name in folders if goes_on and not is_stray(name))
        found += [place / name for name in sorted(names) if not is_stray(name)]
    return found


def child(folder: Path, name: str) -> Path:
    """`folder / name`, in the letter case that it has on disk."""
    exact = folder / name
    return exact if exact.exists() else next(iter(entries(folder, re.escape(name))), exact)


@contextmanager
def expecting(
    path: object, kind: str, remedy: str = "Restore it from the original."
) -> Iterator[None]:
    """Blame the file when what it holds turns out not to have its format's shape."""
    try:
        yield
    except SurgscribeError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise SurgscribeError(f"{path} is not {kind}: {cause}. {remedy}") from error


def numbered_images(folder: Path) -> dict[int, Path]:
    return numbered_files(folder, *IMAGE_SUFFIXES)


def numbered_files(folder: Path, *endings: str) -> dict[int, Path]:
    """Files such as `frame007.png` by number, the earlier ending winning.

    Hidden files and copies such as `frame007 (1).png` are passed over.
    """
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    found: dict[int, Path] = {}
    for ending in endings:
        pattern = re.compile(rf"[a-z]*_?(\d+){re.escape(ending)}", re.IGNORECASE)
        for file in files:
            if match := pattern.fullmatch(file.name):
                found.setdefault(int(match[1]), file)
    return dict(sorted(found.items()))
