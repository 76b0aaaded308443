"""What a stretch of frames agrees on, though single frames say a little more or less."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from surgscribe.captioning.statements import sentence
from surgscribe.core.scene import Claim, Scene, Triplet
from surgscribe.core.viterbi import viterbi
from surgscribe.core.vocabulary import NOTHING_IN_VIEW, NOTHING_SURE, Vocabulary

Point = tuple[Triplet, int] | str
"""One thing that a frame says: that a fact holds of so many instruments, or else its caption."""

_ALL_DIFFERENT = 4
"""Between two frames, an instrument counts 2, an action or a target 1, and all at most this."""
_CHANGE = 3.0
"""So another caption must last 2 s, another instrument 4 s, and a level more or less 7 s."""


def alike_runs(scenes: Sequence[Scene], step: float) -> Iterator[list[Scene]]:
    """Consecutive scenes, cut where what most of them say changes."""
    states: dict[frozenset[Point], int] = {}
    own = [states.setdefault(_points(scene), len(states)) for scene in scenes]
    points = list(dict.fromkeys(point for state in states for point in sorted(state, key=str)))
    says = np.array([[point in state for point in points] for state in states], bool)
    weights = np.array([2 if isinstance(p, str) else 1 + (p[0].level == 1) for p in points])

    @lru_cache(256)
    def costs(state: int) -> NDArray[np.float64]:
        return np.asarray(step * np.minimum((says != says[state]) @ weights, _ALL_DIFFERENT))

    path = viterbi(map(costs, own), _CHANGE)
    runs = ([scenes[at] for at in run] for _, run in groupby(range(len(own)), path.__getitem__))
    for _, alike in groupby(runs, _agreed):
        yield [scene for run in alike for scene in run]


def key_scene(scenes: Sequence[Scene], vocabulary: Vocabulary) -> Scene:
    """The frame that shows best what most of them say, cut down to that."""
    agreed, middle = _agreed(scenes), (scenes[0].time + scenes[-1].time) / 2

    def clarity(scene: Scene) -> tuple[int, bool, int, float, float]:
        points = _points(scene)
        sure = sum(claim.confidence for claim in scene.triplets) or scene.phase_confidence or 0
        nearness = -abs(scene.time - middle)
        return len(points & agreed), scene.may_show, -len(points), round(sure, 1), nearness

    key = max(scenes, key=clarity)
    if key.triplets:
        return _cut_down(key, Counter(p[0] for p in agreed if not isinstance(p, str)), vocabulary)
    is_disputed = key.caption == NOTHING_IN_VIEW and not agreed
    return replace(key, caption=NOTHING_SURE) if is_disputed else key


def _cut_down(scene: Scene, room: Counter[Triplet], vocabulary: Vocabulary) -> Scene:
    chances, claims, tools, others = scene.chances, [], [], list(scene.instruments)
    for claim in sorted(_boxed(scene), key=lambda claim: -claim.confidence):
        room.subtract(levels := [fact for fact in claim.triplet.levels() if room[fact] > 0])
        if tool := next((tool for tool in others if tool.triplet == claim.triplet), None):
            others.remove(tool)
        if levels:
            fact = levels[-1]
            gain = chances.get(fact, 0) / (chances[claim.triplet] or 1)
            claims.append(Claim(*fact, claim.confidence * max(gain, 1)))
        if levels and tool:
            action, target = (*fact[1 : fact.level], None, None)[:2]
            tools.append(replace(tool, action=action, target=target))
    said = [claim.triplet for claim in claims]
    if Counter(said) == Counter(claim.triplet for claim in scene.triplets):
        return scene
    return replace(
        scene,
        caption=sentence(said, vocabulary) if said else NOTHING_SURE,
        triplets=tuple(claims),
        alternatives=(*scene.alternatives, *scene.triplets),
        instruments=(*tools, *others),
        evidence=tuple(
            found
            for found in scene.evidence
            if said and (not found.supports or set(said).intersection(found.supports.levels()))
        ),
    )


def _agreed(scenes: Sequence[Scene]) -> frozenset[Point]:
    counts = Counter(point for scene in scenes for point in _points(scene))
    return frozenset(point for point, count in counts.items() if 2 * count > len(scenes))


def _points(scene: Scene) -> frozenset[Point]:
    if not scene.triplets:
        return frozenset({scene.caption or ""} - {NOTHING_SURE})
    counts = Counter(fact for claim in _boxed(scene) for fact in claim.triplet.levels())
    return frozenset((fact, n + 1) for fact, count in counts.items() for n in range(count))


def _boxed(scene: Scene) -> list[Claim]:
    """A captioner may name an instrument that the detector did not find."""
    found = {tool.name for tool in scene.instruments}
    return [c for c in scene.triplets if c.instrument in found or not scene.labelled.instruments]
