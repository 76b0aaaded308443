"""Smooth a recording's scenes into segments and spans."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from surgscribe.core.scene import Claim, Scene, Triplet
from surgscribe.core.timeline import Segment, Span
from surgscribe.core.vocabulary import Vocabulary
from surgscribe.review.describing.agreement import alike_runs, key_scene

_BRIDGED = 2.5
"""Seconds between two frames that the first may still stand for."""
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

    def segments(self, vocabulary: Vocabulary) -> Iterator[tuple[Segment, Scene | None]]:
        """Each with the scene of its key frame."""
        for scenes in self._stretches(self._scenes, lambda scene: (scene.status, scene.phase)):
            if scenes[0].status != "described":
                yield Segment(**self._times(scenes), status=scenes[0].status), None
                continue
            for run in alike_runs(scenes, self._step):
                yield self._segment(run, key := key_scene(run, vocabulary)), key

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

    def _segment(self, scenes: list[Scene], key: Scene) -> Segment:
        means = defaultdict[Triplet, float](float)
        for scene in scenes:
            implied = {f: c.confidence for c in scene.triplets for f in c.triplet.levels()}
            for fact, chance in (implied | scene.chances).items():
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
        return Segment(
            **self._times(scenes),
            caption=key.caption or "",
            confidence=round(fmean(sure), 3) if sure else None,
            key_frame=round(key.time, 3),
            phase=key.phase,
            triplets=tuple(claims),
            alternatives=tuple(others[:_ALTERNATIVES]),
            instruments=key.instruments,
            anatomy=key.anatomy,
            evidence=key.evidence,
        )

    def _span(self, name: str, scenes: list[Scene], confidences: Iterable[float]) -> Span:
        return Span(name=name, **self._times(scenes), confidence=round(fmean(confidences), 3))

    def _times(self, scenes: list[Scene]) -> dict[str, Any]:
        return {"start": round(scenes[0].time, 3), "end": round(self._ends[scenes[-1].time], 3)}
