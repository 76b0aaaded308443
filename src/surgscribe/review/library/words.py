"""Cut queries, captions and class names into words that compare."""

import re
import unicodedata
from functools import lru_cache

from snowballstemmer.english_stemmer import EnglishStemmer

_FUNCTION_WORDS = """
    a an the is are was were be been being it its that which there of to on onto in into at by with
    using uses from for and or while whereas during phase instrument instruments
    show me find where when all any s
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())
NEGATIONS = frozenset({"no", "not", "never", "without", "except"})

_ACCENT = re.compile("[\u0300-\u036f]")
_CONTRACTION = re.compile("n['\u2019]t\\b", re.IGNORECASE)
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z0-9])(?=[A-Z][a-z])")
_WORD = re.compile(r"[^\W_]+")


def words(text: str) -> list[str]:
    """In lower case and without accents. Names split at `_`, `-` and capitals."""
    plain = _CONTRACTION.sub(" not", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return _WORD.findall(_HUMP.sub(" ", plain).casefold())


def content_words(text: str) -> tuple[str, ...]:
    """Without function words, unless there are no others."""
    every = words(text)
    return tuple([word for word in every if word not in FUNCTION_WORDS] or every)


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    # Snowball would give "irrigator" and "irrigate" one stem.
    if word.endswith(("or", "ors")):
        return word.removesuffix("s")
    return str(EnglishStemmer().stemWord(word))


@lru_cache(maxsize=1 << 14)
def stems(text: str) -> tuple[str, ...]:
    return tuple(map(stem, content_words(text)))
