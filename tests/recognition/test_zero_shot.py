import json
from fractions import Fraction

import numpy as np
import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.datasets.labels import read_labels
from surgscribe.recognition import Prompts, default_prompts, evaluate_zero_shot, read_prompts
from tests.datasets.labels import miniatures
from tests.datasets.labels.miniatures import EVERY_TASK, write, write_images
from tests.recognition.shades import Shades, right_prompts

SCENE_PROMPTS = tuple((f"scene {index}",) for index in range(7))


@pytest.fixture(scope="module")
def cholec80(tmp_path_factory):
    return read_labels(miniatures.shared("cholec80", tmp_path_factory), "phase")


@pytest.mark.parametrize(("name", "task"), EVERY_TASK)
def test_every_task_through_the_cli(cli, name, task, tmp_path_factory, tmp_path):
    root = miniatures.shared(name, tmp_path_factory)
    labels = read_labels(root, task)
    command = ("zero-shot", root, "--task", task, "--encoder", "shades", "--json")
    prompts = right_prompts(tmp_path, len(labels.task.classes))
    found = cli(*command, "--prompts", prompts, "--window", 1).json
    headline = labels.task.headline
    assert (found[headline], found["videos"]) == (1, labels.members("test"))
    assert found["floor"][headline] < 0.6
    assert cli(*command).json["window"] == 16
    assert len(set(default_prompts(labels).texts)) == len(labels.task.classes)


def test_results_repeat_and_a_changed_prompt_changes_them(cli, cholec80, tmp_path):
    prompts = right_prompts(tmp_path, 7)
    command = ("zero-shot", cholec80.root, "--encoder", "shades", "--prompts", prompts, "--json")
    first = cli(*command, "--window", 1).json
    assert cli(*command, "--window", 1).json == first
    for part in ("weights:shades", f"prompts:{first['prompts']['hash']}", "split:test", "window:1"):
        assert part in first["signature"]
    prompts.write_text(prompts.read_text().replace("scene 1", "scene 0"))
    changed = cli(*command, "--window", 1).json
    assert changed["signature"] != first["signature"]
    assert (first["accuracy"], changed["accuracy"]) == (1, 0.75)


def test_a_sweep_encodes_each_frame_once_and_a_second_task_none(cholec80, monkeypatch):
    encoded, encode = [], Shades.encode

    def counting(self, pixels):
        encoded.extend(row for row in pixels if row[2] < 50)  # Only the trial picture has blue.
        return encode(self, pixels)

    monkeypatch.setattr(Shades, "encode", counting)
    sweep = evaluate_zero_shot(cholec80, "shades:sweep", windows=[1, 8, 16, 32])
    assert len(encoded) == 16
    evaluate_zero_shot(read_labels(cholec80.root, "tool"), "shades:sweep")
    assert len(encoded) == 16
    assert [run.settings["window"] for run in sweep.runs] == [1, 8, 16, 32]
    assert sweep.signature == evaluate_zero_shot(cholec80, "shades:sweep").signature


def test_a_window_is_clamped_and_stops_at_a_gap(tmp_path):
    miniatures.cholec80(tmp_path, [41], videos=False)
    write_images(tmp_path / "frames/video41", "{}.png", first=1, seconds=[0, 1, 2, 4, 5, 6])
    labels = read_labels(tmp_path, "tool")
    result = evaluate_zero_shot(labels, "shades", prompts=Prompts(SCENE_PROMPTS, "test"))
    assert result.labels.videos[0].frames.tolist() == [0, 25, 50, 100, 125, 150]
    frames_of_each_scene = 16 * result.runs[0].predictions[0]["video41"][:, :3]
    expected = [[9, 1, 6], [8, 1, 7], [7, 1, 8]] * 2
    np.testing.assert_allclose(frames_of_each_scene, expected, atol=0.01)


def test_a_nominal_60_frames_a_second_is_joined_by_frame_number(tmp_path):
    root = miniatures.sar_rarp50(tmp_path, rate=Fraction(60000, 1001))
    prompts = right_prompts(tmp_path, 8)
    result = evaluate_zero_shot(read_labels(root, "action"), "shades", windows=[1], prompts=prompts)
    assert result["accuracy"] == 1


def test_missing_footage_is_reported(cli, tmp_path):
    command = ("zero-shot", miniatures.cholec80(tmp_path, videos=False), "--encoder", "shades")
    assert "--footage" in cli(*command).err
    write_images(tmp_path / "frames/video41", "{}.png", first=1, seconds=range(7))
    outcome = cli(*command, "--json")
    assert (outcome.json["videos"], outcome.json["frames"]) == (["video41"], 7)
    assert "no video file or images: video42" in outcome.err
    assert "no picture are left out: 1 in video41" in outcome.err


def test_annotations_bring_their_prompts(tmp_path_factory):
    labels = read_labels(miniatures.shared("surglavi", tmp_path_factory), "tool")
    result = evaluate_zero_shot(labels, "shades", windows=[1])
    assert (result["map"], result.details["prompts"]["source"]) == (1, "instruments_test.json")


def test_a_class_without_a_prompt_can_be_ignored(cli, tmp_path_factory, tmp_path):
    root = miniatures.shared("multibypass140", tmp_path_factory)
    command = ("zero-shot", root, "--encoder", "shades", "--window", 1, "--json", "--prompts")
    assert "--ignore-class other_intervention" in cli(*command, right_prompts(tmp_path, 11)).err
    found = cli(*command, right_prompts(tmp_path, 12), "--ignore-class", "Preparation").json
    assert (found["accuracy"], found["frames"], len(found["classes"])) == (1, 12, 11)


def test_several_prompts_a_class_are_averaged(cholec80):
    tools = read_labels(cholec80.root, "tool")
    prompts = Prompts((("scene 0", "scene 1"), *SCENE_PROMPTS[1:]), "test")
    result = evaluate_zero_shot(tools, "shades", windows=[1], prompts=prompts)
    scores = result.runs[0].predictions[0]["video41"][:3, 0]
    np.testing.assert_allclose(scores, [0.5**0.5, 0.5**0.5, 0], atol=1e-3)


def by_name(labels):
    return {name: f"scene {index}" for index, name in enumerate(labels.task.classes)}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.txt", lambda named: "\ufeff" + " \r\n\r\n".join(named.values())),
        ("p.txt", lambda named: "".join(f"{n}: scene {n}\n" for n in range(6, -1, -1))),
        ("p.json", lambda named: json.dumps([[text] for text in named.values()])),
        ("p.JSON", lambda named: json.dumps(named, sort_keys=True).lower()),
        (
            "p.json",
            lambda named: json.dumps(dict(zip("pcxdgwr", named.values(), strict=True))),
        ),
        ("p.json", lambda named: json.dumps({"grasp_phase": {}, "cholec80_phase": named})),
        ("p.json", lambda named: json.dumps({"phases_categories": miniatures.listed(named)[::-1]})),
    ],
)
def test_prompt_files(cholec80, tmp_path, name, content):
    path = write(tmp_path / name, content(by_name(cholec80)))
    assert read_prompts(path, cholec80).texts == SCENE_PROMPTS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (["a", "b"], "prompts for 2 classes, but 'phase' has 7"),
        ([*"abcdef", ""], "needs a sentence"),
        ({"ClippingCutting": "a"} | dict.fromkeys("uvwxyz", "b"), "'u' is not a phase"),
        ({"grasp_step": {"Idle": "a"}}, "only for grasp_step"),
        (3, "is not a list of prompts"),
    ],
)
def test_bad_prompt_files(cholec80, tmp_path, content, message):
    with pytest.raises(SurgscribeError, match=message):
        read_prompts(write(tmp_path / "p.json", json.dumps(content)), cholec80)


def test_real_prompt_files(cholec80, real_data, real_labels):
    cholect50 = real_data / "cholect50"
    for labels in (cholec80, read_labels(cholect50, "phase")):
        texts = read_prompts(real_data / "prompts/surglavi_transcribed.json", labels).texts
        assert "packaging" in texts[4][0]
        assert "retraction" in texts[6][0]
    path = real_labels("peskavlp") / "prompts/cholec_triplet.txt"
    assert read_prompts(path, read_labels(cholect50, "triplet")).texts[2][0].startswith("precise")
