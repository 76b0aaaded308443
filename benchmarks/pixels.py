"""Describe and search CholecT50 videos from their pixels, leaving out each video in turn.

    python -m benchmarks.pixels WORK [--no-boxes] [--videos VID68,VID70]

WORK keeps the models and the library, so a second run only scores. With --no-boxes, training sees
each frame's triplets but no box.
"""

import argparse
import json
import os
import random
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np

from surgscribe import Library, Timeline, describe, load_model, read_scenes, train
from surgscribe.captioning.predictor import LEAST_SCORE
from surgscribe.core.scene import Box, facts_of
from surgscribe.encoders import embed_windows, load_encoder, unit_length
from surgscribe.scoring.calibration import calibration_error
from surgscribe.video.images import open_image
from surgscribe.video.sources import ImageSequence

SIGLIP = "google/siglip-base-patch16-224"


def micro_f1(pairs):
    pairs = list(pairs)
    return 2 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)


def triplets_of(records):
    return {(fact["instrument"], fact["action"], fact["target"]) for fact in records}


def both_f1(said, scenes):
    """Over triplets, and over the instruments that they name."""
    pairs = [(said[scene.id], set(facts_of(scene.instruments))) for scene in scenes]
    return micro_f1(pairs), micro_f1(({f[0] for f in a}, {f[0] for f in b}) for a, b in pairs)


def without_boxes(data):
    def bare(scene):
        return replace(scene, instruments=tuple(replace(t, box=None) for t in scene.instruments))

    return replace(data, scenes=tuple(map(bare, data.scenes)))


def average_precision(found, name, column):
    """At an overlap of 0.5, over the whole curve. `found` pairs scenes with their candidates."""
    truth = {s.id: [t.box for t in s.instruments if t.name == name] for s, _ in found}
    total, hits = sum(map(len, truth.values())), []
    ranked = [
        (score * chances[column], scene.id, Box(*box))
        for scene, candidates in found
        for box, score, chances, _ in zip(*candidates, strict=True)
    ]
    for _, frame, box in sorted(ranked, reverse=True):
        best = max(truth[frame], key=box.iou, default=None)
        hits.append(bool(best and box.iou(best) >= 0.5))
        if hits[-1]:
            truth[frame].remove(best)
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return np.maximum.accumulate(precision[::-1])[::-1] @ hits / total


def empty_view(scene):
    """A part of the frame clear of every box, enlarged. A shaft may still cross it."""
    for left, top in product((0.2, 0.3, 0.4), (0.05, 0.3, 0.55)):
        part = Box(left, top, left + 0.4, top + 0.4)
        if not any(part.shared_area(tool.box.enlarged(1.5)) for tool in scene.instruments):
            image = open_image(scene.image)
            return image.crop(np.multiply(part, image.size * 2).round().tolist())
    return None


def false_detections(perception, scenes):
    views = (perception.backbone.shrink(v) for v in map(empty_view, scenes[::3]) if v)
    seen = (perception.backbone.see([view])[0] for view in views)
    return [bool((perception.detect(view).scores >= LEAST_SCORE).any()) for view in seen]


def precision_at_5(ranked, fact):
    kept = []
    for scene in ranked:
        if all(s.sequence != scene.sequence or abs(s.time - scene.time) > 10 for s in kept):
            kept.append(scene)
        if len(kept) == 5:
            break
    return sum(fact in facts_of(scene.instruments) for scene in kept) / 5


def searched(library, query, scenes):
    """Each hit stands for its labelled frame nearest the key frame."""
    for hit in library.search(query, limit=500):
        inside = [
            s for s in scenes if s.sequence == hit.recording and hit.start <= s.time < hit.end
        ]
        if inside:
            yield min(inside, key=lambda scene: abs(scene.time - hit.key_frame))


def search_rows(data, scenes, library):
    counts = Counter(fact for scene in scenes for fact in set(facts_of(scene.instruments)))
    queries = {f: data.vocabulary.word([f]).lower() for f, n in counts.items() if n >= 10}
    encoder = load_encoder(SIGLIP, precision="float32")
    frames = ImageSequence("all", tuple(s.image for s in scenes), tuple(range(len(scenes))))
    pictures = embed_windows(encoder, frames, frames.times, [1])[1]
    texts = unit_length(encoder.embed_texts(list(queries.values())))
    ours = [precision_at_5(searched(library, q, scenes), f) for f, q in queries.items()]
    theirs = [
        precision_at_5((scenes[at] for at in np.argsort(-pictures @ text)), fact)
        for fact, text in zip(queries, texts, strict=True)
    ]
    shuffled = [random.Random(seed).sample(scenes, len(scenes)) for seed in range(50)]
    chance = [precision_at_5(order, fact) for fact in queries for order in shuffled]
    best = [precision_at_5((s for s in scenes if f in facts_of(s.instruments)), f) for f in queries]
    yield f"search, precision at 5 over {len(queries)} queries", fmean(ours)
    yield "SigLIP text-to-image search", fmean(theirs)
    yield "a random ranking", fmean(chance)
    yield "a perfect ranking", fmean(best)


def rows(data, videos, work):
    scenes = [scene for scene in data.scenes if scene.sequence in videos]
    records, segments, annotated, floor, found, false = {}, {}, {}, {}, [], []
    for video in videos:
        model, own = load_model(work / video), data.select(video)
        lines = (work / "library" / video / "frames.jsonl").read_text().splitlines()
        records |= {record["id"]: record for record in map(json.loads, lines)}
        for segment, scene in product(Timeline.load(work / "library" / video).segments, own):
            if segment.start <= scene.time < segment.end:
                segments[scene.id] = {fact.triplet for fact in segment.triplets}
        annotated |= {c.id: {t[:3] for t in c.triplets} for c in model.caption(data, video)}
        others = [scene for scene in data.scenes if scene.sequence != video]
        usual = Counter(f for s in others for f in facts_of(s.instruments)).most_common(1)[0][0]
        phase = Counter(scene.phase for scene in others).most_common(1)[0][0]
        floor |= {scene.id: ({usual}, phase) for scene in own}
        views = model.perception.backbone.see_scenes(own)
        found += zip(own, map(model.perception.detect, views), strict=True)
        false += false_detections(model.perception, own)

    said = {name: triplets_of(record["triplets"]) for name, record in records.items()}
    yield "from pixels", *both_f1(said, scenes)
    for video in videos:
        yield f"{video} alone", *both_f1(said, data.select(video))
    yield "from pixels, smoothed into segments", *both_f1(segments, scenes)
    yield "with annotated boxes", *both_f1(annotated, scenes)
    yield "always the commonest triplet", *both_f1({n: f[0] for n, f in floor.items()}, scenes)
    in_view = (
        ({i["instrument"] for i in records[s.id]["instruments"]}, {t.name for t in s.instruments})
        for s in scenes
    )
    yield "instruments in view, active or not: F1", micro_f1(in_view)
    precisions = [average_precision(found, n, c) for c, n in enumerate(data.vocabulary.instruments)]
    yield "detection: mean AP50, then each class", fmean(precisions), *precisions
    yield f"share of {len(false)} empty views with a detection", fmean(false)
    yield "share of frames not described", fmean(not records[s.id]["caption"] for s in scenes)
    yield "phase accuracy", fmean(records[s.id]["phase"] == s.phase for s in scenes)
    yield "always the commonest phase", fmean(floor[s.id][1] == s.phase for s in scenes)
    claims = [
        (fact["confidence"], triplets_of([fact]) <= set(facts_of(scene.instruments)))
        for scene in scenes
        for fact in records[scene.id]["triplets"]
    ]
    yield "calibration error of the triplets", calibration_error(*zip(*claims, strict=True))
    yield from search_rows(data, scenes, Library(work / "library"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--no-boxes", action="store_true")
    parser.add_argument("--videos")
    options = parser.parse_args()
    data = read_scenes(Path(os.environ["SURGSCRIBE_TEST_DATA"], "cholect50"))
    videos = options.videos.split(",") if options.videos else data.sequences
    for video in videos:
        if not (model := options.work / video).exists():
            others = ",".join(name for name in data.sequences if name != video)
            train(without_boxes(data) if options.no_boxes else data, model, train_on=others)
        describe(model, data.path / "videos" / video, options.work / "library", force=True)
    print("| | triplet F1, or the figure | instrument F1 |\n|---|---|---|")
    for name, *values in rows(data, videos, options.work):
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in values)} |")


if __name__ == "__main__":
    main()
