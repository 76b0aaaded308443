"""Write files and folders so that an interruption leaves the old state whole, and damage shows."""

import hashlib
import json
import os
import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError, cannot_read, name_some
from surgscribe.core.migrations import current_version, migrated
from surgscribe.core.reading import CHECKSUM, FILE_CHECKSUMS, read_bytes, read_json
from surgscribe.core.staging import PARTIAL, recover, staging, swap_in

CONTENTS = ".surgscribe.json"
"""Lists the files that were written into a folder, with their checksums."""
_LINK = "/"
"""Follows a link's name in that list, as a file that takes its place is the user's own."""
_LEFT_BY_FILE_BROWSERS = (".DS_Store", "Thumbs.db")
_LARGEST_WEIGHT = 1e15
"""No training gives more. About three in ten random float32 values do."""


def refuse_overwrite(path: Path, force: bool) -> None:
    """Stop before the work if its file could not be written at `path`, or would replace one."""
    _try_writing(path, path.absolute())
    _refuse_taken(path, force)
    _refuse_other_than_file(path)


def check_folder(path: Path, force: bool) -> None:
    """The same for a folder. An empty one is free to use."""
    _try_writing(path, real := Path(os.path.realpath(path)))
    if os.path.ismount(real) or (real.is_dir() and not os.access(real, os.W_OK)):
        raise SurgscribeError(
            f"Cannot write {path}: it is read-only or the top of a disk, and so cannot be "
            "replaced. Give a new folder, in a place that can be written."
        )
    refuse_foreign_folder(path)
    recover(real)
    _refuse_taken(path, force)


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` when the block ends without an error."""
    _refuse_other_than_file(path)
    with staging(path) as staged:
        yield staged
        _flush(staged)
        staged.replace(path)


@contextmanager
def staged_folder(path: Path, card: str | None = None) -> Iterator[Path]:
    """Yield a temporary folder that replaces `path` when the block ends without an error.

    The folder gets a list of its files, so that replacing it never deletes one of the user's own.
    A symbolic link counts as a file, and what it points to is never touched.

    `card` names a JSON file in it, which then gets the checksums too: copies often lack the
    hidden list.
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
        if card:
            others = _checksums(staged, _files(staged) - {card})
            document = sealed(read_json(staged / card) | {FILE_CHECKSUMS: others})
            (staged / card).write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
        written = _files(staged)
        (staged / CONTENTS).write_text(_as_list(_checksums(staged, written)), encoding="utf-8")
        for name in (*written, CONTENTS):
            _flush(staged / name)
        refuse_foreign_folder(path)
        swap_in(staged, path)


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


def list_as_changed(folder: Path, names: Collection[str]) -> None:
    """Replace a lost list of files, so that these may be written anew but never count as sound."""
    write_text(folder / CONTENTS, _as_list(dict.fromkeys(names, "lost")))


def sealed(document: Mapping[str, Any]) -> dict[str, Any]:
    """With a checksum of its content, which `read_stored` checks and takes off."""
    return {**document, CHECKSUM: fingerprint(json.loads(json.dumps(document)))}


def checksum(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError as error:
        raise cannot_read(path, error) from error


def files_written(folder: Path) -> dict[str, str]:
    """Each name with its checksum, or "". Without a sound list, every file may be the user's."""
    with suppress(ValueError, LookupError, TypeError):
        stored = read_json(folder / CONTENTS)
        contents = {"format_version": 1, "files": stored} if isinstance(stored, list) else stored
        return dict(migrated("list of files", contents, folder)["files"])
    return {}


def changed_files(folder: Path) -> list[str]:
    """The written files whose content differs now. Empty where no checksums are known."""
    known = files_written(folder)
    present = sorted(name for name in _files(folder) if known.get(name))
    return [name for name in present if checksum(folder / name) != known[name]]


def is_whole(folder: Path) -> bool:
    """Whether a folder still holds all the files that were written into it."""
    written = {name.removesuffix(_LINK) for name in files_written(folder)}
    return bool(written) and written <= _files(folder)


def verify(folder: Path, remedy: str, card: str | None = None, only: Collection[str] = ()) -> None:
    """Stop if a written file, or one of `only`, is damaged or missing.

    Read the `card` that `staged_folder` was given first, with `read_stored`, which checks it.
    """
    in_card = read_json(folder / card).get(FILE_CHECKSUMS) if card else None
    known = in_card if isinstance(in_card, dict) else files_written(folder)
    known = known or {path.name: "" for path in folder.glob("[!.]*.safetensors")}
    for name, expected in known.items():
        if name == card or name.endswith(_LINK) or (only and name not in only):
            continue
        if not (path := folder / name).is_file():
            raise SurgscribeError(f"{path} is missing. {remedy}")
        if not (checksum(path) == expected if expected else _is_plausible(path)):
            raise SurgscribeError(f"{path} is incomplete or damaged. {remedy}")


def _is_plausible(path: Path) -> bool:
    """All that can be told of a file that has no checksum."""
    if path.suffix != ".safetensors":
        return True
    from safetensors import SafetensorError
    from safetensors.numpy import load

    try:
        arrays = load(read_bytes(path, limit=1 << 40)).values()
    except (SafetensorError, LookupError):
        return False
    return all(
        float(abs(a).max(initial=0)) < _LARGEST_WEIGHT for a in arrays if a.dtype.kind == "f"
    )


def _checksums(folder: Path, names: Collection[str]) -> dict[str, str]:
    links = {name for name in names if (folder / name).is_symlink()}
    files = {name: checksum(folder / name) for name in sorted(set(names) - links)}
    return files | {name + _LINK: "" for name in sorted(links)}


def _as_list(checksums: Mapping[str, str]) -> str:
    return json.dumps({"format_version": current_version("list of files"), "files": checksums})


def _try_writing(path: Path, real: Path) -> None:
    """Write the same names in a hidden place, as only trying tells what a disk allows."""
    existing = next(filter(os.path.lexists, real.parents), real)
    if not os.path.isdir(existing):  # noqa: PTH112 (Path.is_dir raises some errors)
        raise SurgscribeError(f"Cannot write {path}: {existing} is not a folder. Choose another.")
    trial = existing / secrets.token_hex(8)
    try:
        with staging(trial) as staged:
            (file := staged / real.relative_to(existing)).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(b"\0")
    except SurgscribeError as error:
        raise SurgscribeError(str(error).replace(str(trial), str(path))) from error


def _refuse_taken(path: Path, force: bool) -> None:
    if _is_taken(path) and not force:
        raise SurgscribeError(f"{path} already exists. Choose another name, or pass --force.")


def _refuse_other_than_file(path: Path) -> None:
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "a device or a pipe"
        raise SurgscribeError(f"{path} is {kind}. Give the name of a file.")


def _is_taken(path: Path) -> bool:
    if path.is_dir():
        return not all(PARTIAL.fullmatch(entry.name) for entry in path.iterdir())
    return path.exists()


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
