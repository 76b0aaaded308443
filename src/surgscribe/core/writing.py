"""Write files and folders so that an interruption leaves the old state whole."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.reading import read_json

CONTENTS = ".surgscribe.json"
_LEFT_BY_FILE_BROWSERS = (".DS_Store", "Thumbs.db")


def refuse_overwrite(path: Path, force: bool) -> None:
    """Stop before work whose result would replace something. An empty folder is free to use."""
    taken = any(path.iterdir()) if path.is_dir() else path.exists()
    if taken and not force:
        raise SurgscribeError(f"{path} already exists. Choose another name, or pass --force.")


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` when the block ends without an error."""
    if path.is_dir():
        raise SurgscribeError(f"{path} is a folder. Give the name of a file.")
    with _staging(path) as staged:
        yield staged
        _flush(staged)
        staged.replace(path)


@contextmanager
def staged_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder that replaces `path` when the block ends without an error.

    The folder gets a list of its files, so that replacing it never deletes one of the user's own.
    """
    refuse_foreign_folder(path)
    path = path.resolve()
    with _staging(path) as staged:
        staged.mkdir()
        yield staged
        written = sorted(_files(staged))
        (staged / CONTENTS).write_text(json.dumps(written), encoding="utf-8")
        for name in (*written, CONTENTS):
            _flush(staged / name)
        refuse_foreign_folder(path)
        previous = staged.with_name(f"{staged.name}.previous")
        if path.exists():
            path.rename(previous)
        staged.rename(path)
        shutil.rmtree(previous, ignore_errors=True)


def check_folder(path: Path, force: bool) -> None:
    """Stop before the work if its folder could not be written at `path`."""
    refuse_foreign_folder(path)
    refuse_overwrite(path, force)


def refuse_foreign_folder(path: Path) -> None:
    """Stop if `path` holds something that surgscribe did not write."""
    ours = read_json(path / CONTENTS) if (path / CONTENTS).is_file() else ()
    if foreign := {path.name} if path.is_file() else _files(path).difference(ours):
        raise SurgscribeError(
            f"{path} is not an earlier result alone, and replacing it would delete "
            f"{name_some(sorted(foreign), most=3)}. Choose another name, or move those away."
        )


def write_text(path: Path, text: str) -> None:
    with staged_file(path) as staged:
        staged.write_text(text, encoding="utf-8", newline="")


@contextmanager
def _staging(path: Path) -> Iterator[Path]:
    # The name ends like the target's, for libraries that choose a format by suffix.
    staged = path.with_name(f".partial-{secrets.token_hex(4)}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield staged
    except OSError as error:
        raise SurgscribeError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if staged.is_dir():
            shutil.rmtree(staged)
        elif staged.exists():
            staged.unlink()


def _files(folder: Path) -> set[str]:
    names = (file.relative_to(folder) for file in folder.rglob("*") if not file.is_dir())
    return {n.as_posix() for n in names if n.name not in (CONTENTS, *_LEFT_BY_FILE_BROWSERS)}


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
