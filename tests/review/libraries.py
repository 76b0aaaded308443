"""Recordings' folders with exactly the segments that a test needs."""

import json
import shutil

import numpy as np
from safetensors.numpy import save_file

from surgscribe.core.cache import fingerprint
from surgscribe.core.scene import WHOLE_FRAME, Claim, Instrument
from surgscribe.core.store import digest_files
from surgscribe.core.timeline import Origin, Segment, Timeline
from surgscribe.core.vocabulary import ROLES, load_vocabulary


def phrases_of(vocabulary):
    return {role: getattr(load_vocabulary(vocabulary), role) for role in ROLES}


def fact(text):
    instrument, action, target, confidence = text.split()
    return Claim(instrument=instrument, action=action, target=target, confidence=confidence)


def segment(*stated, maybe=(), idle=(), **fields):
    """Facts are written as "hook dissect gallbladder 0.9"."""
    sightings = [
        Instrument(name=name, box=WHOLE_FRAME, active=False, confidence=0.99, track=0)
        for name in idle
    ]
    triplets = [fact(text) for text in stated]
    return {
        "triplets": triplets,
        "alternatives": [fact(text) for text in maybe],
        "instruments": sightings,
        "caption": " and ".join(" ".join(stated.triplet) for stated in triplets),
        "confidence": 0.5,
    } | fields


BLANK = {"status": "blank"}


def write_recording(
    library, name, segments, *, vectors=None, kind="captioner", space="one", seconds=10, **fields
):
    """Each segment lasts `seconds`, unless it has its own times."""
    timed = [
        Segment(**{"start": at * seconds, "end": (at + 1) * seconds} | own)
        for at, own in enumerate(segments)
    ]
    timeline = Timeline(
        **{
            "name": name,
            "source": f"../../{name}.mp4",
            "duration": timed[-1].end,
            "fps": 1,
            "origin": Origin(kind=kind, model="model", encoder="encoder", space=space),
            "phrases": phrases_of("cholect50") if kind == "captioner" else {},
            "segments": timed,
        }
        | fields
    )
    if vectors is None:
        vectors = np.random.default_rng(len(timed)).normal(size=(len(timed), 16))
    rows = np.array(vectors, np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    rows[[not own.described for own in timed]] = 0
    folder = library / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "timeline.json").write_text(timeline.to_json(), encoding="utf-8")
    save_file({"vectors": rows}, folder / "segments.safetensors")
    count = min(round(timeline.duration * timeline.fps), 200)
    write_samples(folder, {f"{at:03}": at / timeline.fps for at in range(count)})
    return folder


def digest_of(files):
    return fingerprint(digest_files(files))


def write_samples(folder, times, withheld=()):
    """`times` gives the time of each frame that was looked at, by its label."""
    rows = [
        {"id": f"a/{label}", "time": time, "may_show": time not in withheld}
        for label, time in times.items()
    ]
    (folder / "frames.jsonl").write_text("\n".join(map(json.dumps, rows)))


def places(hits):
    """Such as "a0 b2", for segments of 10 s."""
    return " ".join(f"{hit.recording}{hit.start / 10:g}" for hit in hits)
