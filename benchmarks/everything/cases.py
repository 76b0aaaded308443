"""What is timed: for each command, its arguments, the same job as a Python call, and a peer.

A case is given the inputs and a size. It runs in an empty folder, where it may write `out`.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import surgscribe
from surgscribe import recognition
from surgscribe.datasets.labels import read_labels
from surgscribe.encoders.embedding import embed_recordings
from surgscribe.studies.results import collect_results
from surgscribe.studies.score_labels import score_labels
from surgscribe.video.extraction import extract_frames
from surgscribe.video.sources import find_recordings

BENCHMARKS = Path(__file__).resolve().parents[1]
OUT = Path("out")
QUERY = "clipping the cystic duct"


class Peer(NamedTuple):
    name: str
    arguments: list
    """For Python."""


class Job(NamedTuple):
    arguments: list
    call: Callable | None
    peer: Peer | None = None
    cache: Path | None = None
    """In place of an empty one."""
    before: Callable | None = None
    """Undoes an earlier run, and is not timed."""


class Case(NamedTuple):
    command: str
    input: str
    size: int
    """0 for a command that has no input."""
    job: Callable[..., Job]


CASES: dict[str, Case] = {}


def case(command, input="", size=0):
    def register(job):
        CASES[job.__name__] = Case(command, input, size, job)
        return job

    return register


def plain(name, function, *paths):
    return Peer(name, [Path(__file__).with_name("peers.py"), function, *paths])


@case("--help")
def show_help(inputs, _):
    return Job([], None, Peer("importing typer (floor)", ["-c", "import typer"]))


@case("demo")
def demo(inputs, _):
    return Job(["--out", OUT], lambda: surgscribe.run_demo(OUT))


@case("inspect", "{} videos of 100 scenes", 20)
def inspect(inputs, videos):
    data = inputs.scenes(videos, 100)
    peer = plain("parsing the JSON (floor)", "parse_lines", data / "scenes.jsonl")
    return Job([data], lambda: str(surgscribe.inspect(data)), peer)


@case("train", "10 videos of {} scenes, layout", 60)
def train(inputs, seconds):
    data = inputs.scenes(10, seconds)
    return Job([data, "--out", OUT], lambda: surgscribe.train(data, OUT))


@case("train", "4 videos of {} frames, with a detector", 10)
def train_detector(inputs, seconds):
    data = inputs.filmed_scenes(4, seconds)
    arguments = [data, "--out", OUT, "--encoder", "colours"]
    return Job(arguments, lambda: surgscribe.train(data, OUT, encoder="colours"))


@case("caption", "{} scenes", 600)
def caption(inputs, count):
    model, data = inputs.captioner(), inputs.more_scenes(count)
    arguments = [model, data, "--split", "all", "--out", OUT]
    return Job(arguments, lambda: surgscribe.load_model(model).caption(data, "all").save(OUT))


@case("remember", "{} scenes", 600)
def remember(inputs, count):
    model, data = inputs.captioner(), inputs.more_scenes(count)
    arguments = [model, data, "--split", "all", "--out", OUT]
    return Job(arguments, lambda: surgscribe.load_model(model).remember(data, "all").save(OUT))


@case("predict", "a 360p video of {} s", 60)
def predict(inputs, seconds):
    model, films = inputs.detector(), inputs.films(1, seconds)
    return Job([model, films], lambda: surgscribe.load_model(model).predict(films))


@case("evaluate", "4 videos of {} frames", 10)
def evaluate(inputs, seconds):
    model, data = inputs.detector(), inputs.filmed_scenes(4, seconds)
    return Job([model, data, "--split", "all"], lambda: surgscribe.evaluate(model, data, "all"))


@case("export", "4 videos of {} frames, as CVAT", 10)
def export(inputs, seconds):
    data = inputs.filmed_scenes(4, seconds)
    arguments = [data, "--out", OUT, "--format", "cvat"]
    return Job(arguments, lambda: surgscribe.export(data, OUT, "cvat"))


def _describe(model, films):
    return Job([model, films, "--out", OUT], lambda: surgscribe.describe(model, films, OUT))


@case("describe", "a 360p video of {} s", 60)
def describe_long(inputs, seconds):
    return _describe(inputs.detector(), inputs.films(1, seconds))


@case("describe", "{} videos of 6 s at 1 frame/s", 6)
def describe_many(inputs, count):
    return _describe(inputs.detector(), inputs.films(count, 6))


@case("search", "{} hours", 10)
def search(inputs, hours):
    folder = inputs.library(hours)
    peer = plain("a ready SQL query (floor)", "query_index", folder / "plain.sqlite")
    return Job([folder, QUERY], lambda: surgscribe.Library(folder).search(QUERY), peer)


@case("search", "{} hours, not yet indexed", 4)
def search_unindexed(inputs, hours):
    index = inputs.library(hours) / "library.sqlite"
    return search(inputs, hours)._replace(peer=None, before=index.unlink)


@case("score", "{} captions", 400)
def score(inputs, count):
    files = [inputs.captions(count) / f"{side}.json" for side in ("predictions", "references")]
    peer = Peer("pycocoevalcap", [BENCHMARKS / "coco_toolkit.py", *files])
    return Job(files, lambda: surgscribe.score_files(*files), peer, inputs.meteor_cache())


@case("compare", "18 runs of {} captions", 400)
def compare(inputs, frames):
    runs, data = sorted(map(str, inputs.runs(frames).iterdir())), inputs.scenes(frames // 100, 100)
    return Job(
        [*runs, "--references", data, "--split", "all"],
        lambda: [ranking.tables() for ranking in surgscribe.compare_files(runs, data, split="all")],
        cache=inputs.meteor_cache(),
    )


@case("study", "3 methods, 5 videos of {} scenes", 100)
def study(inputs, seconds):
    plan, data = str(inputs.plan() / "plan.toml"), inputs.scenes(5, seconds)
    arguments = [plan, data, "--out", OUT]
    return Job(
        arguments, lambda: surgscribe.Study(plan, data, OUT).run(), cache=inputs.meteor_cache()
    )


@case("frames", "{} s of 1080p25 H.264", 12)
def frames(inputs, seconds):
    video = inputs.full_hd(seconds) / "video.mp4"
    peer = plain("OpenCV", "write_frames", video)
    return Job([video, "--out", OUT], lambda: extract_frames(video, OUT), peer)


def _embed(films):
    return Job(
        [films, "--encoder", "colours"],
        lambda: embed_recordings("colours", find_recordings([films])),
        plain("OpenCV, with no cache", "embed_colours", films),
    )


@case("embed", "{} s of 1080p25 H.264", 12)
def embed_long(inputs, seconds):
    return _embed(inputs.full_hd(seconds))


@case("embed", "{} videos of 6 s at 1 frame/s", 6)
def embed_many(inputs, count):
    return _embed(inputs.films(count, 6))


@case("zero-shot", "{} videos of 1,000 s, half for testing", 8)
def zero_shot(inputs, videos):
    data = inputs.phases(videos, 1000)
    encoder, prompts = f"precomputed:{data / 'embeddings'}", data / "prompts.txt"
    return Job(
        [data, "--encoder", encoder, "--prompts", prompts],
        lambda: recognition.evaluate_zero_shot(
            read_labels(data, "phase"), encoder, prompts=prompts
        ),
        plain("NumPy and scikit-learn", "zero_shot", data),
    )


@case("probe", "{} videos of 1,000 s, half for testing", 8)
def probe(inputs, videos):
    data = inputs.phases(videos, 1000)
    encoder = f"precomputed:{data / 'embeddings'}"
    return Job(
        [data, "--encoder", encoder],
        lambda: recognition.evaluate_probe(read_labels(data, "phase"), encoder),
        plain("scikit-learn", "probe", data),
    )


@case("score-labels", "phases of {} videos of 1,000 s", 8)
def score_phases(inputs, videos):
    sides = [inputs.phases(videos, 1000) / side for side in ("predictions", "truth")]
    peer = Peer("scikit-learn", [BENCHMARKS / "sklearn_phases.py", *sides])
    return Job(sides, lambda: score_labels(*sides), peer)


@case("score-labels", "{} tools in 4,000 frames", 30)
def score_tools(inputs, classes):
    sides = [inputs.tools(classes) / side for side in ("predictions", "truth")]
    return Job([*sides, "--task", "tool"], lambda: score_labels(*sides, "tool"))


@case("results", "{} saved results", 20)
def results(inputs, count):
    folder = inputs.results(count)
    return Job([folder], lambda: str(collect_results([folder])))
