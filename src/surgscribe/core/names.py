"""Lists of names, and when two spellings count as one, from the strictest rule to the loosest."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from surgscribe.core.errors import SurgscribeError

Names = str | Iterable[str | int]
"""A list of names, or one string with commas between them."""


def listed(names: Names | int) -> list[str]:
    parts = (with_commas(names) or "").split(",")
    return [part.strip() for part in parts if part.strip()]


def with_commas(names: Names | int | None) -> str | None:
    if names is None or isinstance(names, str):
        return names
    return ",".join(map(str, names)) if isinstance(names, Iterable) else str(names)


def whole_numbers(numbers: Names | int, option: str) -> list[int]:
    try:
        return [int(part.removesuffix("%")) for part in listed(numbers)]
    except ValueError as error:
        raise SurgscribeError(
            f"{option} takes whole numbers with commas between them, not {numbers!r}."
        ) from error


def composed(name: str) -> str:
    """A name in one encoding of its accents, as macOS and other systems differ."""
    return unicodedata.normalize("NFC", name)


def folded(text: str) -> str:
    """Text without letter case or the choice of how to encode an accent, which macOS changes."""
    return unicodedata.normalize("NFKC", text).casefold()


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """What is left of a class's name when letter case and separators are ignored."""
    return re.sub(r"[\s_-]+", " ", folded(name)).strip()


@lru_cache(maxsize=1024)
def squeezed(name: str) -> str:
    """What is left of a name when case, spaces and punctuation are ignored."""
    return re.sub(r"[\W_]+", "", name).casefold()


def natural_order(name: object) -> list[tuple[int, str]]:
    """Sort key that puts `seq_2` before `seq_10`."""
    parts = re.findall(r"(\d{1,300})|(\D+)", str(name))
    return [(int(digits), "") if digits else (-1, text) for digits, text in parts]
