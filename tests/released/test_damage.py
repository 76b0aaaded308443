"""Damage to stored things is found: by checksums, and as far as can be in released ones."""

import json
import random
import shutil
from pathlib import Path

import pytest
from torch import nn

from surgscribe import SurgscribeError, load_model
from surgscribe.core import migrations
from surgscribe.perception import training_loop
from surgscribe.recognition import Probe

OPENERS = {"detector": load_model, "probe": Probe.load}


def overwrite(file, fill):
    """Up to 4 KB at its end, so that its size and its header stay."""
    content = file.read_bytes()
    count = min(4096, len(content) // 2)
    file.write_bytes(content[:-count] + fill(count))


def change_a_digit(file):
    head, _, tail = file.read_text().rpartition(": 0.")
    file.write_text(f"{head}: 1.{tail}")


@pytest.mark.parametrize("name", OPENERS)
@pytest.mark.parametrize("hidden_list", ["kept", "dropped", "damaged"])
def test_any_damaged_or_missing_file_is_named(name, hidden_list):
    OPENERS[name](name).save(new := Path("new"))
    if hidden_list == "dropped":
        (new / ".surgscribe.json").unlink()
    elif hidden_list == "damaged":
        overwrite(new / ".surgscribe.json", bytes)
    OPENERS[name](new)
    for file in sorted(new.glob("[!.]*")):
        subtle = [change_a_digit] * (file.suffix == ".json")
        for damage in (lambda file: overwrite(file, bytes), Path.unlink, *subtle):
            content = file.read_bytes()
            damage(file)
            with pytest.raises(SurgscribeError, match=file.name):
                OPENERS[name](new)
            file.write_bytes(content)


@pytest.mark.parametrize("name", OPENERS)
@pytest.mark.parametrize("fill", [random.Random(0).randbytes, lambda count: b"\xff" * count])
def test_released_weights_that_no_training_gives_are_refused(name, fill):
    for file in Path(name).glob("*.safetensors"):
        copy = Path(shutil.copytree(name, f"copy-{file.stem}", ignore=shutil.ignore_patterns(".*")))
        overwrite(copy / file.name, fill)
        with pytest.raises(SurgscribeError, match=f"{file.name} is incomplete or damaged"):
            OPENERS[name](copy)


def test_a_card_that_was_edited_on_purpose_opens_without_its_checksum():
    load_model("lookup").save("new")
    card = json.loads((file := Path("new/model.json")).read_text()) | {"data": "renamed"}
    file.write_text(json.dumps(card))
    with pytest.raises(SurgscribeError, match="delete its 'checksum'"):
        load_model("new")
    del card["checksum"]
    file.write_text(json.dumps(card))
    assert load_model("new").card.data == "renamed"


def test_a_changed_result_is_refused(cli):
    cli("score-labels", *["results/probe/truth.csv"] * 2, "--out", "new")
    assert cli("results", "new").code == 0
    change_a_digit(Path("new/result.json"))
    assert "result.json is incomplete or damaged" in cli("results", "new").err


def test_a_changed_record_of_a_study_is_made_again(cli):
    Path("small.toml").write_text('inputs = "layout"\nseeds = [1]\n[methods]\nlookup = {}\n')
    cli("study", "small.toml", "scenes", "--out", "new")
    [file] = Path("new/runs").rglob("captions-*.json")
    file.write_text(file.read_text().replace("grasper", "scissors"))
    assert cli("study", "small.toml", "scenes", "--out", "new").code == 0
    assert "grasper" in file.read_text()


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ("lookup/model.json", "caption lookup scenes --out new.jsonl"),
        ("probe/probe.json", "describe probe operation.mp4 --out new"),
        ("results/probe/result.json", "results results"),
        ("study/runs/lookup*/*.json", "study plan.toml scenes --out study"),
        ("phases/operation/timeline.json", "search phases dissection"),
    ],
)
def test_what_a_later_version_stored_is_left_alone(cli, files, command):
    [file] = Path().glob(files)
    file.write_text(later := json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    assert "is from a later surgscribe" in cli(*command.split()).err
    assert file.read_text() == later


def test_steps_run_in_order_from_the_stored_version(monkeypatch):
    steps = [lambda old, at=at: old | {"steps": [*old["steps"], at]} for at in (1, 2, 3)]
    monkeypatch.setitem(migrations.STEPS, "thing", steps)
    new = migrations.migrated("thing", {"format_version": 2, "steps": []}, "file")
    assert new == {"format_version": 4, "steps": [2, 3]}


@pytest.mark.parametrize(
    "command",
    [
        "train scenes",
        "remember nothing nothing",
        "caption nothing nothing",
        "study plan.toml nothing",
        "probe nothing --encoder colours",
        "frames operation.mp4",
        "embed operation.mp4 --encoder colours",
        "demo",
    ],
)
def test_commands_find_out_first_that_they_cannot_write(cli, command):
    refusal = cli(*command.split(), "--out", "plan.toml/out").err
    assert refusal.startswith("Error: Cannot write plan.toml/out")


def test_a_damaged_checkpoint_is_not_resumed(monkeypatch):
    monkeypatch.setattr(training_loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    loop = training_loop.TrainingLoop(nn.Linear(64, 64), file := Path("checkpoint"), 0, 0.0)
    loop.save_if_due({"epoch": 1})
    assert loop.resume() == {"epoch": 1}
    overwrite(file, bytes)
    assert loop.resume() is None
