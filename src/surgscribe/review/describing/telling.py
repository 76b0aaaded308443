"""From a full journal to each frame's record, and to the timeline."""

import json
import logging
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from surgscribe.captioning.caption import Caption
from surgscribe.captioning.predictor import Found
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Box, Evidence, Instrument, Triplet
from surgscribe.core.timeline import Segment, Timeline
from surgscribe.encoders import unit_length
from surgscribe.encoders.cache import Vectors
from surgscribe.review.describing import segmenting
from surgscribe.review.describing.describer import Describer, Observation
from surgscribe.review.describing.journal import Journal
from surgscribe.review.describing.sampling import Sampling, source_of
from surgscribe.review.describing.segmenting import Moment

logger = logging.getLogger(__name__)


class Telling:
    def __init__(
        self, name: str, describer: Describer, sampling: Sampling, journal: Journal, held_out: bool
    ) -> None:
        self._name, self._describer = name, describer
        self._sampling, self._journal = sampling, journal
        self._held_out = held_out
        self._facts: dict[Triplet, Triplet] = {}
        moments = {
            entry.number: Moment(entry.number, float(sampling.times[entry.number]), entry.status)
            for entry in journal.entries()
        }
        if not moments:
            source = source_of(sampling.recording)
            raise SurgscribeError(f"No frame of {source} can be read. Copy it again.")
        with describer.lanes():  # So that the last digits do not depend on the number of cores.
            for observation in describer.observe(sampling, journal.entries()):
                self._take(observation, moments[observation.number])
        self._moments = list(moments.values())
        segmenting.set_ends(self._moments, sampling.step, sampling.duration)
        segmenting.set_phases(
            self._moments, describer.phases, sampling.step, describer.phase_change
        )
        self._segments = list(segmenting.segments_of(self._moments, sampling.step))

    def timeline(self, source: str, key: str) -> Timeline:
        sampling, moments = self._sampling, self._moments
        read = {moment.number for moment in moments}
        warnings = sampling.warnings(read)
        if 2 * sum(moment.status == "unfamiliar" for moment in moments) > len(moments):
            warnings.append(
                "Most frames are unlike those that the model knows, so they are not described. "
                "If they show no faces, --describe-unfamiliar describes them anyway."
            )
        warnings += self._describer.warnings
        for warning in warnings:
            logger.warning("%s: %s", self._name, warning)
        if not self._held_out:
            logger.warning("The model trained on %s, so it is not held-out.", self._name)
        return Timeline(
            name=self._name,
            source=source,
            digest=sampling.digest(read),
            duration=round(sampling.duration, 3),
            fps=round(1 / sampling.step, 6),
            origin=self._describer.origin.model_copy(update={"held_out": self._held_out}),
            phrases=self._describer.phrases,
            segments=tuple(self._with_key_frame(*pair) for pair in self._segments),
            phases=segmenting.phase_spans(moments),
            instruments=segmenting.instrument_spans(moments, (s for s, _ in self._segments)),
            warnings=tuple(warnings),
            key=key,
        )

    def records(self) -> Iterator[dict[str, Any]]:
        """A line of frames.jsonl for each frame."""
        for moment in self._moments:
            record: dict[str, Any] = Caption("", "").to_dict() | {"instruments": []}
            if is_described := moment.status == "described":
                record |= json.loads(self._journal.record(moment.number))
            yield record | {
                "id": f"{self._name}/{self._sampling.labels[moment.number]}",
                "caption": record["caption"] or segmenting.phase_caption(moment.phase),
                "time": moment.time,
                "status": moment.status,
                "may_show": is_described and self._journal.has_picture(moment.number),
                "phase": moment.phase,
                "sequence": self._name,
                "held_out": self._held_out,
                "run": self._describer.run,
            }

    def key_frames(self) -> dict[float, bytes]:
        keys = ((segment.key_frame, key) for segment, key in self._segments)
        pictures = {time or 0.0: self._journal.picture(key.number) for time, key in keys if key}
        return {time: picture for time, picture in pictures.items() if picture}

    def vectors(self) -> Vectors:
        """A row for each segment."""
        rows = [key and self._journal.vector(key.number) for _, key in self._segments]
        size = max(len(row or b"\0" * 4) for row in rows)
        return np.array([np.frombuffer(row or bytes(size), np.float32) for row in rows])

    def _take(self, observation: Observation, moment: Moment) -> None:
        moment.status, moment.phases = observation.status, observation.phases
        record: dict[str, Any] = {}
        if observation.watched:
            _, caption, found = observation.watched
            sightings = _sightings(caption, found)
            record = caption.to_dict() | {"instruments": [s.to_dict() for s in sightings]}
            # Frames repeat themselves, so sharing their words keeps a long recording small.
            moment.caption = sys.intern(caption.text)
            moment.stated = tuple((self._shared(Triplet(*c[:3])), c[3]) for c in caption.triplets)
            moment.possible = tuple(
                (self._shared(fact), chance)
                for fact, chance in caption.chances.items()
                if chance >= segmenting.LEAST_CHANCE
            )
            rising = sorted(found, key=lambda entry: entry.confidence)
            moment.in_view = tuple({f.instrument.name: f.confidence for f in rising}.items())
        vector = unit_length(observation.vector.astype(np.float32))
        self._journal.note(moment.number, json.dumps(record), vector.tobytes())

    def _shared(self, fact: Triplet) -> Triplet:
        return self._facts.setdefault(fact, fact)

    def _with_key_frame(self, segment: Segment, key: Moment | None) -> Segment:
        record = json.loads(self._journal.record(key.number)) if key else {}
        details = {
            "instruments": record.get("instruments", ()),
            "evidence": tuple(map(Evidence.from_dict, record.get("evidence", ()))),
        }
        return Segment(**dict(segment) | details)


def _sightings(caption: Caption, found: list[Found]) -> list[Instrument]:
    """Each claim goes to one active instrument of its class."""
    unclaimed, sightings = list(caption.triplets), []
    for tool, confidence, track in found:
        assert tool.box
        own = [claim for claim in unclaimed if tool.active and claim.instrument == tool.name]
        if own:
            unclaimed.remove(own[0])
        sightings.append(
            Instrument(
                name=tool.name,
                box=Box._make(round(side, 4) for side in tool.box),
                active=tool.active,
                confidence=round(confidence, 3),
                track=track,
                action=own[0].action if own else None,
                target=own[0].target if own else None,
            )
        )
    return sightings
