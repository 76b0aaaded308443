"""What the page's scripts are told. Only what is named here leaves the timeline."""

import re
from collections.abc import Hashable, Mapping
from typing import Any, Generic, TypeVar

from surgscribe.core.scene import UNSPECIFIED, Claim, Evidence, Instrument, Triplet
from surgscribe.core.timeline import Segment, Span, Timeline
from surgscribe.core.vocabulary import capitalised
from surgscribe.review.subtitles import cue_text
from surgscribe.review.wording import label

_Item = TypeVar("_Item", bound=Hashable)
Json = dict[str, Any]


class Numbering(Generic[_Item]):
    """Numbers things in the order they come, so that the page holds each once."""

    def __init__(self) -> None:
        self.numbers: dict[_Item, int] = {}

    def __call__(self, item: _Item) -> int:
        return self.numbers.setdefault(item, len(self.numbers))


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
        self.pictures = Numbering[bytes]()
        self._texts = Numbering[str]()
        self._training_videos = Numbering[str]()
        self.classes = {
            role: Numbering[str]() for role in ("phases", "instruments", "actions", "targets")
        }
        # The vocabulary comes first, so that a class has one colour in all of a model's reports.
        for role, numbering in self.classes.items():
            for name in timeline.phrases.get(role, ()):
                numbering(name)
        segments = [self._segment(segment) for segment in timeline.segments]
        self.data: Json = {
            "duration": max([timeline.duration, *(s.end for s in timeline.segments)]),
            "parts": timeline.parts if len(timeline.parts) > 1 else (),
            "segments": segments,
            "spans": {
                "phases": [self._span("phases", span) for span in timeline.phases],
                "instruments": [self._span("instruments", span) for span in timeline.instruments],
            },
            "texts": list(self._texts.numbers),
            **{role: self._names(role) for role in self.classes},
        }

    def _names(self, role: str) -> list[Json]:
        phrases = self._timeline.phrases.get(role, {})
        return [
            {"label": shown(role, name), "words": [name, *phrases.get(name, ())]}
            for name in self.classes[role].numbers
        ]

    def _number(self, role: str, name: str | None) -> int | None:
        return None if name is None or name == UNSPECIFIED else self.classes[role](name)

    def _span(self, role: str, span: Span) -> Json:
        return {"name": self.classes[role](span.name), "start": span.start, "end": span.end}

    def _picture(self, picture: bytes | None) -> int | None:
        return self.pictures(picture) if picture else None

    def _segment(self, segment: Segment) -> Json:
        times = {"start": segment.start, "end": segment.end, "status": segment.status}
        if not segment.described:
            return times
        time = segment.key_frame
        return times | {
            "caption": self._texts(segment.caption),
            "cue": self._texts(cue_text(segment)),
            "confidence": None if segment.confidence is None else round(segment.confidence, 2),
            "keyFrame": time,
            "picture": None if time is None else self._picture(self._key_frames.get(time)),
            "phase": None if segment.phase is None else self.classes["phases"](segment.phase),
            "facts": [self._fact(fact) for fact in segment.triplets],
            "alternatives": [self._fact(fact) for fact in segment.alternatives],
            "sightings": [self._sighting(seen) for seen in segment.instruments],
            "evidence": [self._precedent(precedent) for precedent in segment.evidence],
        }

    def _triplet(self, stated: Claim | Instrument | Triplet) -> Json:
        return {
            "instrument": self.classes["instruments"](stated.instrument),
            "action": self._number("actions", stated.action),
            "target": self._number("targets", stated.target),
        }

    def _fact(self, fact: Claim | Instrument) -> Json:
        return self._triplet(fact) | {"confidence": round(fact.confidence, 2)}

    def _sighting(self, seen: Instrument) -> Json:
        assert seen.box
        box = [round(side, 3) for side in seen.box.clipped()]
        return self._fact(seen) | {"box": box, "active": seen.active}

    def _precedent(self, precedent: Evidence) -> Json:
        return {
            "source": self._texts(self._source(precedent.id)),
            "caption": self._texts(precedent.caption),
            "similarity": round(precedent.similarity, 2),
            "supports": precedent.supports and self._triplet(precedent.supports),
            "picture": self._picture(self._evidence_pictures.get(precedent.id)),
        }

    def _source(self, scene: str) -> str:
        """Older timelines name the training video, and the name may be another patient's."""
        sequence, _, frame = scene.rpartition("/")
        video = sequence
        if not re.fullmatch(r"training video [0-9]{1,5}", video):
            video = f"training video {self._training_videos(sequence) + 1}"
        return f"{video}, frame {int(frame)}" if re.fullmatch(r"[0-9]{1,7}", frame) else video


def shown(role: str, name: str) -> str:
    return capitalised(label(name)) if role == "phases" else label(name)
