"""METEOR 1.5 for English, with the settings that COCO's toolkit gives the Java program."""

from itertools import pairwise

import numpy as np

from surgscribe.core.errors import SurgscribeError
from surgscribe.scoring.arrays import Floats, Ints, batches, offsets_of, ratio
from surgscribe.scoring.corpus import Corpus, Tokens, number
from surgscribe.scoring.counts import Counts
from surgscribe.scoring.meteor.alignment import align
from surgscribe.scoring.meteor.matching import Matcher
from surgscribe.scoring.meteor.normalize import Normalizer
from surgscribe.scoring.meteor.tables import load_tables

ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])
MAX_WORDS = 2000
_BATCH_CELLS = 1 << 18


def count_meteor(corpus: Corpus) -> Counts:
    """Per-frame counts for `meteor`, each from the reference that scores best."""
    tables = load_tables()
    tokens = Tokens.of(map(Normalizer(tables), corpus.texts))
    if (longest := tokens.lengths.max()) > MAX_WORDS:
        raise SurgscribeError(
            f"The caption {corpus.texts[tokens.lengths.argmax()][:40]!r}... has {longest} words, "
            f"past METEOR's limit of {MAX_WORDS}. Shorten it, or choose other metrics."
        )
    offsets = tokens.offsets
    function_words = set(tables.function_words.tolist())
    is_function = np.array([word in function_words for word in tokens.words], bool)
    functions_before = offsets_of(is_function[tokens.ids])

    def weigh(starts: Ints, lengths: Ints) -> Floats:
        functions = functions_before[starts + lengths] - functions_before[starts]
        weights: Floats = DELTA * (lengths - functions) + (1 - DELTA) * functions
        return weights

    matcher = Matcher(tokens, tables)
    texts = (tokens.ids[start:end] for start, end in pairwise(offsets.tolist()))
    _, wording = number(text.tobytes() for text in texts)
    predictions, references, which = corpus.distinct_pairs()
    # A batch takes as many steps as its longest reference has words.
    order = np.argsort(tokens.lengths[references], kind="stable")
    spans = np.diff(matcher.offsets) + 1
    rows = np.zeros((len(order), 6))
    for batch in batches((spans[predictions] * spans[references])[order], _BATCH_CELLS):
        ours, theirs = predictions[order[batch]], references[order[batch]]
        identical = wording[ours] == wording[theirs]
        chosen, chunks = align(matcher.match(ours, theirs, identical), len(ours))
        pair, credit = chosen.pair, STAGE_WEIGHTS[chosen.stage]
        precise = weigh(offsets[ours[pair]] + chosen.predicted_start, chosen.predicted_length)
        recalled = weigh(offsets[theirs[pair]] + chosen.start, chosen.length)
        matched = np.bincount(pair, chosen.length + chosen.predicted_length, len(ours))
        flawless = (matched == tokens.lengths[ours] + tokens.lengths[theirs]) & (chunks == 1)
        rows[order[batch]] = np.column_stack(
            [
                np.bincount(pair, credit * precise, len(ours)),
                weigh(offsets[ours], tokens.lengths[ours]),
                np.bincount(pair, credit * recalled, len(ours)),
                weigh(offsets[theirs], tokens.lengths[theirs]),
                np.where(flawless, 0, chunks),
                matched / 2,
            ]
        )
    rows = rows[which]
    best_first = np.lexsort((-_meteor(rows)["meteor"].round(12), corpus.frames))
    return Counts(rows[best_first[corpus.first_pairs]], _meteor)


def _meteor(totals: Floats) -> dict[str, Floats]:
    precise, predicted, recalled, expected, chunks, matched = np.moveaxis(totals, -1, 0)
    precision, recall = ratio(precise, predicted, 0), ratio(recalled, expected, 0)
    mean = ratio(precision * recall, ALPHA * precision + (1 - ALPHA) * recall, 0)
    return {"meteor": mean * (1 - GAMMA * ratio(chunks, matched, 0) ** BETA)}
