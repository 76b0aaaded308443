"""Write files and folders so that an interruption leaves the old state whole."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.reading import read_json
from surgscribe.core.staging import PARTIAL, recover, staging, swap_in

CONTENTS = ".surgscribe.json"
_LINK = "/"
"""Follows a link's name in that list, as a file that takes its place is the user's own."""
_LEFT_BY_FILE_BROWSERS = (".DS_Store", "Thumbs.db")


def refuse_overwrite(path: Path, force: bool) -> None:
    """Stop before work whose result would replace something. An empty folder is free to use."""
    recover(path.resolve())
    if _is_taken(path) and not force:
        raise SurgscribeError(f"{path} already exists. Choose another name, or pass --force.")


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` when the block ends without an error."""
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "a device or a pipe"
        raise SurgscribeError(f"{path} is {kind}. Give the name of a file.")
    with staging(path) as staged:
        yield staged
        _flush(staged)
        staged.replace(path)


@contextmanager
def staged_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder that replaces `path` when the block ends without an error.

    The folder gets a list of its files, so that replacing it never deletes one of the user's own.
    A symbolic link counts as a file, and what it points to is never touched.
    """
    refuse_foreign_folder(path)
    path = path.resolve()
    was_taken = _is_taken(path)
    with staging(path) as staged:
        if _is_taken(path) and not was_taken:
            raise SurgscribeError(
                f"Another process has just written {path}. "
                "Choose another name, or run this again with --force."
            )
        staged.mkdir()
        yield staged
        written = sorted(_files(staged))
        listed = [name + _LINK * (staged / name).is_symlink() for name in written]
        (staged / CONTENTS).write_text(json.dumps(listed), encoding="utf-8")
        for name in (*written, CONTENTS):
            _flush(staged / name)
        refuse_foreign_folder(path)
        swap_in(staged, path)


def check_folder(path: Path, force: bool) -> None:
    """Stop before the work if its folder could not be written at `path`."""
    refuse_foreign_folder(path)
    refuse_overwrite(path, force)


def is_whole(folder: Path) -> bool:
    """Whether a folder still holds all the files that were written into it."""
    written = {name.removesuffix(_LINK) for name in files_written(folder)}
    return bool(written) and written <= _files(folder)


def refuse_foreign_folder(path: Path) -> None:
    """Stop if `path` holds something that surgscribe did not write."""
    if path.exists() and not path.is_dir():
        foreign = {path.name}
    else:
        written = set(files_written(path))
        foreign = {
            name
            for name in _files(path) - written
            if not (name + _LINK in written and (path / name).is_symlink())
        }
    if foreign:
        raise SurgscribeError(
            f"{path} is not an earlier result alone, and replacing it would delete "
            f"{name_some(sorted(foreign), most=3)}. Choose another name, or move those away."
        )


def write_text(path: Path, text: str) -> None:
    with staged_file(path) as staged:
        staged.write_text(text, encoding="utf-8", newline="")


def _is_taken(path: Path) -> bool:
    if path.is_dir():
        return not all(PARTIAL.fullmatch(entry.name) for entry in path.iterdir())
    return path.exists()


def files_written(folder: Path) -> list[str]:
    """Without a sound list, every file may be the user's."""
    with suppress(SurgscribeError):
        if isinstance(names := read_json(folder / CONTENTS), list):
            return [str(name) for name in names]
    return []


def _files(folder: Path) -> set[str]:
    found = set()
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not PARTIAL.fullmatch(name)]
        links = [name for name in folders if Path(parent, name).is_symlink()]
        inside = Path(parent).relative_to(folder)
        for name in (*files, *links):
            if name not in (CONTENTS, *_LEFT_BY_FILE_BROWSERS) and not PARTIAL.fullmatch(name):
                found.add((inside / name).as_posix())
    return found


def _flush(path: Path) -> None:
    if not path.is_symlink():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
