"""Store what the released commits write, by running their own sources on synthetic data.

    python tests/released/make.py [COMMIT...]

Each archive holds the inputs, the outputs, and under `answers/` what that commit said when it read
its own outputs. An archive is never made again to get a test to pass: users have the old files.
"""

import io
import json
import os
import random
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
FIRST, SECOND = "9e45765", "b1f763d"

_WIDTHS = ("", "graph_", "embedding_", "projection_", "comparison_", "state_")
_GRAC = {f"{part}width": 8 for part in _WIDTHS} | {
    "feed_forward": 8,
    "heads": 1,
    "layers": 1,
    "graph_layers": 1,
    "batch_size": 8,
    "learning_rate": 0.02,
    "decoder_learning_rate": 0.02,
    "max_epochs": 12,
    "precision": "float32",
}
_PLAN = f"""title = "Released"
inputs = "layout"
seeds = [1]

[methods]
Lookup = {{ model = "lookup" }}
Grounded = {{ model = "grounded" }}
GRAC = {{ model = "grac", settings = {{ {", ".join(f"{k} = {v!r}" for k, v in _GRAC.items())} }} }}
"""
# The first release has no encoder that works without a download.
_PLUGIN = """import numpy as np

from surgscribe.encoders import ImageEncoder, register_encoder


class Thumbnail(ImageEncoder):
    key = "thumbnail-1"

    def prepare(self, image):
        return np.asarray(image.resize((8, 6)), np.float32).ravel() / 255

    def encode(self, pixels):
        return np.stack(pixels)


register_encoder("thumbnail", lambda request: Thumbnail())
"""
_SET = " ".join(f"--set {key}={value}" for key, value in _GRAC.items())
_PROBE = "probe filmed/phases.csv --window 2 --save probe --out results/probe --encoder"
_BOTH = [
    "train scenes --out grounded --model grounded --inputs layout",
    "train scenes --out lookup --model lookup --inputs layout",
    f"train scenes --out grac --model grac --inputs layout {_SET}",
    *(f"caption {name} scenes --out {name}.jsonl" for name in ("grounded", "lookup", "grac")),
    "study plan.toml scenes --out study",
    "frames operation.mp4 --out frames --fps 0.2",
]
WRITES = {
    FIRST: [*_BOTH, f"{_PROBE} thumbnail"],
    SECOND: [
        *_BOTH,
        f"{_PROBE} colours",
        "train filmed --out detector --encoder colours",
        "caption detector filmed --out detector.jsonl",
        "caption detector filmed --detect --out detected.jsonl",
        "describe detector operation.mp4 filmed/synthetic_4.mp4 --out library",
        "describe probe operation.mp4 --out phases",
        "search library clipping --limit 1 --clips clips",
    ],
}
READS = {
    "score": "score grounded.jsonl scenes --metrics bleu,rouge_l,cider_d,factual",
    "results": "results results --no-published",
    "score-labels": "score-labels results/probe/window-2-percent-100.csv results/probe/truth.csv",
}
SEARCHES = {
    "triplet": "search library hook dissecting the duct",
    "options": "search library --instrument clipper --action clip",
    "instrument": "search library scissors",
    "phase": "search library --phase haemostasis",
    "like": "search library --like operation@0:10 --limit 5",
    "probe": "search phases --phase dissection",
}


def write_inputs():
    """Run by the second release, as the first cannot draw."""
    import av

    from surgscribe.datasets import synthetic, synthetic_film

    def write_small_film(path, script, seed, rate=1):
        path.parent.mkdir(exist_ok=True)
        with av.open(str(path), "w") as container:
            stream = container.add_stream("libx264", rate, {"crf": "30"})
            stream.width, stream.height = 224, 126
            for picture in synthetic_film.draw(script, seed, rate):
                container.mux(stream.encode(av.VideoFrame.from_image(picture.resize((224, 126)))))
            container.mux(stream.encode())

    synthetic_film.write_film = write_small_film
    synthetic.write_procedure(Path("scenes"), cases=4, seconds=20)
    synthetic.write_procedure(Path("filmed"), cases=4, seconds=24, filmed=True)
    script = [tools for _, tools in synthetic.scripted_case(36, random.Random(7))]
    script[:2], script[18:21] = ["bars"] * 2, ["black"] * 3
    write_small_film(Path("operation.mp4"), script, seed=7, rate=2)
    scenes = map(json.loads, Path("filmed/scenes.jsonl").read_text().splitlines())
    rows = [f"{s['video']},{s['time']},{s['time'] + 1},{s['phase']},{s['split']}\n" for s in scenes]
    Path("filmed/phases.csv").write_text("video,start,end,phase,split\n" + "".join(rows))
    Path("plan.toml").write_text(_PLAN)
    Path("plugin.py").write_text(_PLUGIN)


def print_recognised():
    from surgscribe.recognition import Probe
    from surgscribe.video.sources import VideoFile

    _, chances, labels = Probe.load("probe").recognise(VideoFile(Path("filmed/synthetic_4.mp4")))
    print(json.dumps({"probabilities": chances.tolist(), "labels": labels}))


def make(commit, scratch):
    (folder := scratch / commit).mkdir()
    (folder / "answers").mkdir()

    def python(commit, *arguments):
        if not (source := scratch / f"source-{commit}").exists():
            packed = subprocess.check_output(["git", "archive", commit, "src"], cwd=HERE.parents[1])
            with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
                archive.extractall(source, filter="data")
        paths = {
            "PYTHONPATH": f"{source}/src:{HERE}",
            "SURGSCRIBE_CACHE": f"{source}/cache",
            "SURGSCRIBE_PLUGINS": "plugin.py",
        }
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=folder, env=os.environ | paths, text=True)

    def surgscribe(commit, command):
        return python(commit, "-m", "surgscribe", *command.split())

    python(SECOND, "-c", "import make; make.write_inputs()")
    for command in WRITES[commit]:
        surgscribe(commit, command)
    reads = READS | (SEARCHES if commit == SECOND else {})
    answers = {name: surgscribe(commit, f"{command} --json") for name, command in reads.items()}
    answers["recognised"] = python(commit, "-c", "import make; make.print_recognised()")
    for name, answer in answers.items():
        (folder / "answers" / f"{name}.json").write_text(answer.replace(str(folder), "/ROOT"))
    pack(folder, HERE / f"{commit}.tar.xz")


def pack(folder, target):
    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    for figure in [*folder.glob("study/report/*.png"), *folder.glob("study/report/report.html")]:
        figure.unlink()  # They are large, and every run of the study draws them anew.
    for file in folder.rglob("*"):
        if file.is_symlink():
            assert not file.readlink().is_absolute(), file
        elif file.is_file():
            assert bytes(folder.parent) not in file.read_bytes(), file
    with tarfile.open(target, "w:xz", preset=9) as archive:
        archive.add(folder, ".", filter=anonymous)


if __name__ == "__main__":
    for name in sys.argv[1:] or WRITES:
        with tempfile.TemporaryDirectory() as temporary:
            make(name, Path(temporary).resolve())
