"""Where each recording of a library lies.

A path often names the patient, and an archiver follows a link to the whole unblanked video. So both
are kept beside the recordings' folders, and never in them.
"""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.reading import read_json
from surgscribe.core.staging import PARTIAL, is_being_written, staging
from surgscribe.core.timeline import Timeline
from surgscribe.video.sources import Recording, VideoFile

LINKS = ".recordings"
_SOURCES = "sources.json"
"""Each source's relative and absolute path. Unlike the links, it works on every disk."""


def link(folder: Path, recording: Recording) -> list[str]:
    """Note where a folder's recording is, and return the addresses from which its report plays it.

    There are none for images, or on a disk without links. Call it while or after the folder is
    written, as the links of folders that do not exist are cleared.
    """
    folder = folder.resolve()
    own = folder.parent / LINKS / folder.name
    videos = recording.paths if isinstance(recording, VideoFile) else ()
    sources = [path.resolve() for path in videos or [recording.source]]
    ways = [(_way(source, own), str(source)) for source in sources]
    names = [f"{part}{path.suffix.lower()}" for part, path in enumerate(videos, 1)]

    with suppress(OSError):  # `staging` reports a library that cannot be written.
        folder.parent.mkdir(parents=True, exist_ok=True)
        own.parent.mkdir(mode=0o700)
    with staging(own) as staged:
        staged.mkdir()
        (staged / _SOURCES).write_text(json.dumps(ways), encoding="ascii")
        try:
            for name, (way, _) in zip(names, ways, strict=False):
                (staged / name).symlink_to(way)
        except OSError:
            names = []
        shutil.rmtree(own, ignore_errors=True)
        staged.rename(own)
    _clear(folder)
    return [f"../{LINKS}/{folder.name}/{name}" for name in names]


def linked_files(folder: Path) -> list[Path]:
    """A video's parts, a folder of images or a still. They may have gone since."""
    folder = folder.resolve()
    own = folder.parent / LINKS / folder.name
    with suppress(SurgscribeError, TypeError, ValueError):
        ways = [(own / relative, Path(whole)) for relative, whole in read_json(own / _SOURCES)]
        # The first holds if library and videos have moved together, the second if it moved alone.
        return [next(filter(os.path.exists, both), both[0]).resolve() for both in ways]
    with suppress(SurgscribeError):
        if (timeline := Timeline.load(folder)).source:  # Up to version 0.2, the folder said.
            return [(folder / timeline.source_path).resolve()]
    return []


def _way(source: Path, start: Path) -> str:
    return os.path.relpath(source, start) if source.drive == start.drive else str(source)


def _clear(kept: Path) -> None:
    """Remove the links of the deleted folders beside `kept`."""
    library = kept.parent
    noted, present = ({path.name for path in f.iterdir()} for f in (library / LINKS, library))
    for name in noted - present - {kept.name}:
        folder = library / name
        if not (PARTIAL.fullmatch(name) or is_being_written(folder) or folder.exists()):
            shutil.rmtree(library / LINKS / name, ignore_errors=True)
