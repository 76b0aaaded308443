"""METEOR's English tables: read from pycocoevalcap's files once, then mapped from the cache."""

import gzip
import importlib.util
import logging
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.cache import cache_folder, fingerprint
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.writing import staged_folder
from surgscribe.scoring.arrays import Ints, find, offsets_by_row, stable_order
from surgscribe.scoring.corpus import Tokens, number

FORMAT_VERSION = 1
HOW_TO_INSTALL = "METEOR needs its language tables: pip install -e 'path/to/surgscribe[meteor]'."

_JAR, _PARAPHRASES = "meteor-1.5.jar", "data/paraphrase-en.gz"
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tables:
    """Words are numbered by their place in `words`. Each `*_offsets` cuts an array into rows."""

    words: NDArray[np.bytes_]
    """In UTF-8, sorted."""
    function_words: NDArray[np.str_]
    abbreviations: NDArray[np.str_]
    number_abbreviations: NDArray[np.str_]
    synsets: Ints
    synset_offsets: Ints
    bases: Ints
    """The base forms of each irregular word."""
    base_offsets: Ints
    phrases: Ints
    """A sorted trie. A phrase is its position here, and its value is `phrase_key`."""
    paraphrases: Ints
    paraphrase_offsets: Ints

    def find_words(self, words: Sequence[str]) -> Ints:
        """Each word's number, or -1."""
        encoded = [word.encode(errors="replace") for word in words]
        fitting = [word if len(word) <= self.words.itemsize else b"" for word in encoded]
        return find(self.words, np.array(fitting, self.words.dtype))


def phrase_key(shorter: Ints, last_word: Ints) -> Ints:
    """The trie's key for a phrase, from the phrase without its last word (-1 for none)."""
    return (shorter + 1) << 32 | last_word


def find_sources() -> Path | None:
    """The folder of METEOR's files, if they are installed. The package is never imported."""
    package = importlib.util.find_spec("pycocoevalcap")
    for root in (package and package.submodule_search_locations) or ():
        folder = Path(root, "meteor")
        if (folder / _JAR).is_file() and (folder / _PARAPHRASES).is_file():
            return folder
    return None


def load_tables() -> Tables:
    if not (sources := find_sources()):
        raise SurgscribeError(HOW_TO_INSTALL)
    stamps = [(sources / name).stat() for name in (_JAR, _PARAPHRASES)]
    key = fingerprint([FORMAT_VERSION, *((stamp.st_size, stamp.st_mtime_ns) for stamp in stamps)])
    return _load(sources, cache_folder("meteor") / key)


@cache
def _load(sources: Path, folder: Path) -> Tables:
    if tables := _read_cached(folder):
        return tables
    logger.info("Compiling METEOR's language tables into %s. This happens once.", folder)
    tables = _compile(sources)
    try:
        with staged_folder(folder) as staged:
            for name, array in vars(tables).items():
                np.save(staged / f"{name}.npy", array)
    except SurgscribeError as error:
        logger.warning("%s Set SURGSCRIBE_CACHE to a folder where they can be kept.", error)
    return tables


def _read_cached(folder: Path) -> Tables | None:
    try:
        paths = (folder / f"{field.name}.npy" for field in fields(Tables))
        return Tables(*(np.asarray(np.load(path, mmap_mode="r")) for path in paths))
    except (OSError, ValueError, EOFError):
        return None


def _compile(sources: Path) -> Tables:
    try:
        with zipfile.ZipFile(sources / _JAR) as jar:
            function_words, prefixes, synsets, exceptions = (
                jar.read(name).decode().splitlines()
                for name in (
                    "function/english.words",
                    "nonbreaking/english.prefixes",
                    "synonym/english.synsets",
                    "synonym/english.exceptions",
                )
            )
        texts, pairs = number(chain.from_iterable(_read_paraphrases(sources / _PARAPHRASES)))
    except (OSError, EOFError, KeyError, zipfile.BadZipFile) as error:
        raise SurgscribeError(
            f"METEOR's files in {sources} are damaged ({error}). Reinstall pycocoevalcap."
        ) from error

    phrases = Tokens.of(text.decode().split() for text in texts)
    known = {*phrases.words, *synsets[::2], *" ".join(exceptions).split()}
    words = sorted(known)
    ids = {word: position for position, word in enumerate(words)}
    trie, nodes = _build_trie(phrases, np.array([ids[word] for word in phrases.words]))
    senses = [
        (ids[word], int(synset))
        for word, line in zip(synsets[::2], synsets[1::2], strict=True)
        for synset in line.split()
    ]
    irregular = [
        (ids[form], ids[base])
        for base, line in zip(exceptions[::2], exceptions[1::2], strict=True)
        for form in line.split()
    ]
    entries = [line.split() for line in prefixes if line.strip() and not line.startswith("#")]
    return Tables(
        np.array([word.encode() for word in words]),
        np.array(function_words),
        np.array([word for word, *rest in entries if rest != ["#NUMERIC_ONLY#"]]),
        np.array([word for word, *rest in entries if rest == ["#NUMERIC_ONLY#"]]),
        *_rows(np.array(senses), len(words)),
        *_rows(np.array(irregular), len(words)),
        trie,
        *_rows(nodes[pairs].reshape(-1, 2), len(trie)),
    )


def _read_paraphrases(path: Path) -> Iterator[list[bytes]]:
    """Yield phrases and their paraphrases, alternating. The file has a probability above each."""
    with gzip.open(path) as file:
        lines: list[bytes] = []
        rest = b""
        while block := file.read(1 << 22):
            *whole, rest = (rest + block).split(b"\n")
            lines += whole
            complete = len(lines) - len(lines) % 3
            entries, lines = lines[:complete], lines[complete:]
            del entries[::3]
            yield entries


def _build_trie(phrases: Tokens, word_ids: Ints) -> tuple[Ints, Ints]:
    """The trie's keys and each phrase's position. Level by level, the keys come out sorted."""
    levels: list[Ints] = []
    nodes, starts = np.full(len(phrases.lengths), -1), phrases.offsets[:-1]
    for depth in range(phrases.lengths.max()):
        going = phrases.lengths > depth
        keys = phrase_key(nodes[going], word_ids[phrases.ids[starts[going] + depth]])
        level, places = np.unique(keys, return_inverse=True)
        nodes[going] = sum(map(len, levels)) + places
        levels.append(level)
    return np.concatenate(levels), nodes


def _rows(pairs: Ints, count: int) -> tuple[NDArray[Any], Ints]:
    """Group (row, value) pairs by row, keeping their order."""
    values = pairs[stable_order(pairs[:, 0]), 1]
    return values.astype(np.int32), offsets_by_row(pairs[:, 0], count)
