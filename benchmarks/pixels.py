"""Describe and search CholecT50 videos from their pixels, leaving out each video in turn. Then try
a model of all four on other operations.

    python -m benchmarks.pixels WORK [--no-boxes] [--videos VID68,VID70]

WORK keeps the models and the libraries, so a second run only scores. With --no-boxes, training sees
each frame's triplets but no box. With --videos, only those are scored, and no other operation.
"""

import argparse
import os
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from surgscribe import Library, describe, evaluate, load_model, read_scenes, train
from surgscribe.core.scene import facts_of
from surgscribe.encoders import embed_windows, load_encoder, unit_length
from surgscribe.review.frames import read_frames, recording_folders
from surgscribe.video.sources import ImageSequence

SIGLIP = "google/siglip-base-patch16-224"
DATA = Path(os.environ["SURGSCRIBE_TEST_DATA"])


def without_boxes(data):
    def bare(scene):
        return replace(scene, instruments=tuple(replace(t, box=None) for t in scene.instruments))

    return replace(data, scenes=tuple(map(bare, data.scenes)))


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
    videos = [{s.sequence for s in data if f in facts_of(s.instruments)} for f in queries]
    learnable = [score for score, own in zip(ours, videos, strict=True) if len(own) > 1]
    yield f"of those, the {len(learnable)} that two videos or more have", fmean(learnable)
    yield "SigLIP text-to-image search", fmean(theirs)
    yield "a random ranking", fmean(chance)
    yield "a perfect ranking", fmean(best)


def described_shares(model, work):
    """Of other operations' frames, as recordings and as unrelated stills."""
    for name in ("clips", "endovis18_frames"):
        describe(model, DATA / name, work / name)
        rows = [s for folder in recording_folders(work / name) for s in read_frames(folder, True)]
        yield f"{name}, described", fmean(scene.status == "described" for scene in rows)
    for name, step in (("m2cai16/JPEGImages", 5), ("endoscapes/val", 1), ("endovis18_frames", 1)):
        scenes = model.predict(sorted((DATA / name).rglob("*.jpg"))[::step])
        yield f"{name}, as {len(scenes)} stills", fmean(s.status == "described" for s in scenes)


def print_scores(evaluations):
    print(f"| | {' | '.join(evaluations)} |\n|---|{'---:|' * len(evaluations)}")
    for metric in next(iter(evaluations.values())):
        cells = (
            f"{scores[metric]:.3f}"
            + (f" ({scores.floor[metric]:.3f})" if metric in scores.floor else "")
            if metric in scores
            else ""
            for scores in evaluations.values()
        )
        print(f"| `{metric}` | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--no-boxes", action="store_true")
    parser.add_argument("--videos")
    options = parser.parse_args()
    data, library = read_scenes(DATA / "cholect50"), options.work / "library"
    videos = options.videos.split(",") if options.videos else data.sequences

    def model_without(video):
        if not (folder := options.work / f"without-{video}").exists():
            others = [name for name in data.sequences if name != video]
            train(without_boxes(data) if options.no_boxes else data, folder, train_on=others)
        return load_model(folder)

    for video in videos:
        describe(model_without(video), data.path / "videos" / video, library)
    evaluations = {"each left out": evaluate(library, data, videos)}
    evaluations |= {video: evaluate(library, data, video) for video in videos}
    figures = list(search_rows(data, data.select(",".join(videos)), Library(library)))
    if not options.videos:
        model = model_without("none")
        evaluations |= {name: evaluate(model, DATA / name, "all") for name in ("clips", "m2cai16")}
        figures += described_shares(model, options.work)
    print_scores(evaluations)
    for name, scores in evaluations.items():
        print(f"{name}: {' '.join(scores.notes)}")
    for name, value in figures:
        print(f"{name}: {value:.3f}")


if __name__ == "__main__":
    main()
