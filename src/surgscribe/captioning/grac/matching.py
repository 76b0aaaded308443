"""Match a retrieved scene's instruments with the query's, and its words with those matches."""

from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from surgscribe.captioning.corpus import Reference


class State(IntEnum):
    NEUTRAL = 0
    """The word belongs to no triplet."""
    MATCHED = 1
    """It belongs to one instrument, which each graph has once."""
    SHARED = 2
    """It belongs to several instruments, and the query has at least one."""
    AMBIGUOUS = 3
    """It belongs to one instrument, of whose class a graph has several."""
    UNMATCHED = 4
    """It belongs only to instruments that one of the graphs lacks."""


class Match(NamedTuple):
    """An instrument of the retrieved caption, and a node of its class in each graph."""

    instrument: str
    query_node: int
    retrieved_node: int


class Matching(NamedTuple):
    matches: tuple[Match, ...]
    states: tuple[State, ...]
    """Of each word."""
    matches_of_words: tuple[tuple[int, ...], ...]


@lru_cache(maxsize=1 << 14)
def match(query: tuple[str, ...], retrieved: tuple[str, ...], caption: Reference) -> Matching:
    """`query` and `retrieved` are the classes of the graphs' instruments. Node 0 is the tissue."""
    described = {fact.instrument for fact in caption.facts}
    matches = tuple(
        Match(name, query_node, retrieved_node)
        for query_node, name in enumerate(query, start=1)
        for retrieved_node, other in enumerate(retrieved, start=1)
        if name == other and name in described
    )
    states, matches_of_words = [], []
    for place in range(len(caption.words)):
        owners = {fact.instrument for fact, places in caption.facts.items() if place in places}
        found = tuple(index for index, pair in enumerate(matches) if pair.instrument in owners)
        states.append(_state(len(owners), len(found)))
        matches_of_words.append(found)
    return Matching(matches, tuple(states), tuple(matches_of_words))


def _state(owners: int, matches: int) -> State:
    if not owners:
        return State.NEUTRAL
    if not matches:
        return State.UNMATCHED
    if owners > 1:
        return State.SHARED
    return State.MATCHED if matches == 1 else State.AMBIGUOUS
