"""Whether captions state the right instrument-action-target triplets."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cache

import numpy as np

from surgscribe.core.parser import Parsed, TripletParser
from surgscribe.core.scene import Facts, Triplet
from surgscribe.core.vocabulary import BUILT_IN, load_vocabulary
from surgscribe.scoring.arrays import Floats, ratio
from surgscribe.scoring.counts import Counts


def count_facts(
    predictions: Sequence[Parsed],
    references: Sequence[Sequence[Parsed]],
    instruments: Sequence[Collection[str]] | None,
) -> Counts:
    """Per-frame counts for the factual metrics, each from the reference with the best F1."""
    rows = []
    for frame, (prediction, choices) in enumerate(zip(predictions, references, strict=True)):
        stated = prediction.triplets
        truth = max((choice.triplets for choice in choices), key=lambda one: set_f1(stated, one))
        errors = Counter(_error(triplet, truth) for triplet in stated - truth)
        mentions = prediction.mentions if instruments is not None else ()
        absent = instruments and sum(name not in instruments[frame] for name in mentions)
        sizes = len(stated & truth), len(stated), len(truth)
        wrong = (errors[part] for part in Triplet._fields)
        rows.append([1, stated == truth, *sizes, absent or 0, len(mentions), *wrong])
    return Counts(np.array(rows, float), _facts)


def unread_text(captions: Iterable[Parsed]) -> dict[str, int]:
    """Each piece of text that the parser could not read, commonest first."""
    return dict(Counter(piece for caption in captions for piece in caption.unread).most_common())


def find_parser(references: Collection[str]) -> TripletParser | None:
    """The built-in vocabulary's parser that reads the references best, if one reads them all."""

    def reads_all(parser: TripletParser) -> bool:
        return all(
            parsed.statements or not parsed.unread for parsed in map(parser.parse, references)
        )

    def unread(parser: TripletParser) -> int:
        return sum(len(parser.parse(caption).unread) for caption in references)

    best = min(filter(reads_all, map(_built_in_parser, BUILT_IN)), key=unread, default=None)
    return best if best and any(best.parse(caption).statements for caption in references) else None


@cache
def _built_in_parser(name: str) -> TripletParser:
    return TripletParser(load_vocabulary(name))


def set_f1(stated: Facts, truth: Facts) -> float:
    return 1.0 if stated == truth else 2 * len(stated & truth) / (len(stated) + len(truth))


def _error(triplet: Triplet, truth: Facts) -> str:
    """The first part of a wrong triplet that the reference does not support."""
    actions = {fact.action for fact in truth if fact.instrument == triplet.instrument}
    if not actions:
        return "instrument"
    return "target" if triplet.action in actions else "action"


def _facts(totals: Floats) -> dict[str, Floats]:
    frames, exact, right, stated, true, absent, mentions, *wrong = np.moveaxis(totals, -1, 0)
    instruments, actions, targets = wrong
    return {
        "exact_set": ratio(exact, frames),
        "triplet_precision": ratio(right, stated),
        "triplet_recall": ratio(right, true),
        "triplet_f1": ratio(2 * right, stated + true),
        "instrument_hallucination": ratio(absent, mentions),
        "wrong_instrument": ratio(instruments, stated),
        "wrong_action": ratio(actions, stated - instruments),
        "wrong_target": ratio(targets, stated - instruments),
    }
