"""When two spellings of a name count as one, from the strictest rule to the loosest."""

import re
import unicodedata
from functools import lru_cache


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
