"""Find a data set's files, whatever their letter case and whatever lies beside them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.reading import natural_order


def entries(folder: Path, pattern: str = ".*") -> list[Path]:
    """What a folder holds under names that match, without hidden files."""
    if not folder.is_dir():
        return []
    matches = re.compile(pattern, re.IGNORECASE).fullmatch
    try:
        found = [p for p in folder.iterdir() if matches(p.name) and not p.name.startswith(".")]
    except OSError as error:
        raise SurgscribeError(f"Cannot list {folder}: {error.strerror}.") from error
    return sorted(found, key=lambda path: natural_order(path.name))


def descend(root: Path, *patterns: str) -> list[Path]:
    """The paths below `root` whose parts match the patterns in turn."""
    found = [root]
    for pattern in patterns:
        found = [path for folder in found for path in entries(folder, pattern)]
    return found


@contextmanager
def expecting(path: Path, kind: str) -> Iterator[None]:
    """Blame the file when what it holds turns out not to have its format's shape."""
    try:
        yield
    except SurgscribeError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise SurgscribeError(
            f"{path} is not {kind}: {cause}. Restore it from the original."
        ) from error
