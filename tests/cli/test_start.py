"""Commands import only what they need. PyTorch alone takes seconds."""

import subprocess
import sys

import pytest

from tests.review.libraries import segment, write_recording

REPORTING = """
import atexit, sys
from surgscribe.cli import main

atexit.register(lambda: print("\\n", *sys.modules))
main()
"""


def imported_by(*arguments):
    command = [sys.executable, "-c", REPORTING, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    modules = set(done.stdout.splitlines()[-1].split())
    assert "typer" in modules
    return modules


def test_help_imports_no_large_library():
    assert not imported_by("--help") & {"torch", "numpy", "pydantic", "rich", "av", "filelock"}


@pytest.mark.parametrize("model", ["grounded", "lookup"])
def test_the_main_job_on_layout_input_needs_no_pytorch(model, synthetic, tmp_path):
    scenes, out, captions = synthetic.path, tmp_path / "model", tmp_path / "captions.jsonl"
    train = ("train", scenes, "--model", model, "--inputs", "layout", "--out", out)
    assert "torch" not in imported_by(*train)
    assert "torch" not in imported_by("caption", out, scenes, "--out", captions)
    assert "torch" not in imported_by("score", captions, scenes)


def test_inspect_and_search_need_no_pytorch(synthetic, tmp_path):
    write_recording(tmp_path, "case", [segment("clipper clip cystic_duct 0.8")])
    assert "torch" not in imported_by("inspect", synthetic.path)
    assert "torch" not in imported_by("search", tmp_path, "clipping")
