import json
import subprocess
import sys

import numpy as np
import pytest

from surgscribe.cli import COMMANDS
from tests.scenes import read_lines, xml_set


def test_inspect_says_what_is_missing_and_wrong(tmp_path, cli):
    data = xml_set(tmp_path, [2])
    listed = data / "annotations/set/captions_train.json"
    listed.write_text(
        listed.read_text().replace(
            "A bipolar forceps is grasping", "A stapler is softly graspng", 1
        )
    )
    np.save(data / "seq_2/roi_features/frame001_node_features.npy", np.ones((9, 12)))
    (data / "seq_2/roi_features/frame002_node_features.npy").unlink()
    summary = cli("inspect", data, "--json").json["scenes"]
    assert (summary["found"]["scenes"], summary["default_inputs"]) == (4, "visual")
    assert summary["unread"] == {"softly": 1}
    text = cli("inspect", data).out
    for note in (
        "1 of 4 scenes have no features (seq_2/frame002)",
        "seq_1, seq_5, seq_16 of the test split",
        "frame001_node_features.npy has shape (9, 12)",
        "'graspng', read as 'grasping'",
        "absent instrument in 1 of the scenes: seq_2/frame000 (stapler)",
        "omits an active instrument in 1 of the scenes: seq_2/frame000 (bipolar_forceps)",
    ):
        assert note in text


def test_inspect_shows_both_sides_of_real_cholect50(real_data, cli):
    both = cli("inspect", real_data / "cholect50", "--json").json
    assert both["scenes"]["captions_generated"]
    assert both["scenes"]["found"]["images"] == both["labels"]["tasks"][0]["frames"] == 968


def test_inspect_names_the_layouts_it_knows(tmp_path, cli):
    outcome = cli("inspect", tmp_path)
    assert outcome.code == 2
    assert "seq_1/xml" in outcome.err


def test_the_demo_beats_its_floors_and_says_that_it_is_synthetic(tmp_path, cli):
    outcome = cli("demo", "--out", tmp_path / "demo")
    assert outcome.code == 0
    assert "The data is synthetic" in outcome.out
    (table,) = json.loads((tmp_path / "demo/demo-scores.json").read_text())["tables"]
    grac, lookup, constant = (row[table["columns"].index("CIDEr-D")] for row in table["rows"])
    assert grac > lookup > constant
    assert (
        cli(
            "caption",
            tmp_path / "demo/model",
            tmp_path / "demo/synthetic",
            "--out",
            tmp_path / "again",
        ).code
        == 0
    )
    assert read_lines(tmp_path / "again") == read_lines(tmp_path / "demo/captions.jsonl")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    assert f"surgscribe {command}" in cli(command, "--help").out


def test_help_and_inspect_do_not_import_torch(tmp_path):
    for arguments in (["--help"], ["inspect", xml_set(tmp_path, [2])]):
        command = [sys.executable, "-X", "importtime", "-m", "surgscribe", *arguments]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
        assert "typer" in modules
        assert "torch" not in modules
