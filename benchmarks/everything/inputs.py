"""Synthetic inputs of any size. Each is made once, in a folder of its own."""

import json
import os
import random
import shutil
from functools import wraps

import numpy as np

import surgscribe
from surgscribe.datasets.labels import read_labels
from surgscribe.datasets.labels.catalogue import CHOLEC80_PHASE
from surgscribe.datasets.synthetic import scripted_case, write_procedure

PHASES = list(CHOLEC80_PHASE.classes)
FEATURES = 256


def _made_once(write):
    """Turn a method that fills a folder into one that returns the folder."""

    @wraps(write)
    def get(self, *sizes):
        folder = self.folder / "-".join(map(str, [write.__name__, *sizes]))
        done = folder.with_suffix(".done")
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            os.environ["SURGSCRIBE_CACHE"] = str(self.folder / "cache")
            write(self, folder, *sizes)
            done.touch()
        return folder

    return get


class Inputs:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder = folder.resolve()

    @_made_once
    def scenes(self, folder, videos, seconds):
        write_procedure(folder, videos, seconds, seed=videos * seconds)

    @_made_once
    def filmed_scenes(self, folder, videos, seconds):
        write_procedure(folder, videos, seconds, filmed=True)

    @_made_once
    def more_scenes(self, folder, count):
        """Of videos that no model here trained on."""
        write_procedure(folder, count // 200, 200, seed=1)
        path = folder / "scenes.jsonl"
        path.write_text(path.read_text().replace("synthetic_", "later_"))

    @_made_once
    def captioner(self, folder):
        surgscribe.train(self.scenes(10, 100), folder)

    @_made_once
    def detector(self, folder):
        surgscribe.train(self.filmed_scenes(4, 20), folder, encoder="colours")

    @_made_once
    def films(self, folder, count, seconds):
        from surgscribe.datasets.synthetic_film import write_film

        for seed in range(count):
            script = [tools for _, tools in scripted_case(seconds, random.Random(seed))]
            write_film(folder / f"case{seed:03}.mp4", script, seed)

    @_made_once
    def full_hd_seed(self, folder):
        from benchmarks.video import encode_seed

        encode_seed(folder / "video.mp4", b_frames=3)

    @_made_once
    def full_hd(self, folder, seconds):
        from benchmarks.video import repeat

        repeat(self.full_hd_seed() / "video.mp4", seconds).rename(folder / "video.mp4")

    @_made_once
    def library(self, folder, hours):
        from benchmarks.search import generate

        generate(folder, hours)
        surgscribe.Library(folder).search("grasper")

    @_made_once
    def captions(self, folder, count):
        from benchmarks.synthetic_captions import synthetic_captions

        paths = folder / "predictions.json", folder / "references.json"
        for path, captions in zip(paths, synthetic_captions(count, references=1), strict=True):
            path.write_text(json.dumps(captions))

    @_made_once
    def meteor_cache(self, folder):
        """A cache with METEOR's tables, which only the first `score` on a machine builds."""
        os.environ["SURGSCRIBE_CACHE"] = str(folder)
        surgscribe.score_captions(["a hook"], ["the hook"], ["meteor"])

    @_made_once
    def runs(self, folder, frames):
        """Six methods with three seeds, which misplace more and more of the true captions."""
        scenes = surgscribe.read_scenes(self.scenes(frames // 100, 100)).scenes
        chance = random.Random(0)
        for method, seed in np.ndindex(6, 3):
            said = {
                scene.id: (chance.choice(scenes) if chance.random() < method / 9 else scene).caption
                for scene in scenes
            }
            (folder / f"method{method}_seed{seed}.json").write_text(json.dumps(said))

    @_made_once
    def phases(self, folder, videos, seconds):
        """Labels in Cholec80's layout, with noisy predictions and embeddings, and prompts.

        Half of the videos have numbers of the training split, and half of the test split.
        """
        rng = np.random.default_rng(0)
        centres = rng.standard_normal((len(PHASES), FEATURES), np.float32)
        for name in ("phase_annotations", "truth", "predictions", "embeddings"):
            (folder / name).mkdir()
        times = np.arange(seconds)
        for number in range(41 - videos // 2, 41 + videos // 2):
            name, true = f"video{number:02}", np.sort(rng.integers(len(PHASES), size=seconds))
            said = np.where(rng.random(seconds) < 0.8, true, rng.permutation(true))
            for side, classes in (("truth", true), ("predictions", said)):
                np.savetxt(folder / side / f"{name}.txt", np.c_[times, classes], "%d")
            lines = (f"{at}\t{PHASES[c]}\n" for at, c in enumerate(np.repeat(true, 25).tolist()))
            path = folder / "phase_annotations" / f"{name}-phase.txt"
            path.write_text("Frame\tPhase\n" + "".join(lines))
            noise = rng.standard_normal((seconds + 1, FEATURES), np.float32)
            rows = 0.1 * centres[true] + noise[1:] + 0.3 * noise[0]
            np.savez(folder / "embeddings" / name, times=times, embeddings=rows)
        np.savez(folder / "embeddings" / "texts", texts=PHASES, embeddings=centres)
        (folder / "prompts.txt").write_text("\n".join(PHASES))

    @_made_once
    def tools(self, folder, classes):
        """Which of many classes are in each frame of four videos, and noisy scores for them."""
        rng = np.random.default_rng(0)
        for side in ("truth", "predictions"):
            (folder / side).mkdir()
        for video in range(4):
            true = rng.random((1000, classes)) < 0.1
            said = 0.2 * true + 0.8 * rng.random(true.shape)
            for side, rows, form in (("truth", true, "%d"), ("predictions", said, "%.4f")):
                path, formats = folder / side / f"case{video}.txt", ["%d", *[form] * classes]
                np.savetxt(path, np.c_[np.arange(len(rows)), rows], formats, delimiter=",")

    @_made_once
    def results(self, folder, count):
        """One saved result, under the names of `count` models."""
        from surgscribe.recognition import evaluate_zero_shot

        data = self.phases(8, 200)
        encoder, prompts = f"precomputed:{data / 'embeddings'}", data / "prompts.txt"
        result = evaluate_zero_shot(
            read_labels(data, "phase"), encoder, windows=[1, 16], prompts=prompts
        )
        text = json.dumps(result.to_dict())
        for number in range(count):
            (own := folder / f"model{number}").mkdir()
            (own / "result.json").write_text(text.replace(encoder, own.name))

    @_made_once
    def plan(self, folder):
        (folder / "plan.toml").write_text(
            'inputs = "layout"\nseeds = [1]\n[methods]\nconstant = {}\nlookup = {}\ngrounded = {}\n'
        )
