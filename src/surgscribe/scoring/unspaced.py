"""Scripts that put no spaces between words: Chinese, Japanese, Thai, Lao, Khmer and Burmese."""

import re
import unicodedata
from collections.abc import Callable

_LETTER = (
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003134f]"
)
_RUNS = re.compile(f"{_LETTER}+")
_WORD_GAP = re.compile(rf"{_LETTER}\s+{_LETTER}")
_PIECES = re.compile(
    f"({_LETTER})|[\u3001\u3002\u3008-\u3011\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f]"
)
_LONGEST_WORD = 20
"""Thai has spaces, but between phrases."""


def is_unspaced(caption: str) -> bool:
    """Whether it is in such a script, and nobody has cut it into words."""
    longest = 0 if caption.isascii() else max(map(len, _RUNS.findall(caption)), default=0)
    return longest > _LONGEST_WORD or (longest > 1 and not _WORD_GAP.search(caption))


def by_character(caption: str, split: Callable[[str], list[str]]) -> list[str]:
    """Each such character as a token. `split` takes the text between, less their punctuation."""
    pieces = filter(None, _PIECES.split(unicodedata.normalize("NFC", caption)))
    return [word for piece in pieces for word in ([piece] if _RUNS.match(piece) else split(piece))]
