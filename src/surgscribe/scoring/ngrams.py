"""BLEU and CIDEr-D as COCO's toolkit computes them. Both come from the same n-gram overlaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from surgscribe.scoring.arrays import (
    Floats,
    Ints,
    batches,
    distinct,
    find,
    items_of,
    offsets_by_row,
    ratio,
)
from surgscribe.scoring.corpus import Corpus, Tokens
from surgscribe.scoring.counts import Counts

ORDERS = 4
CIDER_SCALE = 10.0
CIDER_LENGTH_SIGMA = 6.0
_BATCH_TOKENS = 1 << 17


@dataclass(frozen=True)
class _Bags:
    """How often each text holds each n-gram of one order, sorted by text and then n-gram."""

    kinds: int
    keys: Ints
    texts: Ints
    grams: Ints
    counts: Ints
    offsets: Ints


def count_ngrams(corpus: Corpus, documents: Sequence[Sequence[str]] | None = None) -> Counts:
    """Per-frame counts for `bleu1` to `bleu4` and `cider_d`.

    CIDEr-D weighs an n-gram by the share of `documents` that hold it. By default those are the
    frames' references.
    """
    tokens = Tokens.of(map(str.split, chain(corpus.texts, *(documents or ()))))
    if documents is None:
        members, owners = corpus.references, corpus.frames
    else:
        owners = np.repeat(np.arange(len(documents)), list(map(len, documents)))
        members = len(corpus.texts) + np.arange(len(owners))

    predicted, expected = tokens.lengths[corpus.predictions], tokens.lengths[corpus.references]
    matched, similarity = [], np.zeros(len(corpus.frames))
    for bags in _bags(tokens):
        clipped, cosines = _overlap(corpus, bags, _rarity(bags, members, owners))
        matched.append(clipped)
        similarity += cosines / ORDERS

    # The toolkit measures length in bigrams, so an empty caption is as long as one word.
    gaps = np.maximum(predicted[corpus.frames], 1) - np.maximum(expected, 1)
    similarity *= np.exp(-(gaps**2) / (2 * CIDER_LENGTH_SIGMA**2))
    cider = CIDER_SCALE * np.bincount(corpus.frames, similarity) / np.bincount(corpus.frames)

    by_closeness = np.lexsort((expected, abs(expected - predicted[corpus.frames]), corpus.frames))
    closest = expected[by_closeness[corpus.first_pairs]]
    offered = [np.maximum(predicted - order, 0) for order in range(ORDERS)]
    bleu = Counts(np.column_stack([*matched, *offered, closest]).astype(float), _bleu)
    return Counts.join([bleu, Counts.means({"cider_d": cider})])


def _bags(tokens: Tokens) -> Iterator[_Bags]:
    texts, left = tokens.places()
    starts, grams, kinds = np.arange(len(texts)), tokens.ids, max(len(tokens.words), 1)
    for order in range(ORDERS):
        if order:
            fits = left[starts] > order
            starts = starts[fits]
            longer = grams[fits] * len(tokens.words) + tokens.ids[starts + order]
            seen, grams = distinct(longer)
            kinds = max(len(seen), 1)
        keys, counts = np.unique(texts[starts] * kinds + grams, return_counts=True)
        holders, held = np.divmod(keys, kinds)
        offsets = offsets_by_row(holders, len(tokens.lengths))
        yield _Bags(kinds, keys, holders, held, counts, offsets)


def _rarity(bags: _Bags, members: Ints, owners: Ints) -> Floats:
    """Each n-gram's inverse document frequency. Text `members[i]` is in document `owners[i]`."""
    member, entry = items_of(bags.offsets, members)
    held = np.sort(owners[member] * bags.kinds + bags.grams[entry])
    once_a_document = held[np.diff(held, prepend=-1) > 0]
    frequency = np.bincount(once_a_document % bags.kinds, minlength=bags.kinds)
    rarity: Floats = np.log((owners[-1] + 1) / np.maximum(frequency, 1))
    return rarity


def _overlap(corpus: Corpus, bags: _Bags, rarity: Floats) -> tuple[Floats, Floats]:
    """Each frame's clipped matches, and each pair's clipped cosine similarity."""
    texts = len(bags.offsets) - 1
    norms = np.sqrt(np.bincount(bags.texts, (bags.counts * rarity[bags.grams]) ** 2, texts))
    predictions = corpus.predictions[corpus.frames]
    frame_of_slot, _ = items_of(bags.offsets, corpus.predictions)
    # A slot is one n-gram of one frame's prediction, which all its references compete to match.
    to_slot = offsets_by_row(frame_of_slot, len(corpus.predictions))[:-1]
    to_slot -= bags.offsets[corpus.predictions]
    best = np.zeros(len(frame_of_slot), np.int64)
    products = np.zeros(len(predictions))
    for part in batches(np.diff(bags.offsets)[predictions], _BATCH_TOKENS):
        pair, ours = items_of(bags.offsets, predictions[part])
        theirs = find(bags.keys, corpus.references[part][pair] * bags.kinds + bags.grams[ours])
        shared = theirs >= 0
        pair, ours, theirs = pair[shared], ours[shared], theirs[shared]
        clipped = np.minimum(bags.counts[ours], bags.counts[theirs])
        np.maximum.at(best, to_slot[corpus.frames[part][pair]] + ours, clipped)
        weights = clipped * bags.counts[theirs] * rarity[bags.grams[ours]] ** 2
        products[part] = np.bincount(pair, weights, part.stop - part.start)
    matches = np.bincount(frame_of_slot, best, len(corpus.predictions)).astype(float)
    return matches, ratio(products, norms[predictions] * norms[corpus.references], otherwise=0)


def _bleu(totals: Floats) -> dict[str, Floats]:
    # The toolkit's guards against zero, which decide the score of a caption with no 4-gram.
    tiny, small = 1e-15, 1e-9
    matched, offered, expected = totals[..., :ORDERS], totals[..., ORDERS:-1], totals[..., -1]
    precisions = np.cumprod((matched + tiny) / (offered + small), axis=-1)
    brevity = np.exp(np.minimum(1 - (expected + small) / (offered[..., 0] + tiny), 0))
    return {
        f"bleu{order}": brevity * precisions[..., order - 1] ** (1 / order)
        for order in range(1, ORDERS + 1)
    }
