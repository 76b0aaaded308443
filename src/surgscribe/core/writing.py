"""Write files and folders so that an interruption leaves the old state whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from surgscribe.core.errors import SurgscribeError


def refuse_overwrite(path: Path, force: bool) -> None:
    """Stop before work whose result would replace something. An empty folder is free to use."""
    taken = any(path.iterdir()) if path.is_dir() else path.exists()
    if taken and not force:
        raise SurgscribeError(f"{path} already exists. Choose another name, or pass --force.")


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` when the block ends without an error."""
    with _staging(path) as staged:
        yield staged
        _flush(staged)
        staged.replace(path)


@contextmanager
def staged_folder(path: Path, marker: str) -> Iterator[Path]:
    """Yield a temporary folder that replaces `path` when the block ends without an error.

    Only a folder that is empty or holds the file `marker` is replaced, so that a mistyped
    `--out` never deletes a user's own files.
    """
    refuse_foreign_folder(path, marker)
    path = path.resolve()
    with _staging(path) as staged:
        staged.mkdir()
        yield staged
        for file in staged.rglob("*"):
            if file.is_file():
                _flush(file)
        previous = staged.with_name(f"{staged.name}.previous")
        if path.exists():
            path.rename(previous)
        staged.rename(path)
        shutil.rmtree(previous, ignore_errors=True)


def refuse_foreign_folder(path: Path, marker: str) -> None:
    """Stop if `path` holds something that surgscribe did not write."""
    if path.exists() and not (path / marker).exists() and (path.is_file() or any(path.iterdir())):
        raise SurgscribeError(
            f"{path} exists but has no {marker}, so it is not an earlier result and will not be "
            "replaced. Choose another name."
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


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
