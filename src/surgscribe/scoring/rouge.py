"""ROUGE-L as COCO's toolkit computes it."""

import numpy as np

from surgscribe.scoring.arrays import ratio
from surgscribe.scoring.corpus import Corpus
from surgscribe.scoring.counts import Counts

BETA = 1.2


def count_rouge(corpus: Corpus) -> Counts:
    """Per-frame `rouge_l`: the F-score of the best precision and best recall over references."""
    predictions, references, which = corpus.distinct_pairs()
    common = []
    previous, places, length = -1, {}, 0
    for prediction, reference in zip(predictions.tolist(), references.tolist(), strict=True):
        if prediction != previous:
            words = corpus.texts[prediction].split(" ")
            previous, places, length = prediction, _places(words), len(words)
        common.append(_longest_common(places, length, corpus.texts[reference].split(" ")))
    lengths = np.array([text.count(" ") + 1 for text in corpus.texts])
    precision, recall = (
        np.maximum.reduceat((np.array(common) / lengths[side])[which], corpus.first_pairs)
        for side in (predictions, references)
    )
    scores = ratio((1 + BETA**2) * precision * recall, recall + BETA**2 * precision, otherwise=0)
    return Counts.means({"rouge_l": scores})


def _places(words: list[str]) -> dict[str, int]:
    """For each word, a bit for each position that holds it."""
    places: dict[str, int] = {}
    for position, word in enumerate(words):
        places[word] = places.get(word, 0) | 1 << position
    return places


def _longest_common(places: dict[str, int], length: int, words: list[str]) -> int:
    """The length of the longest common subsequence, with a table row held in an integer's bits."""
    everywhere = row = (1 << length) - 1
    for found in filter(None, map(places.get, words)):
        hits = row & found
        row = (row + hits) | (row - hits)
    return length - (row & everywhere).bit_count()
