"""METEOR's own normalisation, which it applies to text that may already be tokenised."""

import re
from functools import lru_cache

from surgscribe.scoring.meteor.tables import Tables

_LETTERS = "A-Za-zÀ-ÖØ-öø-ž\u0400-\u0527\ua640-\ua66e\ua67e-\ua697\u1d00-\u1d7f"
_PLAIN = re.compile(r"[A-Za-z0-9 ]*")
_LETTER = re.compile(f"[{_LETTERS}]")

# Applied in turn. Each consumes the characters around a mark, so the marks in `a-b-c` are not all
# treated alike; METEOR's scores depend on that.
_STEPS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (rf"[^0-9{_LETTERS} .'`,\u2018\u2019-]|\.{{2,}}", r" \g<0> "),
        (r"([^0-9]),([^0-9])", r"\1 , \2"),
        (r"([0-9]),([^0-9])", r"\1 , \2"),
        (r"([^0-9]),([0-9])", r"\1 , \2"),
        (r"[`\u2018\u2019]", "'"),
        (r"[“”]|''", ' " '),
        (r"\u2013", "-"),
        (r"--", "-"),
        (rf"([0-9{_LETTERS}.])-([0-9{_LETTERS}])", r"\1 \2"),
        (rf"([^{_LETTERS}])'([^{_LETTERS}])", r"\1 ' \2"),
        (rf"([^0-9{_LETTERS}])'([{_LETTERS}])", r"\1 ' \2"),
        (rf"([{_LETTERS}])'([^{_LETTERS}])", r"\1 ' \2"),
        (rf"([{_LETTERS}])'([{_LETTERS}])", r"\1 '\2"),
        (r"([0-9])'s", r"\1 's"),
    ]
]


class Normalizer:
    def __init__(self, tables: Tables) -> None:
        self._abbreviations = set(tables.abbreviations.tolist())
        self._number_abbreviations = set(tables.number_abbreviations.tolist())

    def __call__(self, text: str) -> list[str]:
        if _PLAIN.fullmatch(text):
            return text.lower().split()
        spaced = " ".join(map(_split_marks, text.split()))
        if "." not in spaced:
            return spaced.lower().split()
        pieces = spaced.split()
        words = []
        for piece, following in zip(pieces, [*pieces[1:], ""], strict=False):
            words += self._split_full_stop(piece, following) if piece[-1] == "." else [piece]
        return [word.lower() for word in words]

    def _split_full_stop(self, word: str, following: str) -> list[str]:
        stem = word[:-1]
        if "." in stem and _LETTER.search(stem):
            return [word.replace(".", "")]
        keeps_it = (
            not stem.strip(".")
            or stem in self._abbreviations
            or "a" <= following[:1] <= "z"
            or (stem in self._number_abbreviations and "0" <= following[:1] <= "9")
        )
        return [word] if keeps_it else [stem, "."]


@lru_cache(maxsize=1 << 17)
def _split_marks(word: str) -> str:
    text = f" {word} "
    for pattern, replacement in _STEPS:
        text = pattern.sub(replacement, text)
    return text
