"""Find the exports in a folder or a zip file."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.reading import MAX_TEXT_BYTES, is_stray, read_bytes, read_json
from surgscribe.datasets.files import files_below
from surgscribe.datasets.image_names import PLAIN_FOLDERS, SPLIT_NAMES
from surgscribe.datasets.scenes.exports import coco, cvat
from surgscribe.datasets.scenes.exports.clips import Clip
from surgscribe.datasets.scenes.exports.loose import LooseFiles
from surgscribe.video.images import IMAGE_SUFFIXES

_DEPTH = 3
_FORMATS = {".xml": cvat, ".json": coco}
_PLAIN_STEMS = ("annotations", "_annotations.coco", "result", "instances", "coco", *PLAIN_FOLDERS)


class Export(NamedTuple):
    path: Path
    """Inside a zip file, as if that were a folder."""
    read_clips: Callable[[], list[Clip]]
    archive: Path | None = None
    holds_images: bool = False
    is_loose: bool = False
    """Whether `path` is a data set's folder, with a label file for each image."""

    @property
    def home(self) -> Path:
        """The folder that its pictures are expected in or below."""
        if self.is_loose:
            return self.path
        return self.archive.parent if self.archive else home_of(self.path)

    @property
    def name(self) -> str:
        """The nearest name on its path that the user chose."""
        if self.is_loose:
            return self.path.resolve().name
        stem = self.path.stem
        if stem.lower().removeprefix("instances_") not in _PLAIN_STEMS:
            return stem
        return home_of(self.path.absolute()).name.removesuffix(".zip") or stem

    @property
    def split(self) -> str:
        names = self.path.stem.lower().removeprefix("instances_"), self.path.parent.name.lower()
        return next((name for name in names if name in SPLIT_NAMES and not self.is_loose), "")


def home_of(file: Path) -> Path:
    is_plain = file.parent.name.lower() in ("annotations", *SPLIT_NAMES)
    return file.parent.parent if is_plain else file.parent


def holds_exports(path: Path) -> bool:
    """A file that cannot be read is no reason to take another data set's folder for an export."""
    if not path.is_dir():
        return path.is_file() and any(_exports_in(path))
    files = files_below(path, _DEPTH)
    for file in files:
        with suppress(SurgscribeError):
            if any(_exports_in(file)):
                return True
    return any(LooseFiles(path, files).readers())


def find_exports(path: Path) -> list[Export]:
    files = files_below(path, _DEPTH) if path.is_dir() else [path]
    exports = [export for file in files for export in _exports_in(file)]
    # An export that was cut off may lack what it is known by, and must not go unnoticed.
    for file in set(files) - {export.path for export in exports}:
        if file.name.lower() == "annotations.xml":
            cvat.read_clips(read_bytes(file), str(file))
        elif re.fullmatch(r"(instances_.*|_annotations\.coco|result)\.json", file.name.lower()):
            read_json(file)
    if path.is_dir():
        exports += (Export(path, read, is_loose=True) for read in LooseFiles(path, files).readers())
    return exports


def _exports_in(file: Path) -> Iterator[Export]:
    if file.suffix.lower() == ".zip":
        yield from _in_archive(file)
    elif file.suffix.lower() in _FORMATS and (export := _export(file, read_bytes(file))):
        yield export


def _export(path: Path, content: bytes) -> Export | None:
    module = _FORMATS[path.suffix.lower()]
    if not module.looks_like(content):
        return None
    return Export(path, lambda: module.read_clips(content, str(path)))


def _in_archive(file: Path) -> Iterator[Export]:
    try:
        with zipfile.ZipFile(file) as archive:
            members = {PurePosixPath(m.filename.lstrip("/")): m for m in archive.infolist()}
            has_images = any(name.suffix.lower() in IMAGE_SUFFIXES for name in members)
            wanted = {
                name: member
                for name, member in members.items()
                if name.suffix.lower() in _FORMATS and not any(map(is_stray, name.parts))
            }
            if sum(member.file_size for member in wanted.values()) > MAX_TEXT_BYTES:
                raise zipfile.LargeZipFile(f"it holds over {MAX_TEXT_BYTES >> 20} MiB of labels")
            for name, member in wanted.items():
                with archive.open(member) as stream:
                    content = stream.read(member.file_size)
                if export := _export(file / name, content):
                    yield export._replace(archive=file, holds_images=has_images)
    except (
        *(zipfile.BadZipFile, zipfile.LargeZipFile, zlib.error, lzma.LZMAError),
        *(OSError, EOFError, RuntimeError, ValueError),
    ) as error:
        raise SurgscribeError(
            f"Cannot unpack {file}: {error}. Download it again, or move it out of the folder."
        ) from error
