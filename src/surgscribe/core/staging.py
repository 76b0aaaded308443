"""The hidden place where a result is built, and the swap that makes it the result.

A target's staged copy and its lock lie beside it, under names that follow from its own. The system
frees a killed writer's lock, so whatever lies beside a free lock is a leftover.
"""

import ctypes
import hashlib
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.locking import holding

# Version 0.1 could leave the only copy of a result as `.previous`.
PARTIAL = re.compile(r"(\.partial-[0-9a-f]{8})-.*(?<!\.previous)")
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@contextmanager
def staging(path: Path) -> Iterator[Path]:
    """Yield a free path beside `path`, and remove what is there afterwards. Writers take turns."""
    # The name ends like the target's, for libraries that choose a format by suffix.
    staged = path.with_name(f"{_prefix(path)}-new{path.suffix[:16]}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _sweep(path.parent.absolute())
        with holding(_lock_file(path.parent, _prefix(path)), writing=path):
            _remove(staged)
            _finish_swap(path, staged)
            try:
                yield staged
            finally:
                _remove(staged)
    except OSError as error:
        raise SurgscribeError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Check that the folder can be written and has space, or choose another."
        ) from error
    except SurgscribeError as error:
        error.args = (str(error).replace(str(staged), str(path)),)
        raise


def swap_in(staged: Path, path: Path) -> None:
    """Put a staged folder at `path`, in one step where the file system can."""
    if not _lock_file(path.parent, _prefix(path)).exists():
        raise SurgscribeError(
            f"Another machine cleared {path} while it was being written, as this disk does not "
            "share file locks between machines. Use one that does."
        )
    if not path.exists():
        staged.rename(path)
    elif not _exchange(staged, path):
        path.rename(_set_aside(path))
        try:
            staged.rename(path)
        finally:
            _finish_swap(path, staged)


def recover(path: Path) -> None:
    """Bring back a folder whose writer was killed in the middle of replacing it."""
    if path.name and _set_aside(path).is_dir():
        with staging(path):
            pass


def is_being_written(path: Path) -> bool:
    return _lock_file(path.parent, _prefix(path)).exists()


def _exchange(first: Path, second: Path) -> bool:
    """Linux can do this on local disks, but not on NFS."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    arguments = (_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE)
    return rename is not None and rename(*arguments) == 0


def _set_aside(path: Path) -> Path:
    """Not hidden, as it is the only copy until the new folder is in place."""
    return path.with_name(f"{path.name[:48]}.surgscribe-old-{_prefix(path)[-8:]}")


def _finish_swap(path: Path, staged: Path) -> None:
    if (old := _set_aside(path)).is_dir():
        old.rename(staged if path.exists() else path)
        _remove(staged)


def _prefix(path: Path) -> str:
    return f".partial-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:8]}"


def _lock_file(folder: Path, prefix: str) -> Path:
    return folder / f"{prefix}-lock"


@lru_cache
def _sweep(folder: Path) -> None:
    """Remove what killed writers of any target left here, as it may hold patient data."""
    with suppress(OSError):
        for entry in list(folder.iterdir()):
            if match := PARTIAL.fullmatch(entry.name):
                lock = _lock_file(folder, match[1])
                with suppress(OSError), holding(lock, wait=False):
                    if entry != lock:
                        _remove(entry)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
