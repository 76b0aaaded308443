"""Whether what a model states of a frame is right, and how much of the truth it covers."""

from collections.abc import Iterator, Sequence

from surgscribe.core.scene import BEST_GUESS, UNSPECIFIED, Instrument, Scene, Triplet, claims_about

Pair = tuple[Scene, Scene]
"""A prediction and its label."""


def is_right(statement: Triplet, truth: Scene) -> bool:
    return any(_agrees(statement, tool) for tool in truth.instruments)


def can_judge(statement: Triplet, truth: Scene) -> bool:
    known = truth.labelled
    has_parts = known.instruments and (known.actions or statement.level == 1)
    return has_parts and statement.instrument not in known.unknown_classes


def judged(pairs: Sequence[Pair]) -> list[tuple[float, bool]]:
    """Each statement's confidence, and whether it is right."""
    return [
        (claim.confidence, is_right(claim.triplet, truth))
        for said, truth in pairs
        for claim in said.triplets
        if can_judge(claim.triplet, truth)
    ]


def covered(pairs: Sequence[Pair]) -> Iterator[float]:
    """For each labelled active triplet, the share of its parts that a right statement names."""
    for said, truth in pairs:
        for tool in {tool.triplet: tool for tool in truth.instruments if tool.action}.values():
            right = (c.triplet.level for c in said.triplets if _agrees(c.triplet, tool))
            yield max(right, default=0) / 3


def judged_guesses(pairs: Sequence[Pair], level: int) -> list[tuple[float, bool]]:
    """As `judged`, for every best guess cut to one level, whether it was stated or not."""
    guesses = []
    for said, truth in pairs:
        chances = said.chances
        for tool in best_guesses(said):
            for claim in claims_about(tool, chances)[level - 1 : level]:
                if can_judge(claim.triplet, truth):
                    guesses.append((claim.confidence, is_right(claim.triplet, truth)))
    return guesses


def best_guesses(scene: Scene) -> list[Instrument]:
    return [tool for tool in scene.candidates if tool.confidence >= BEST_GUESS]


def _agrees(statement: Triplet, tool: Instrument) -> bool:
    """An idle instrument has no action. What an active one's label leaves out may be anything."""
    if statement.instrument != tool.name or statement.action == UNSPECIFIED:
        return statement.instrument == tool.name
    parts = (tool.action, statement.action), (tool.target, statement.target)
    return tool.active and all(own in (None, said) or said == UNSPECIFIED for own, said in parts)
