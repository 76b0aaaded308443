"""Say of each instrument as much as is known: that it is there, what it does, and to what."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from surgscribe.core.names import label
from surgscribe.core.scene import (
    BEST_GUESS,
    UNSPECIFIED,
    Claim,
    Scene,
    Triplet,
    claims_about,
    is_tissue,
)
from surgscribe.core.vocabulary import (
    ARTICLE,
    NOTHING_IN_VIEW,
    NOTHING_SURE,
    Vocabulary,
    capitalised,
    counted,
)

AIM = 0.8
"""The share of statements that should be right on new operations."""
UNMEASURED_CAUTION = 1.0
LIKELY = 0.5
"""By default, nothing is stated that is more likely wrong than right."""
_POSSIBLE = 0.2


class Rule(NamedTuple):
    """How far statements go."""

    caution: float = UNMEASURED_CAUTION
    """What being right as often as the aim is worth, against saying more."""
    min_confidence: float | None = None
    """In place of that: state each best guess as far as it has this chance."""

    def choose(self, claims: Sequence[Claim]) -> Claim | None:
        """From one instrument's, the instrument alone first.

        A wrong target spoils a right instrument, so a fuller claim has to be nearly as sure.
        """
        if self.min_confidence is not None:
            sure = [claim for claim in claims if claim.confidence >= self.min_confidence]
            return sure[-1] if sure and claims[0].confidence >= BEST_GUESS else None

        def worth(claim: Claim) -> float:
            coverage = claim.confidence * claim.triplet.level / 3
            return coverage + self.caution * (claim.confidence - AIM)

        likely = [claim for claim in claims if claim.confidence >= LIKELY and worth(claim) > 0]
        return max(likely, key=worth, default=None)

    def choose_all(self, options: Sequence[Sequence[Claim]]) -> list[Claim | None]:
        """For each of a frame's instruments. One that would add only a count has to be sure."""
        chosen = list(map(self.choose, options))
        said: set[Triplet] = set()
        for at in sorted(range(len(options)), key=lambda at: -options[at][0].confidence):
            if claim := chosen[at]:
                is_doubtful = self.min_confidence is None and options[at][0].confidence < AIM
                chosen[at] = None if is_doubtful and claim.triplet in said else claim
                said.update(claim.triplet.levels())
        return chosen


def stated(scene: Scene, rule: Rule) -> Scene:
    """Sets `instruments` and `triplets`, and leaves the rest among the alternatives."""
    chances, tools, claims = scene.chances, [], []
    chosen = rule.choose_all([claims_about(tool, chances) for tool in scene.candidates])
    for tool, claim in zip(scene.candidates, chosen, strict=True):
        if claim:
            action, target = (None if part == UNSPECIFIED else part for part in claim[1:3])
            tools.append(replace(tool, action=action, target=target))
            claims.append(claim)
    others = tuple(claim for claim in scene.alternatives if claim not in claims)
    return replace(scene, instruments=tuple(tools), triplets=tuple(claims), alternatives=others)


def caption_of(scene: Scene, vocabulary: Vocabulary) -> str:
    if scene.triplets:
        return sentence([claim.triplet for claim in scene.triplets], vocabulary)
    is_unsure = any(tool.confidence >= _POSSIBLE for tool in scene.candidates)
    return NOTHING_SURE if is_unsure else NOTHING_IN_VIEW


def caption_without_instruments(scene: Scene) -> str:
    """For a model that knows none: the phase, or else the anatomy that it is sure of."""
    if scene.phase:
        return capitalised(label(scene.phase))
    sure = [region for region in scene.anatomy if region.confidence >= AIM]
    names = [f"the {label(region.name)}" for region in sure if is_tissue(region.name)]
    if not names:
        return NOTHING_SURE
    return capitalised(f"{_listed(names)} {'is' if len(names) == 1 else 'are'} in view")


def sentence(statements: Sequence[Triplet], vocabulary: Vocabulary) -> str:
    """Such as "Two graspers are retracting the liver and a hook is in view"."""
    order, counts = list(vocabulary.instruments), Counter(statements)
    of_class = Counter(statement.instrument for statement in statements)
    subjects: dict[tuple[str, str], list[tuple[str, int]]] = defaultdict(list)
    named: set[str] = set()

    def place(fact: Triplet) -> tuple[bool, int, Triplet]:
        return fact.action == UNSPECIFIED, order.index(fact.instrument), fact

    for fact in sorted(counts, key=place):
        phrase, count = vocabulary.instruments[fact.instrument][0], counts[fact]
        noun = ARTICLE.sub("", phrase)
        if count > 1:
            phrase = counted(phrase, count, more=fact.instrument in named)
        elif of_class[fact.instrument] > 1:
            phrase = f"{'another' if fact.instrument in named else 'one'} {noun}"
        named.add(fact.instrument)
        subjects[fact.action, fact.target].append((phrase, count))
    clauses = [
        f"{_listed([phrase for phrase, _ in doers])} "
        f"{'is' if sum(count for _, count in doers) == 1 else 'are'} {vocabulary.predicate(*deed)}"
        for deed, doers in subjects.items()
    ]
    return capitalised(_listed(clauses))


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
