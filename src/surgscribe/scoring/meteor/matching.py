"""Find every place where a prediction could match a reference, for many pairs at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from surgscribe.scoring.arrays import (
    Flags,
    Ints,
    distinct,
    find,
    items_of,
    join,
    offsets_by_row,
    stable_order,
)
from surgscribe.scoring.corpus import Tokens, number
from surgscribe.scoring.meteor.tables import Tables, phrase_key

EXACT, STEM, SYNONYM, PARAPHRASE = range(4)
# The table of paraphrases is read from the reference's side first, then from the prediction's.
_REVERSED_PARAPHRASE = 4
_MULTIPLIERS = 0x9E3779B1, 0x85EBCA6B

# WordNet's rules for regular inflections. The first that gives a known word wins.
_ENDINGS = [
    *[("s", ""), ("ses", "s"), ("xes", "x"), ("zes", "z"), ("ches", "ch"), ("shes", "sh")],
    *[("men", "man"), ("ies", "y"), ("es", "e"), ("es", ""), ("ed", "e"), ("ed", "")],
    *[("ing", "e"), ("ing", ""), ("er", ""), ("est", ""), ("er", "e"), ("est", "e")],
]


class Matches(NamedTuple):
    """Spans of a reference (`start`, `length`) with the spans of a prediction that match them."""

    pair: Ints
    start: Ints
    length: Ints
    predicted_start: Ints
    predicted_length: Ints
    stage: Ints

    def take(self, rows: Ints) -> "Matches":
        return Matches(*(column[rows] for column in self))


class Matcher:
    """Indexes the *terms* of some texts, which are their words and known phrases.

    A *link* says that a reference's term matches a prediction's term, and at which stage.
    """

    def __init__(self, tokens: Tokens, tables: Tables) -> None:
        entries = tables.find_words(tokens.words)
        texts, self._starts, self._lengths, self._terms, phrases = _spans(tokens, entries, tables)
        self.offsets = offsets_by_row(texts, len(tokens.lengths))
        self._term_count = len(phrases)

        words = np.arange(len(tokens.words))
        sources, targets, ranks = _paraphrases(phrases, tables)
        links = [
            (words, words),
            _sharing(words, _stems(tokens.words)),
            _sharing(*_synsets(tokens.words, entries, tables)),
            (sources, targets),
            (targets, sources),
        ]
        theirs, ours = map(np.concatenate, zip(*links, strict=True))
        keys = theirs * self._term_count + ours
        order = np.argsort(keys)
        self._links = keys[order]
        self._kinds = np.repeat(np.arange(len(links)), [len(link[0]) for link in links])[order]
        self._ranks = np.pad(np.tile(ranks, 2), (len(keys) - 2 * len(ranks), 0))[order]

        # Few pairs of terms are linked, and a hash table turns most away without a search.
        bits = min(len(keys).bit_length() + 5, 25)
        hashes = np.outer(_MULTIPLIERS, np.arange(len(phrases))).astype(np.uint32) >> (32 - bits)
        self._may_link = np.zeros(1 << bits, bool)
        self._may_link[hashes[0, theirs] ^ hashes[1, ours]] = True
        self._their_hashes, self._our_hashes = hashes[:, self._terms]

    def match(self, predictions: Ints, references: Ints, identical: Flags) -> Matches:
        """All matches of these pairs of texts, in the order in which METEOR tries them."""
        pair, theirs = items_of(self.offsets, references)
        row, ours = items_of(self.offsets, predictions[pair])
        hashes = self._their_hashes[theirs][row] ^ self._our_hashes[ours]
        likely = np.flatnonzero(self._may_link[hashes])
        row, ours = row[likely], ours[likely]
        keys = self._terms[theirs[row]] * self._term_count + self._terms[ours]
        wanted, which = distinct(keys)
        owners, links = join(self._links, wanted)
        cell, found = items_of(offsets_by_row(owners, len(wanted)), which)
        link, row = links[found], row[cell]
        # Identical texts are matched word for word only.
        kept = (self._kinds[link] == EXACT) | ~identical[pair[row]]
        link, row, ours = link[kept], row[kept], ours[cell[kept]]

        kind, theirs = self._kinds[link], theirs[row]
        matches = Matches(
            pair[row],
            *(self._starts[theirs], self._lengths[theirs]),
            *(self._starts[ours], self._lengths[ours]),
            np.minimum(kind, PARAPHRASE),
        )
        # Each kind is tried in the order in which METEOR's loops come upon its matches.
        place, rank = matches.predicted_start, self._ranks[link]
        within_kind = np.where(
            kind == _REVERSED_PARAPHRASE,
            (place, matches.predicted_length, rank),
            (matches.length, rank, place),
        )
        return matches.take(stable_order(matches.pair, matches.start, kind, *within_kind))


def _spans(tokens: Tokens, entries: Ints, tables: Tables) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    """The text, start, length and term of every span, by text; then each term's phrase or -1."""
    texts, left = tokens.places()
    single = find(tables.phrases, phrase_key(np.array(-1), entries))
    longer = list(_longer_phrases(entries[tokens.ids], single[tokens.ids], left, tables))
    empty = np.zeros((3, 0), np.int64)
    firsts, lengths, phrases = np.concatenate([empty, *longer], axis=1)
    known, terms = distinct(phrases)
    firsts = np.concatenate([np.arange(len(texts)), firsts])
    order = stable_order(firsts)
    firsts = firsts[order]
    return (
        texts[firsts],
        firsts - tokens.offsets[texts[firsts]],
        np.concatenate([np.ones(len(texts), np.int64), lengths])[order],
        np.concatenate([tokens.ids, len(entries) + terms])[order],
        np.concatenate([single, known]),
    )


def _longer_phrases(entries: Ints, phrases: Ints, left: Ints, tables: Tables) -> Iterator[Ints]:
    """Walk the trie from every token. Yield rows of first token, length and phrase."""
    firsts, length = np.arange(len(entries)), 1
    while len(firsts):
        going = (phrases >= 0) & (left[firsts] > length)
        firsts = firsts[going]
        keys, which = np.unique(
            phrase_key(phrases[going], entries[firsts + length]), return_inverse=True
        )
        phrases, length = find(tables.phrases, keys)[which], length + 1
        found = phrases >= 0
        yield np.stack([firsts[found], np.full(np.count_nonzero(found), length), phrases[found]])


def _paraphrases(phrases: Ints, tables: Tables) -> tuple[Ints, Ints, Ints]:
    """Terms, the terms that paraphrase them, and each entry's rank in the table."""
    terms = np.flatnonzero(phrases >= 0)
    term_of_phrase = np.full(len(tables.phrases), -1)
    term_of_phrase[phrases[terms]] = terms
    owner, entry = items_of(tables.paraphrase_offsets, phrases[terms])
    targets = term_of_phrase[tables.paraphrases[entry]]
    present = targets >= 0
    sources = terms[owner[present]]
    return sources, targets[present], entry[present] - tables.paraphrase_offsets[phrases[sources]]


def _stems(words: list[str]) -> Ints:
    # The package's own factory would prefer PyStemmer, whose later releases stem differently.
    from snowballstemmer.english_stemmer import EnglishStemmer

    return number(EnglishStemmer().stemWords(words))[1]


def _synsets(words: list[str], entries: Ints, tables: Tables) -> tuple[Ints, Ints]:
    """Pairs of a word and a synset that it or its base form is in."""
    known = np.flatnonzero(entries >= 0)
    owner, base = items_of(tables.base_offsets, entries[known])
    irregular = set(known[owner].tolist())
    guesses = [
        (position, word.removesuffix(ending) + replacement)
        for position, word in enumerate(words)
        if position not in irregular and len(word) > 2 and not word.endswith("ss")
        for ending, replacement in _ENDINGS
        if word.endswith(ending)
    ]
    guessed = tables.find_words([form for _, form in guesses])
    real = (guessed >= 0) & (tables.synset_offsets[guessed + 1] > tables.synset_offsets[guessed])
    guessers = np.array([position for position, _ in guesses], np.int64)
    regular, first = np.unique(guessers[real], return_index=True)

    holders = np.concatenate([known, known[owner], regular])
    forms = np.concatenate([entries[known], tables.bases[base], guessed[real][first]])
    form, synset = items_of(tables.synset_offsets, forms)
    return holders[form], tables.synsets[synset]


def _sharing(words: Ints, groups: Ints) -> tuple[Ints, Ints]:
    """Each ordered pair of different words that have a group in common, once."""
    order = np.argsort(groups)
    first, second = join(groups[order], groups)
    pairs = np.sort(words[first] << 32 | words[order[second]])
    left, right = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], 1 << 32)
    return left[left != right], right[left != right]
