"""What the page's scripts are told. Only what is named here leaves the timeline."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

from surgscribe.core.names import label
from surgscribe.core.scene import (
    UNSPECIFIED,
    Claim,
    Evidence,
    Instrument,
    Region,
    Triplet,
    is_tissue,
)
from surgscribe.core.timeline import Segment, Span, Timeline
from surgscribe.core.vocabulary import ROLES, capitalised
from surgscribe.review.subtitles import cue_text
from surgscribe.review.wording import DOUBTS, doubt_about, names_phase

Json = dict[str, Any]

_LIKELY = 0.15
"""The chance that an alternative needs to be shown."""
_MOST_ALTERNATIVES = 3


def _numbering() -> defaultdict[Any, int]:
    """Numbers things in the order they are looked up, so that the page holds each once."""
    return defaultdict(count().__next__)


class Content:
    """Classes, captions and pictures are numbered. A class's number also picks its colour."""

    def __init__(
        self,
        timeline: Timeline,
        key_frames: Mapping[float, bytes],
        evidence_pictures: Mapping[str, bytes],
    ) -> None:
        self._timeline = timeline
        self._key_frames = key_frames
        self._evidence_pictures = evidence_pictures
        self.pictures, self._texts, self._training_videos = _numbering(), _numbering(), _numbering()
        self._structures = _numbering()
        self.classes = {role: _numbering() for role in ("phases", *ROLES)}
        # The vocabulary comes first, so that a class has one colour in all of a model's reports.
        for role in self.classes:
            for name in timeline.phrases.get(role, ()):
                self._number(role, name)
        segments = [self._segment(segment) for segment in timeline.segments]
        self._add_spans(segments)
        self.data: Json = {
            "duration": max([timeline.duration, *(s.end for s in timeline.segments)]),
            "parts": timeline.parts if len(timeline.parts) > 1 else (),
            "segments": segments,
            "spans": {
                "phases": [self._span("phases", span) for span in timeline.phases],
                "instruments": [self._span("instruments", span) for span in timeline.instruments],
            },
            "doubts": DOUBTS,
            "structures": list(map(label, self._structures)),
            "texts": list(self._texts),
            **{role: self._names(role) for role in self.classes},
        }

    def _names(self, role: str) -> list[Json]:
        phrases = self._timeline.phrases.get(role, {})
        return [
            {"label": shown(role, name), "words": [name, *phrases.get(name, ())]}
            for name in self.classes[role]
        ]

    def _number(self, role: str, name: str | None) -> int | None:
        return None if name is None or name == UNSPECIFIED else self.classes[role][name]

    def _span(self, role: str, span: Span) -> Json:
        times = {"start": span.start, "end": span.end, "confidence": round(span.confidence, 2)}
        return {"name": self.classes[role][span.name]} | times

    def _add_spans(self, rows: list[Json]) -> None:
        """Give each segment its phase's confidence, and the instruments that only lanes show."""
        segments = self._timeline.segments
        ends = [segment.end for segment in segments]

        def during(span: Span) -> Iterator[tuple[Segment, Json]]:
            for place in range(bisect_right(ends, span.start), len(segments)):
                if segments[place].start >= span.end:
                    break
                yield segments[place], rows[place]

        for span in self._timeline.phases:
            for segment, row in during(span):
                if segment.phase == span.name:
                    row["phaseConfidence"] = round(span.confidence, 2)
        for span in self._timeline.instruments:
            for segment, row in during(span):
                if all(claim.instrument != span.name for claim in segment.triplets):
                    times = {
                        "start": max(span.start, segment.start),
                        "end": min(span.end, segment.end),
                    }
                    glimpse = self._triplet(Triplet(span.name, UNSPECIFIED, UNSPECIFIED)) | times
                    row.setdefault("glimpses", []).append(glimpse)

    def _picture(self, picture: bytes | None) -> int | None:
        return self.pictures[picture] if picture else None

    def _segment(self, segment: Segment) -> Json:
        times = {"start": segment.start, "end": segment.end, "status": segment.status}
        if not segment.described:
            return times
        time = segment.key_frame
        return times | {
            "caption": self._texts[segment.caption],
            "cue": self._texts[cue_text(segment)],
            "doubt": self._texts[doubt_about(segment)],
            "namesPhase": names_phase(segment),
            "confidence": None if segment.confidence is None else round(segment.confidence, 2),
            "keyFrame": time,
            "picture": None if time is None else self._picture(self._key_frames.get(time)),
            "phase": None if segment.phase is None else self.classes["phases"][segment.phase],
            "facts": [self._fact(fact) for fact in segment.triplets],
            "alternatives": [self._fact(fact) for fact in _likely(segment)],
            "sightings": [self._sighting(seen) for seen in segment.instruments if seen.box],
            "regions": [self._region(own) for own in segment.anatomy if is_tissue(own.name)],
            "evidence": [self._precedent(precedent, segment) for precedent in segment.evidence],
        }

    def _triplet(self, stated: Claim | Instrument | Triplet) -> Json:
        return {
            "instrument": self.classes["instruments"][stated.instrument],
            "action": self._number("actions", stated.action),
            "target": self._number("targets", stated.target),
        }

    def _fact(self, fact: Claim | Instrument) -> Json:
        return self._triplet(fact) | {"confidence": round(fact.confidence, 2)}

    def _sighting(self, seen: Instrument) -> Json:
        assert seen.box
        box = [round(side, 3) for side in seen.box.clipped()]
        return self._fact(seen) | {"box": box}

    def _region(self, region: Region) -> Json:
        """Its path is for SVG, in thousandths of the picture."""
        corners = (" ".join(f"{x * 1000:.0f},{y * 1000:.0f}" for x, y in o) for o in region.border)
        return {
            "name": self._structures[region.name],
            "path": "".join(f"M{outline}Z" for outline in corners),
            "middle": [round(place, 3) for place in region.middle],
            "confidence": round(region.confidence, 2),
        }

    def _precedent(self, precedent: Evidence, segment: Segment) -> Json:
        """It supports only as much of its triplet as the segment states."""
        levels = precedent.supports.levels() if precedent.supports else []
        supported = [self._triplet(level) for level in levels if level in _stated(segment)]
        return {
            "source": self._texts[self._source(precedent.id)],
            "caption": self._texts[precedent.caption],
            "similarity": round(precedent.similarity, 2),
            "supports": supported[-1] if supported else None,
            "picture": self._picture(self._evidence_pictures.get(precedent.id)),
        }

    def _source(self, scene: str) -> str:
        """Older timelines name the training video, and the name may be another patient's."""
        sequence, _, frame = scene.rpartition("/")
        video = sequence
        if not re.fullmatch(r"training video [0-9]{1,5}", video):
            video = f"training video {self._training_videos[sequence] + 1}"
        return f"{video}, frame {int(frame)}" if re.fullmatch(r"[0-9]{1,7}", frame) else video


def _stated(segment: Segment) -> set[Triplet]:
    return {level for claim in segment.triplets for level in claim.triplet.levels()}


def _likely(segment: Segment) -> list[Claim]:
    """The few alternatives worth reading: not those that only repeat a part of another."""
    stated = _stated(segment)
    likely = [
        c for c in segment.alternatives if c.confidence >= _LIKELY and c.triplet not in stated
    ]

    def repeats(claim: Claim) -> bool:
        fuller = (c for c in likely if claim.triplet in c.triplet.levels()[:-1])
        return any(3 * other.confidence >= 2 * claim.confidence for other in fuller)

    kept = dict.fromkeys(claim for claim in likely if not repeats(claim))
    return sorted(kept, key=lambda claim: -claim.confidence)[:_MOST_ALTERNATIVES]


def shown(role: str, name: str) -> str:
    return capitalised(label(name)) if role == "phases" else label(name)
