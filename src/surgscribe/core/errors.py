"""The one error for a user's mistake, and help with wording it."""

import difflib
from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


class SurgscribeError(ValueError):
    """Input that cannot be used. The message names the file, the cause and the remedy."""


def name_some(names: Iterable[object], most: int = 5) -> str:
    """List names for a message, such as `a, b and 3 more`."""
    listed = [str(name) for name in names]
    shown = ", ".join(listed[:most])
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most} more"


def suggest(name: str, known: Iterable[str]) -> str:
    """Word the remedy for a name that is not among the known ones."""
    choices = list(known)
    closest = difflib.get_close_matches(name, choices, n=1)
    question = f"Did you mean {closest[0]!r}? " if closest else ""
    return f"{question}Choose from: {name_some(choices, most=20)}."


def look_up(registry: Mapping[str, T], name: str, kind: str) -> T:
    """Return a registry's entry, or refuse the name with the choices."""
    if name not in registry:
        raise SurgscribeError(f"Unknown {kind} {name!r}. {suggest(name, registry)}")
    return registry[name]


def cannot_read(path: object, error: OSError) -> SurgscribeError:
    is_folder = isinstance(error, IsADirectoryError)
    remedy = " Give a file, or check the order of the arguments." * is_folder
    return SurgscribeError(f"Cannot read {path}: {error.strerror}.{remedy}")
