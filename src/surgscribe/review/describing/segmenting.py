"""Smooth a recording's scenes into segments and spans."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import groupby
from statistics import fmean
from typing import Any

import numpy as np

from surgscribe.core.scene import Claim, Scene, Triplet
from surgscribe.core.timeline import Segment, Span
from surgscribe.core.viterbi import viterbi

_BRIDGED = 2.5
"""Seconds between two frames that the first may still stand for."""
_CAPTION_CHANGE = 0.75
"""What a change costs, in seconds of disagreeing with the frames. A blip pays it twice."""
_LEAST_CHANCE = 0.005
_ALTERNATIVES = 30


class Segmenter:
    def __init__(self, scenes: Sequence[Scene], step: float, duration: float) -> None:
        """A frame lasts until the next, or for one `step` where a gap follows."""
        self._scenes, self._step = scenes, step
        following = [*(scene.time for scene in scenes[1:]), np.inf]
        self._ends = {
            scene.time: until
            if until - scene.time <= max(_BRIDGED, 1.5 * step)
            else min(scene.time + step, duration)
            for scene, until in zip(scenes, following, strict=True)
        }

    def segments(self) -> Iterator[tuple[Segment, Scene | None]]:
        """Each with the scene of its key frame."""
        for scenes in self._stretches(self._scenes, lambda scene: (scene.status, scene.phase)):
            if scenes[0].status != "described":
                yield Segment(**self._times(scenes), status=scenes[0].status), None
                continue
            states: dict[Hashable, int] = {}
            own = [states.setdefault(_meaning(scene), len(states)) for scene in scenes]
            numbers = np.arange(len(states))
            path = viterbi((self._step * (numbers != state) for state in own), _CAPTION_CHANGE)
            for state, group in groupby(range(len(scenes)), path.__getitem__):
                places = list(group)
                agreeing = [scenes[at] for at in places if own[at] == state]
                yield self._segment([scenes[at] for at in places], agreeing)

    def phases(self) -> tuple[Span, ...]:
        return tuple(
            self._span(scenes[0].phase, scenes, (scene.phase_confidence or 0 for scene in scenes))
            for scenes in self._stretches(self._scenes, lambda scene: scene.phase)
            if scenes[0].phase
        )

    def instruments(self, segments: Iterable[Segment]) -> tuple[Span, ...]:
        """An instrument is also in view throughout a segment that names it, so totals agree."""
        seen: dict[str, dict[int, float]] = defaultdict(dict)
        times = [round(scene.time, 3) for scene in self._scenes]
        for segment in segments:
            inside = range(bisect_left(times, segment.start), bisect_left(times, segment.end))
            for claim in segment.triplets:
                seen[claim.instrument] |= dict.fromkeys(inside, claim.confidence)
        for at, scene in enumerate(self._scenes):
            for tool in sorted(scene.instruments, key=lambda tool: tool.confidence):
                seen[tool.name][at] = tool.confidence
        spans = []
        for name, sure in seen.items():
            by_time = {self._scenes[at].time: chance for at, chance in sure.items()}
            for scenes in self._stretches(
                [self._scenes[at] for at in sorted(sure)], lambda _: None
            ):
                spans.append(self._span(name, scenes, (by_time[scene.time] for scene in scenes)))
        return tuple(sorted(spans, key=lambda span: (span.start, span.name)))

    def _stretches(
        self, scenes: Sequence[Scene], kind: Callable[[Scene], Hashable]
    ) -> Iterator[list[Scene]]:
        """Scenes of one kind that follow each other without a gap."""
        stretch: list[Scene] = []
        for scene in scenes:
            if stretch and (scene.time, kind(scene)) != (
                self._ends[stretch[-1].time],
                kind(stretch[-1]),
            ):
                yield stretch
                stretch = []
            stretch.append(scene)
        if stretch:
            yield stretch

    def _segment(self, scenes: list[Scene], agreeing: list[Scene]) -> tuple[Segment, Scene]:
        middle = (scenes[0].time + scenes[-1].time) / 2

        def clarity(scene: Scene) -> tuple[bool, bool, float, float]:
            boxed = {claim.instrument for claim in scene.triplets} <= {
                t.name for t in scene.instruments
            }
            sure = sum(claim.confidence for claim in scene.triplets) or scene.phase_confidence or 0
            return boxed, scene.may_show, round(sure, 1), -abs(scene.time - middle)

        key, means = max(agreeing, key=clarity), defaultdict[Triplet, float](float)
        for scene in scenes:
            for fact, chance in scene.chances.items():
                means[fact] += chance / len(scenes)
        # The second of a class is as much less sure as it is in the key frame.
        own = key.chances
        claims = [
            Claim(*c.triplet, round(means[c.triplet] * c.confidence / (own[c.triplet] or 1), 3))
            for c in key.triplets
        ]
        said = {claim.triplet for claim in claims}
        ranked = sorted(means.items(), key=lambda pair: -pair[1])
        others = [Claim(*f, round(p, 3)) for f, p in ranked if f not in said and p >= _LEAST_CHANCE]
        sure = [claim.confidence for claim in claims]
        if not (key.labelled.instruments or key.labelled.actions):
            sure = [scene.phase_confidence or 0 for scene in scenes]
        segment = Segment(
            **self._times(scenes),
            caption=key.caption or "",
            confidence=round(fmean(sure), 3) if sure else None,
            key_frame=round(key.time, 3),
            phase=key.phase,
            triplets=tuple(claims),
            alternatives=tuple(others[:_ALTERNATIVES]),
            instruments=key.instruments,
            evidence=key.evidence,
        )
        return segment, key

    def _span(self, name: str, scenes: list[Scene], confidences: Iterable[float]) -> Span:
        return Span(name=name, **self._times(scenes), confidence=round(fmean(confidences), 3))

    def _times(self, scenes: list[Scene]) -> dict[str, Any]:
        return {"start": round(scenes[0].time, 3), "end": round(self._ends[scenes[-1].time], 3)}


def _meaning(scene: Scene) -> Hashable:
    """Captions that make the same statements count as one."""
    return frozenset(Counter(claim.triplet for claim in scene.triplets).items()) or scene.caption
