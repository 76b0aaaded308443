"""Synthetic timelines and key frames."""

import io
import random
from itertools import groupby

from PIL import Image

from surgscribe.core.scene import UNSPECIFIED, Box, Claim, Evidence, Instrument, Triplet
from surgscribe.core.timeline import Origin, Segment, Span, Timeline
from surgscribe.core.vocabulary import ROLES, load_vocabulary

VOCABULARY = load_vocabulary("cholect50")
RETRACT = Triplet("grasper", "retract", "gallbladder")
DISSECT = Triplet("hook", "dissect", "cystic_duct")
CLIP = Triplet("clipper", "clip", "cystic_duct")
CUT = Triplet("scissors", "cut", "cystic_artery")
FREE = Triplet("hook", "dissect", "gallbladder")
RINSE = Triplet("irrigator", "irrigate", "liver")
SEAL = Triplet("bipolar", "coagulate", "liver")
WORK = {
    "calot_triangle_dissection": (RETRACT, DISSECT),
    "clipping_and_cutting": (RETRACT, CLIP, CUT),
    "gallbladder_dissection": (RETRACT, FREE),
    "cleaning_and_coagulation": (RINSE, SEAL),
}
HOSTILE = (
    "</script><script>window.attacked = 1</script>",
    '"><img src=x onerror="window.attacked = 1"><!--<script>',
    "{{ 7 * 7 }} {% raw %} ${7 * 7}",
    "a --> b\n\n00:00.000 --> 00:09.000\n<b>bold</b> &amp;",
    '=HYPERLINK("x")',
    "__proto__",
)


def segment(start, end, *triplets, phase=None, caption=None):
    """A described segment, with a box and a precedent for each triplet."""
    caption = VOCABULARY.word(triplets) if caption is None else caption
    return Segment(
        start=start,
        end=end,
        caption=caption,
        confidence=0.8,
        key_frame=(start + end) / 2,
        phase=phase,
        triplets=[Claim(**triplet._asdict(), confidence=0.8) for triplet in triplets],
        instruments=[
            Instrument(
                name=triplet.instrument,
                action=triplet.action,
                target=triplet.target,
                box=Box(0.1 + 0.3 * place, 0.2, 0.3 + 0.3 * place, 0.7),
                active=True,
                confidence=0.9,
                track=place,
            )
            for place, triplet in enumerate(triplets)
        ],
        evidence=[
            Evidence(id=f"case_1/{place}", caption=caption, similarity=0.7, supports=triplet)
            for place, triplet in enumerate(triplets)
        ],
    )


def timeline(segments, kind="captioner", **changes):
    """A timeline whose spans agree with its segments."""
    tools = sorted({seen.instrument for s in segments for seen in s.instruments})
    fields = {
        "name": "case_7",
        "source": "../recordings/case_7.mp4",
        "duration": segments[-1].end if segments else 0,
        "fps": 1,
        "origin": Origin(kind=kind, model="model", encoder="encoder", space="space"),
        "phrases": {role: getattr(VOCABULARY, role) for role in ROLES},
        "segments": segments,
        "phases": _spans([s for s in segments if s.phase], lambda s: s.phase),
        "instruments": [
            span
            for tool in tools
            for span in _spans(
                [s for s in segments if tool in (seen.instrument for seen in s.instruments)],
                lambda _, tool=tool: tool,
            )
        ],
    }
    return Timeline(**fields | changes)


def short(**changes):
    """Twelve seconds, with a blank stretch, an idle one and a gap from 9 to 10."""
    doubt = Claim(**CUT._asdict(), confidence=0.25)
    clipping = segment(4, 6, RETRACT, CLIP, phase="clipping_and_cutting")
    return timeline(
        [
            segment(0, 2, RETRACT, DISSECT, phase="calot_triangle_dissection"),
            Segment(start=2, end=4, status="blank"),
            clipping.model_copy(update={"alternatives": (doubt,)}),
            segment(6, 8, CUT, phase="clipping_and_cutting"),
            segment(8, 9, phase="clipping_and_cutting"),
            segment(10, 12, RETRACT, FREE, phase="gallbladder_dissection"),
        ],
        **changes,
    )


def stating(start, end, caption, *claims, phase=None, **changes):
    """A segment of statements, each as `("hook dissect", 0.6)`, with a box for each."""
    stated = [claim(*one) for one in claims]
    instruments = [
        Instrument(
            name=said.instrument,
            action=None if said.action == UNSPECIFIED else said.action,
            target=None if said.target == UNSPECIFIED else said.target,
            box=Box(0.1 + 0.3 * place, 0.2, 0.3 + 0.3 * place, 0.7),
            active=True,
            confidence=said.confidence if said.action == UNSPECIFIED else 0.95,
        )
        for place, said in enumerate(stated)
    ]
    fields = {"triplets": stated, "instruments": instruments, "key_frame": start} | changes
    return Segment(start=start, end=end, caption=caption, phase=phase, **fields)


def claim(words, confidence):
    return Claim(*[*words.split(), UNSPECIFIED, UNSPECIFIED][:3], confidence)


def cautious(**changes):
    """Twelve seconds of statements at each level, of which some are unsure, as is a phase."""
    first, second, third = (f"gallbladder_{x}" for x in ("dissection", "packaging", "extraction"))
    others = [
        *(claim("hook", 0.99), claim("hook dissect gallbladder", 0.4), claim("bipolar", 0.3)),
        *(claim("bipolar coagulate", 0.28), claim("irrigator", 0.2), claim("clipper", 0.16)),
        claim("stapler fire", 0.005),
    ]
    segments = [
        stating(
            *(0, 4, "A grasper is retracting the gallbladder and a hook is dissecting"),
            *(("grasper retract gallbladder", 0.9), ("hook dissect", 0.6)),
            phase=first,
            alternatives=others,
        ),
        stating(4, 6, "Two graspers are in view", *[("grasper", 0.9)] * 2, phase=second),
        stating(6, 8, "A hook is in view", ("hook", 0.4), phase=second),
        stating(8, 11, "Nothing can be said for sure", phase=third),
        stating(11, 12, "No instrument is in view", phase=third),
    ]
    made = timeline(segments)
    doubts = {(second, 4): 0.55, ("hook", 6): 0.4}
    spans = {
        role: [
            span.model_copy(update={"confidence": doubts.get((span.name, span.start), 0.9)})
            for span in getattr(made, role)
        ]
        for role in ("phases", "instruments")
    }
    return timeline(segments, **spans | changes)


def operation(count=3000, duration=4 * 3600, seed=0, with_phases=True, **changes):
    """Random work in four phases, of which about one segment in thirty has the wrong one."""
    chance = random.Random(seed)
    phases = list(WORK)
    times = [0, *sorted(chance.sample(range(1, duration), count - 1)), duration]
    segments = []
    for index in range(count):
        start, end = times[index : index + 2]
        phase = phases[start * len(phases) // duration]
        triplets = chance.sample(WORK[phase], chance.choice((0, 1, 1, 2, 2, 2)))
        if chance.random() < 1 / 30:
            phase = chance.choice(phases)
        if chance.random() < 1 / 50:
            segments.append(Segment(start=start, end=end, status="unfamiliar"))
        else:
            segments.append(segment(start, end, *triplets, phase=phase if with_phases else None))
    return timeline(segments, **changes)


def phases_only(kind="probe", **changes):
    segments = [
        segment(3 * place, 3 * place + 3, phase=phase, caption=phase.replace("_", " "))
        for place, phase in enumerate(WORK)
    ]
    return timeline(segments, kind, **{"phrases": {}} | changes)


def hostile():
    """A segment for each of `HOSTILE`, which is its caption and every class name in it."""
    segments = [
        segment(place, place + 1, Triplet(text, text, text), phase=text, caption=text)
        for place, text in enumerate(HOSTILE)
    ]
    text = " ".join(HOSTILE)
    origin = Origin(kind="captioner", model=text, encoder=text, space="space", accuracy=text)
    phrases = {role: {name: [name] for name in HOSTILE} for role in (*ROLES, "phases")}
    return timeline(segments, name=text, origin=origin, warnings=HOSTILE, phrases=phrases)


def jpeg(colour=(150, 60, 50), size=(64, 36), **options):
    stream = io.BytesIO()
    Image.new("RGB", size, colour).save(stream, "JPEG", **options)
    return stream.getvalue()


def key_frames(timeline, size=(64, 36)):
    """A picture of its own colour for each segment that has a key frame."""
    times = [s.key_frame for s in timeline.segments if s.key_frame is not None]
    return {time: jpeg((40 * place % 256, 60, 50), size) for place, time in enumerate(times)}


def _spans(segments, name_of):
    spans = []
    for name, run in groupby(segments, name_of):
        for s in run:
            joins = spans and (spans[-1].name, spans[-1].end) == (name, s.start)
            start = spans.pop().start if joins else s.start
            spans.append(Span(name=name, start=start, end=s.end, confidence=0.8))
    return spans
