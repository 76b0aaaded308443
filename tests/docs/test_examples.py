"""Run each page's examples from top to bottom, as written, in a folder of miniature data.

A block is run, or it is in `FILES` or `NOT_RUN`. Blocks of the language `text` are illustrations.
"""

import glob
import os
import re
import shlex
from pathlib import Path
from string import Template

import huggingface_hub.constants
import pytest

from surgscribe.captioning import CAPTIONERS
from surgscribe.captioning.registry import CaptionerKind
from surgscribe.encoders import registry
from tests.docs import samples
from tests.docs.manual import PAGES, blocks
from tests.scenes import tiny

DINOV2, SIGLIP = "facebook/dinov2-small", "google/siglip-base-patch16-224"
QUICK = "--encoder colours --no-measure"

# All that differs from a user's run: the data, these replacements, and the fixture `small`.
SWAPS = {
    "README": {"train labelled/": "train labelled/ --encoder colours"},
    "own-data": {
        "train labelled/ --out": "train labelled/ --encoder colours --out",
        "train labelled/ corrected/": f"train labelled/ corrected/ {QUICK}",
        "train labelled/ phases/": f"train labelled/ phases/ {QUICK}",
        "train phases/": "train phases/ --encoder colours",
    },
    "studies": {"cross-validation filmed/": "colours.toml filmed/"},
    "review": {"describe surgclip": f"describe {SIGLIP}"},
    "encoders": {"--encoder surgclip": f"--encoder {SIGLIP}"},
    "reproduce": {"study grac-paper": "study grac-paper --seed 1"},
    # Workers do not see `small`, so their study is one with no network to train.
    "cluster": {
        "/shared/": "shared/",
        "grac-paper": "cross-validation --protocol holdout --seed 1",
    },
}
# A folder takes precedence over a model on the hub, so these stand in for the real ones.
MODELS = {DINOV2: samples.pretrained("dinov2"), SIGLIP: samples.pretrained("siglip")}

DATA = {
    "README": {
        "labelled": samples.labelled,
        "picture.jpg": samples.picture,
        "recordings": samples.recordings,
        "test-set": samples.filmed,
    },
    "own-data": {
        "labelled": samples.labelled,
        "phases": samples.phases,
        "picture.jpg": samples.picture,
        "recordings": samples.recordings,
    },
    "accuracy": {
        "model": samples.model,
        "labelled": samples.filmed,
        "library": samples.labelled_library,
    },
    "api": {
        "model": samples.model,
        "labelled": samples.filmed,
        "picture.jpg": samples.picture,
        "recordings": samples.recordings,
    },
    "captioners": {"my-scenes": samples.filmed},
    "scenes": {"library": samples.library},
    "review": {"model": samples.model, "recordings": samples.recordings, "yolo": samples.yolo},
    "reproduce": {"endovis18": samples.endovis, "mine.json": samples.foreign_run},
    "evaluate": {"cholec80": samples.cholec80, "case.mp4": samples.video},
    "cluster": {
        "shared/videos": samples.recordings,
        "shared/model": samples.model,
        "shared/endovis18": samples.endovis,
    },
    "benchmark-data": {"cholec80": samples.cholec80},
    "captioning": {"endovis18": samples.endovis, "new-scenes": samples.more_endovis},
    "encoders": {
        "videos": samples.recordings,
        "operation.mp4": samples.video,
        "vectors": samples.folder,
    },
    "report": {"library": samples.library},
    "scoring": {
        "endovis18": samples.endovis,
        "predictions.jsonl": samples.run,
        "runs": samples.runs,
    },
    "search": {"library": samples.library},
    "studies": {
        "my-scenes": samples.scenes,
        "filmed": samples.filmed,
        "colours.toml": samples.plan,
    },
    "video": {"operation.mp4": samples.video},
    "workflow-metrics": {
        "cholec80": samples.cholec80,
        "CholecT50": samples.cholect50,
        "predictions": samples.predicted_phases,
        "scores": samples.predicted_triplets,
    },
}

# Blocks that show a file, by page and first words. They are saved before the page runs.
FILES = {
    ("own-data", "[instruments]"): "labelled/vocabulary.toml",
    ("own-data", "video,start"): "phases/phases.csv",
    ("review", "Dissection:"): "prompts.txt",
    ("encoders", "# my_encoders.py"): "my_encoders.py",
    ("captioners", "# my_captioners.py"): "my_captioners.py",
    ("tables", "video,start"): "intervals.csv",
    ("scenes", '{"id"'): "own/scenes.jsonl",
    ("scenes", "controlling"): "own/vocabulary.toml",
    ("studies", "title"): "my-plan.toml",
}
# For files that no example of their page reads.
AFTERWARDS = {"tables": "surgscribe inspect intervals.csv", "scenes": "surgscribe inspect own"}

NOT_RUN = {
    ("README", "python3 -m venv"): "installs; .ci/run runs the tests' line, and the demo",
    ("install", "pip install"): "installs",
    ("figures", ""): "measurements need the real data and an idle machine",
    ("cluster", "dask "): "starts servers on named hosts; the `cluster` fixture stands in",
    ("cluster", "from dask_jobqueue"): "needs SLURM",
    ("cluster", "mkdir -m 700"): "sets up TLS for a real cluster",
    ("cluster", "distributed:"): "sets up TLS for a real cluster",
    ("encoders", "SURGSCRIBE_TEST_SURGCLIP"): "runs tests in another environment",
    ("encoders", "import surgvlp"): "needs SurgVLP's package and weights",
}

# What the text around the examples promises.
RESULTS = {
    "README": ["library/case7/report.html", "clips/case7_*.mp4"],
    "own-data": [
        "library/case7/report.html",
        "clips/*.mp4",
        "phase-library/case7/report.html",
        "model/card.md",
        "corrected/annotations.xml",
    ],
    "review": ["clips/*.mp4", "yolo-library/case7/report.html", "zero-shot-library/case7/*.html"],
    "accuracy": ["scores.csv"],
    "studies": ["pixels/report/report.html"],
    "reproduce": ["paper/report/report.html"],
    "evaluate": ["table.tex", "plots/*.png", "library/case/report.html"],
    "cluster": ["shared/library/case7/report.html", "shared/paper/report/report.html"],
    "search": ["clips/*.mp4", "dissections/*.mp4"],
}


def entry(table, page, block):
    """What `FILES` or `NOT_RUN` says of a block, if anything."""
    keys = (key for key in table if key[0] == page and block.text.startswith(key[1]))
    return table.get(next(keys, None))


def examples(page):
    return [
        block
        for block in blocks(PAGES[page])
        if block.language != "text" and not entry(FILES | NOT_RUN, page, block)
    ]


@pytest.fixture
def small(monkeypatch, tmp_path):
    """Narrow networks that train for one epoch, and no downloads."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(registry, "ENCODERS", dict(registry.ENCODERS))  # Examples add to it.
    monkeypatch.setattr(CAPTIONERS, "data", dict(CAPTIONERS.data))
    for name, known in CAPTIONERS.items():
        if known.captioner.trains_in_epochs:
            settings = known.settings(tiny(name, max_epochs=1))
            monkeypatch.setitem(CAPTIONERS, name, CaptionerKind(known.captioner, settings))


def run_shell(script, cli):
    """The little of a shell that the examples use: variables, patterns and `surgscribe`."""
    variables, exported = {}, {}
    for line in script.replace("\\\n", " ").splitlines():
        words, assigned = shlex.split(Template(line).substitute(variables), comments=True), {}
        if words[:1] == ["export"]:
            exported.update([words[1].split("=", 1)])
            continue
        while words and re.match(r"\w+=", words[0]):
            assigned.update([words.pop(0).split("=", 1)])
        if not words:
            variables |= assigned
            continue
        assert words[0] == "surgscribe", f"List it in NOT_RUN, with the reason: {line}"
        arguments = [each for word in words[1:] for each in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
        with pytest.MonkeyPatch.context() as patch:
            for name, value in (exported | assigned).items():
                patch.setenv(name, value)
            outcome = cli(*arguments)
        assert outcome.code == 0, f"{line}\n{outcome.err}"
        if words[1] == "search":
            said = outcome.out + outcome.err
            assert "report.html#t=" in said, f"{line} finds nothing"
            assert "Not understood" not in said, line


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page) or page in AFTERWARDS])
def test_the_examples_run(page, small, film, cli, request):
    swaps = SWAPS.get(page, {})
    if page == "cluster":
        swaps = swaps | {"tcp://node1:8786": request.getfixturevalue("cluster").address}
    written = "".join(block.text for block in examples(page))
    assert not [old for old in swaps if old not in written]
    needed = {name: make for name, make in MODELS.items() if name in written + str(swaps)}
    for name, make in (needed | DATA.get(page, {})).items():
        make(Path(name), film)
    for block in blocks(PAGES[page]):
        if name := entry(FILES, page, block):
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(block.text, encoding="utf-8")

    names = {}
    for language, text, line in examples(page):
        for old, new in swaps.items():
            text = text.replace(old, new)
        assert "://" not in text.replace("tcp://127.0.0.1:", ""), "Examples stay on this machine."
        assert language in ("sh", "python"), f"List the block at line {line} in FILES or NOT_RUN."
        if language == "sh":
            run_shell(text, cli)
        else:
            exec(compile("\n" * line + text, os.fspath(PAGES[page]), "exec"), names)
    run_shell(AFTERWARDS.get(page, ""), cli)
    assert not [pattern for pattern in RESULTS.get(page, ()) if not any(Path().glob(pattern))]


@pytest.mark.parametrize(("page", "start"), [*FILES, *NOT_RUN])
def test_each_listed_block_is_still_there(page, start):
    assert any(block.text.startswith(start) for block in blocks(PAGES[page]))
