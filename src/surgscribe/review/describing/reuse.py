"""Whether a recording's folder is finished, may be replaced, or must be left alone."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.file_names import TIMELINE_FILE
from surgscribe.core.locking import holding
from surgscribe.core.writing import (
    CONTENTS,
    changed_files,
    check_folder,
    files_written,
    is_whole,
    list_as_changed,
)
from surgscribe.review.describing.files import ALL_FILES
from surgscribe.review.describing.naming import timeline_in

logger = logging.getLogger(__name__)


@contextmanager
def turn_at(folder: Path) -> Iterator[None]:
    """Wait until no other process works on a recording's folder."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with holding(folder.with_name(f".{folder.name}.lock"), writing=folder):
            yield
    except OSError as error:
        raise SurgscribeError(
            f"Cannot write in {folder.parent}, or in the cache: {error.strerror or error}. "
            "Check that they can be written and have space, and run this again."
        ) from error


def is_done(folder: Path, key: str, force: bool) -> bool:
    """Stops if describing would replace something that only --force may."""
    if not files_written(folder) and (folder / TIMELINE_FILE).is_file():
        if not force:
            raise SurgscribeError(
                f"{folder / CONTENTS} is missing or damaged, so edits cannot be told from damage. "
                "Move any edits away, and pass --force."
            )
        list_as_changed(folder, ALL_FILES)
    earlier, changed = timeline_in(folder), changed_files(folder)
    is_finished = earlier and (earlier.key, earlier.name) == (key, folder.name) and is_whole(folder)
    if is_finished and not (changed and force):
        if changed:
            logger.warning(
                "%s: %s changed since it was written, and is kept. If that is damage and not an "
                "edit, --force writes it anew.",
                *(folder, name_some(changed)),
            )
        return True
    is_same = earlier is not None and earlier.key.partition("+")[0] == key.partition("+")[0]
    if (held := files_written(folder)) and TIMELINE_FILE not in held:
        raise SurgscribeError(
            f"{folder} holds something other than a description. Choose another --out."
        )
    if earlier and not (is_same or force):
        raise SurgscribeError(
            f"{folder} holds a description of another recording, or by another model, version or "
            "options. Pass --force to replace it, or choose another --out."
        )
    if changed and not force:
        raise SurgscribeError(
            f"{name_some(changed)} in {folder} changed since it was written, and describing again "
            "would replace it. Move any edits away, and pass --force."
        )
    check_folder(folder, force or is_same)
    return False
