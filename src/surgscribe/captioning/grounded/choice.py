"""From each instrument's chances to the caption of greatest expected gain."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple, TypeVar

from surgscribe.core.scene import Facts, Triplet
from surgscribe.scoring import score_captions
from surgscribe.scoring.facts import set_f1

T = TypeVar("T")
Outcomes = dict[Triplet | None, float]
"""The chance of each fact about one instrument, and of none being stated."""

_SETS_KEPT = 64
_OUTCOMES_KEPT = 6


class Hypothesis(NamedTuple):
    facts: Facts
    text: str
    chance: float


def likeliest(chances: Mapping[T, float], count: int) -> dict[T, float]:
    ranked = sorted(chances.items(), key=lambda item: -item[1])[:count]
    return {item: chance for item, chance in ranked if chance > 0}


def likely_sets(
    instruments: Sequence[Outcomes], weigh: Callable[[Facts], float]
) -> dict[Facts, float]:
    """Treat the instruments as independent, then correct each set's chance by `weigh`."""
    sets: dict[Facts, float] = {frozenset(): 1.0}
    for outcomes in instruments:
        grown: dict[Facts, float] = defaultdict(float)
        options = likeliest(outcomes, _OUTCOMES_KEPT).items()
        for (facts, chance), (fact, share) in product(sets.items(), options):
            grown[facts | {fact} if fact else facts] += chance * share
        sets = likeliest(grown, _SETS_KEPT) or sets
    # Silence is right only where there is nothing to say.
    weighed = {
        facts: chance * weigh(facts) for facts, chance in sets.items() if facts or len(sets) == 1
    }
    total = sum(weighed.values())
    return {facts: chance / total for facts, chance in weighed.items()}


def fact_chances(sets: Mapping[Facts, float]) -> dict[Triplet, float]:
    chances: dict[Triplet, float] = defaultdict(float)
    for facts, chance in sets.items():
        for fact in sorted(facts):
            chances[fact] += chance
    return dict(chances)


def best_hypotheses(
    scenes: Sequence[Sequence[Hypothesis]], captions: Sequence[str], fact_weight: float
) -> list[Hypothesis]:
    """For each scene, the one that scores best on average if the truth is drawn from them all.

    `captions` tell CIDEr-D which words are rare.
    """
    pairs = list({(a.text, b.text): None for scene in scenes for a, b in product(scene, repeat=2)})
    said, true = map(list, zip(*pairs, strict=True))
    # Words that every caption has would weigh nothing, and a text of only those never win.
    corpus = [*captions, ""]
    scores = score_captions(said, true, ["cider_d"], cider_corpus=corpus).per_frame["cider_d"]
    agreement = dict(zip(pairs, (scores / 10).tolist(), strict=True))
    f1 = cache(set_f1)

    def gain(ours: Hypothesis, truth: Hypothesis) -> float:
        return float(agreement[ours.text, truth.text]) + fact_weight * f1(ours.facts, truth.facts)

    return [
        max(scene, key=lambda ours: sum(truth.chance * gain(ours, truth) for truth in scene))
        for scene in scenes
    ]
