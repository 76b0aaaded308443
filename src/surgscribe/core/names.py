"""Lists of names, and when two spellings count as one, from the strictest rule to the loosest."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.numerals import number_in

_MINUS = "\N{MINUS SIGN}"
_SIGN = re.compile(r"(?<=[^\W_])(?:-(?=[\s/)]|$)|\s-$)|(?<=\()-(?=\))|(?<!\S)-(?=\d)")
"""A hyphen that joins no two words: that of `CVS-`, `CVS (-)` or `-1`."""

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
    signed = _SIGN.sub(_MINUS, re.sub("[\u2010-\u2015]", "-", folded(name)).strip())
    return re.sub(r"[\s_-]+", " ", signed).strip()


@lru_cache(maxsize=1024)
def squeezed(name: str) -> str:
    """What is left when case, spaces and punctuation are ignored, except between two digits."""

    def kept(marks: re.Match[str]) -> str:
        if marks[1]:
            return marks[1].replace(",", ".")
        return "".join(c for c in marks[0] if unicodedata.category(c)[0] in "MS" and c != "|")

    return re.sub(r"(?<=\d)(\W+)(?=\d)|\W+", kept, plain(name))


@lru_cache(maxsize=4096)
def class_key(name: str) -> str:
    """What the spellings of one class share: `Clipping cutting`, `ClippingCutting`; `3`, `3.0`.

    `1.1` and `1.10` differ, as do `CVS+` and `CVS-`, or `A` and `A*`.
    """
    name = folded(name).strip().replace("carlot", "calot")  # As CholecT50 misspells that phase.
    if (number := number_in(name.replace("_", " "))).is_integer():
        return f"{number:z.15g}"
    return squeezed(name) + name[len(name.rstrip("*'\N{PRIME}?#%")) :] or name


def label(name: str) -> str:
    """`cystic_duct`, `cystic-duct` and `CysticDuct` as words. Other names stay as they are."""
    if re.fullmatch(r"(?:[A-Z][a-z]{2,}){2,}", name):
        return re.sub(r"(?<!^)[A-Z]", lambda capital: f" {capital[0].lower()}", name)
    if re.fullmatch(r"(?![A-Z]-)[^\W_]+(?:[_-][^\W_]+)+", name):  # But not `L-Hook`.
        return name.replace("_" if "_" in name else "-", " ")
    return name


def video_key(name: str) -> str:
    """What the names that tools give to one video share: `video06`, `VID6` and `06` are `6`."""
    words = re.findall(r"\d+|[^\W\d_]+", folded(name))
    if len(words) > 1 and words[0] in ("video", "vid", "label") and words[1].isdigit():
        del words[0]
    return ".".join(word.lstrip("0") or "0" for word in words) or name


def natural_order(name: object) -> list[tuple[int, str]]:
    """Sort key that puts `seq_2` before `seq_10`."""
    parts = re.findall(r"(\d{1,300})|(\D+)", str(name))
    return [(int(digits), "") if digits else (-1, text) for digits, text in parts]
