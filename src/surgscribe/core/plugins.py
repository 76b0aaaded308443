"""Find code that users add: files listed in `SURGSCRIBE_PLUGINS`, and installed packages."""

import os
import runpy
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from surgscribe.core.errors import SurgscribeError


def load_plugins() -> None:
    """Run each listed file, once in a process, so that it registers what it offers."""
    for plugin in filter(None, os.environ.get("SURGSCRIBE_PLUGINS", "").split(os.pathsep)):
        _run(Path(plugin).expanduser().resolve())


def installed(group: str, name: str) -> Any:
    """What a package offers as `name` in a group such as `surgscribe.encoders`, or None."""
    return next((point.load() for point in entry_points(group=group, name=name)), None)


@cache
def _run(path: Path) -> None:
    if not path.is_file():
        raise SurgscribeError(f"SURGSCRIBE_PLUGINS names {path}, which is not a file.")
    runpy.run_path(str(path))
