"""The synthetic procedure as videos."""

import json
import random
import shutil

from surgscribe import read_scenes, train
from surgscribe.core.scene import facts_of
from surgscribe.datasets.synthetic import scripted_case, write_procedure
from surgscribe.datasets.synthetic_film import write_film

BARS, BLACK = range(3), range(20, 24)


class Film:
    def __init__(self, folder):
        self.footage, self.model = folder / "data", folder / "model"
        write_procedure(self.footage, cases=4, seconds=30, filmed=True)
        self.data = read_scenes(self.footage)
        train(self.data, self.model, encoder="colours")
        self.video = folder / "operation.mp4"
        self.script = write_operation(self.video)


def write_operation(path, seconds=40, seed=7, rate=2):
    """Returns the phase and instruments of each second that shows surgery."""
    script = dict(enumerate(scripted_case(seconds, random.Random(seed))))
    shots = ["bars" if t in BARS else "black" if t in BLACK else script[t][1] for t in script]
    path.parent.mkdir(parents=True, exist_ok=True)
    write_film(path, shots, seed, rate)
    return {time: shot for time, shot in script.items() if time not in (*BARS, *BLACK)}


def write_phases(folder, scenes):
    """Their videos, and a table of intervals as a user would type it."""
    folder.mkdir()
    rows = "".join(f"{s.sequence},{s.time},{s.time + 1},{s.phase}\n" for s in scenes)
    (folder / "phases.csv").write_text(f"video,start,end,phase\n{rows}")
    for video in {scene.video for scene in scenes}:
        shutil.copy(video, folder)
    return folder


def frames_of(folder):
    return [json.loads(line) for line in (folder / "frames.jsonl").read_text().splitlines()]


def triplet_f1(frames, script):
    def acts(statement):
        return statement["action"] != "unspecified"

    pairs = [
        (
            {(t["instrument"], t["action"], t["target"]) for t in frame["triplets"] if acts(t)},
            set(facts_of(script[frame["time"]][1])),
        )
        for frame in frames
        if frame["time"] in script
    ]
    return 2 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)


def contents(folder):
    """Every file of a library but its index."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".sqlite")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
