import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from matplotlib import cbook
from PIL import Image

from surgscribe.captioning import load_model, train
from surgscribe.captioning.neural import trainer
from surgscribe.core.errors import SurgscribeError
from surgscribe.datasets.scenes import read_scenes
from surgscribe.perception import training_loop
from surgscribe.perception.pictures import Picture
from surgscribe.studies.score import score_predictions
from tests.scenes import changed, read_lines, tiny_job, tiny_options, train_tiny, xml_set

SHORT = {"max_epochs": 4, "patience": 2}


def same_weights(first, second):
    ours, theirs = first.captioner.weights(), second.captioner.weights()
    return all(np.array_equal(ours[name], theirs[name]) for name in ours)


def test_a_seed_repeats_exactly_and_leaves_the_callers_randomness_alone(synthetic):
    state = torch.get_rng_state()
    first, again, other = (train_tiny(synthetic, seed=seed) for seed in (5, 5, 6))
    assert same_weights(first, again)
    assert not same_weights(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_the_duration_is_chosen_on_dev_and_training_starts_anew(synthetic):
    model = train_tiny(synthetic, settings={"patience": 2, "learning_rate": 0.05}, epochs=None)
    card, losses = model.card, [epoch.dev_loss for epoch in model.card.selection]
    assert card.selected_on == ("synthetic_3",)
    assert card.epochs == 1 + losses.index(min(losses)) == len(losses) - 2
    assert same_weights(
        model, train_tiny(synthetic, settings={"learning_rate": 0.05}, epochs=card.epochs)
    )


def test_baselines_are_selected_by_cider(synthetic):
    card = train_tiny(synthetic, "transformer", {"max_epochs": 8}, epochs=None).card
    scores = [epoch.dev_cider_d for epoch in card.selection]
    assert card.epochs == 1 + scores.index(max(scores))


def test_test_scenes_never_reach_training(synthetic):
    blank = changed(synthetic, lambda scene: replace(scene, caption="Nothing", instruments=()))
    models = (train_tiny(data, "grac-temporal", SHORT, epochs=None) for data in (synthetic, blank))
    assert same_weights(*models)


def test_the_standard_dev_split_is_used_only_from_inside_the_training_set(tmp_path):
    data = read_scenes(xml_set(tmp_path / "endovis", [1, 2, 3, 9, 11, 12]))
    assert tiny_job(data).dev_sequences() == ("seq_9", "seq_11")
    assert train_tiny(data, settings=SHORT, epochs=None, train_on="fit").card.selected_on == (
        "seq_12",
    )
    tors = tiny_job(read_scenes(xml_set(tmp_path / "tors", [1, 2, 3, 4], prefix="")))
    assert (tors.dev_sequences(), tors.corpus.sequences) == (("1",), ("1", "2", "4"))


def test_one_sequence_trains_without_retrieval_and_cannot_choose_a_duration(synthetic):
    model = train_tiny(synthetic, train_on="synthetic_1")
    assert all(caption.text and not caption.evidence for caption in model.caption(synthetic))
    with pytest.raises(SurgscribeError, match="needs a second sequence"):
        train_tiny(synthetic, train_on="synthetic_1", epochs=None)


@pytest.mark.parametrize("epochs_before_the_kill", [2, 6])
def test_an_interrupted_training_resumes_to_the_same_model(
    synthetic, monkeypatch, epochs_before_the_kill
):
    unbroken = train_tiny(synthetic, settings=SHORT, epochs=None)
    run_epoch, calls = trainer.Trainer.run_epoch, []

    def counted(self):
        calls.append(len(self.history))
        if len(calls) == epochs_before_the_kill + 1:
            raise KeyboardInterrupt
        return run_epoch(self)

    monkeypatch.setattr(training_loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(trainer.Trainer, "run_epoch", counted)
    with pytest.raises(KeyboardInterrupt):
        train_tiny(synthetic, settings=SHORT, epochs=None)
    resumed = train_tiny(synthetic, settings=SHORT, epochs=None)
    assert same_weights(resumed, unbroken)
    assert resumed.card == unbroken.card
    assert len(calls) == len(unbroken.card.selection) + unbroken.card.epochs + 1


def test_a_killed_process_resumes(synthetic, tmp_path, cli):
    arguments = [
        "train",
        str(synthetic.path),
        "--model",
        "grac",
        "--epochs",
        "30",
        *tiny_options("grac"),
    ]
    program = (
        "from surgscribe.perception import training_loop; from surgscribe.cli import main;"
        f"import torch; torch.set_num_threads({torch.get_num_threads()});"
        "training_loop.SECONDS_BETWEEN_CHECKPOINTS = 0; main()"
    )
    command = [sys.executable, "-c", program, *arguments, "--out", tmp_path / "model"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ) as process:
        next(line for line in process.stderr if line.startswith("Epoch 2/"))
        process.kill()
    assert not (tmp_path / "model").exists()
    assert "Resuming after epoch" in cli(*arguments, "--out", tmp_path / "model").err
    assert same_weights(load_model(tmp_path / "model"), train_tiny(synthetic, epochs=30))


def test_the_learning_rate_follows_a_cosine():
    rates = [training_loop.annealed(1.0, 0.2, epoch, 80) for epoch in (0, 40, 80, 100)]
    assert rates == pytest.approx([1, 0.6, 0.2, 0.2])


def test_long_captions_are_not_cut(synthetic):
    text = "A grasper is grasping the organ" + " and a hook is cutting the duct" * 3
    data = changed(synthetic, lambda scene: replace(scene, caption=text), "train")
    assert tiny_job(data).captioner().max_length == len(text.split()) + 1


def test_train_caption_and_score_from_the_command_line(tmp_path, cli):
    data, model, out = (
        xml_set(tmp_path / "data", [1, 2, 3]),
        tmp_path / "model",
        tmp_path / "out.jsonl",
    )
    card = cli(
        "train",
        data,
        "--out",
        model,
        "--model",
        "grac",
        "--epochs",
        80,
        "--json",
        *tiny_options("grac"),
    ).json
    assert (card["recipe"]["inputs"], card["trained_on"]) == ("visual", ["seq_2", "seq_3"])
    assert cli("caption", model, data, "--out", out).code == 0
    first = read_lines(out)[0]
    assert first["id"] == "seq_1/frame000"
    assert list(first["triplets"][0]) == ["instrument", "action", "target", "confidence"]
    assert list(first["evidence"][0]) == ["id", "caption", "similarity"]
    scores = cli("score", out, data, "--metrics", "cider_d,exact_set", "--json").json
    assert (scores["exact_set"], scores["held_out"]) == (1, True)

    assert "already exists" in cli("caption", model, data, "--out", out).err
    assert (
        "not held-out" in cli("caption", model, data, "--out", out, "--split", "2", "--force").err
    )
    assert "NOT HELD OUT" in cli("score", out, data, "--metrics", "cider_d").out
    assert "already exists" in cli("train", data, "--out", model).err
    assert "not an earlier result" in cli("train", data, "--out", data, "--force").err


NODES, EDGES = (f"seq_2/roi_features/frame001_{kind}_features.npy" for kind in ("node", "edge"))


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("seq_2/xml/frame001.xml", lambda file: file.write_text("<annotation>"), "not usable XML"),
        (NODES, lambda file: file.unlink(), "no feature file"),
        (EDGES, lambda file: file.unlink(), "No such file"),
        (NODES, lambda file: np.save(file, np.ones((2, 12))), "shape (2, 12)"),
        (EDGES, lambda file: np.save(file, np.ones((3, 3, 12))), "must be zero except"),
        (NODES, lambda file: np.save(file, np.ones((3, 200))), "widths (200, 12)"),
        (NODES, lambda file: np.save(file, np.full((3, 12), np.nan)), "NaN"),
        (NODES, lambda file: np.save(file, np.full((3, 12), None)), "Cannot read"),
        (NODES, lambda file: file.write_bytes(file.read_bytes()[:200]), "Cannot read"),
        (NODES, lambda file: file.write_bytes(b""), "Cannot read"),
    ],
)
def test_bad_data_gets_one_message_and_leaves_nothing(tmp_path, cli, file, damage, cause):
    data = xml_set(tmp_path / "data", [2, 3])
    damage(data / file)
    outcome = cli("train", data, "--out", tmp_path / "model", "--train-on", "all")
    assert (outcome.code, outcome.err.count("\n")) == (2, 1)
    assert file in outcome.err
    assert cause in outcome.err
    assert list(tmp_path.iterdir()) == [data]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--model", "grak"], "Did you mean 'grac'"),
        (["--inputs", "labeled"], "Did you mean 'labelled'"),
        (["--model", "grac", "--set", "widht=8"], "Did you mean 'width'"),
        (["--model", "grac", "--set", "width=9"], "multiple of heads"),
        (["--model", "template"], "--inputs labelled"),
        (["--train-on", "dev"], "dev split of"),
        (["--epochs", "0"], "1 or more"),
        (["--encoder", "microsoft/resnet-18"], "lacks its image"),
    ],
)
def test_a_bad_option_names_its_remedy(tmp_path, cli, arguments, cause):
    outcome = cli(
        "train", xml_set(tmp_path / "data", [2, 3]), "--out", tmp_path / "model", *arguments
    )
    assert outcome.code == 2
    assert cause in outcome.err
    assert not (tmp_path / "model").exists()


def test_a_damaged_later_or_foreign_model_is_refused(synthetic, tmp_path):
    model = train(synthetic, folder := tmp_path / "model", model="lookup", inputs="layout")
    with pytest.raises(SurgscribeError, match="unknown instrument 'bipolar_forceps'"):
        model.caption(xml_set(tmp_path / "other", [1]))
    (folder / "weights.safetensors").write_bytes(b"cut off")
    with pytest.raises(SurgscribeError, match="incomplete or damaged"):
        load_model(folder)
    (folder / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(SurgscribeError, match="later surgscribe"):
        load_model(folder)


def test_real_pixels_of_three_videos_caption_the_fourth(real_data):
    """On every eighth frame, to stay quick. The documentation has the figures for all."""
    data = read_scenes(real_data / "cholect50")
    scenes = data.scenes[::8]
    ids = {scene.id for scene in scenes}
    splits = {
        name: tuple(id for id in members if id in ids) for name, members in data.splits.items()
    }
    data = replace(data, scenes=scenes, splits=splits)
    model = train(data, model="grounded", measure=False)
    assert (model.card.recipe.inputs, model.card.trained_on) == (
        "visual",
        ("VID68", "VID70", "VID75"),
    )
    scores = score_predictions(model.caption(data), data, ["triplet_f1"])
    assert scores.held_out
    assert scores["triplet_f1"] > scores.floor["triplet_f1"]
    from_pixels = score_predictions(model.caption(data, detect=True), data, ["triplet_f1"])
    assert from_pixels["triplet_f1"] > 2 * from_pixels.floor["triplet_f1"]
    face = Image.open(cbook.get_sample_data("grace_hopper.jpg")).convert("RGB")
    backbone = model.perception.backbone
    views = [*backbone.embed([Picture.of(face)]), *backbone.embed_scenes(data.select("test"))]
    is_face, *are_frames = model.perception.familiarity.knows(np.array([v.pooled for v in views]))
    assert not is_face
    assert np.mean(are_frames) > 0.9
    grac = train_tiny(data, "grac", detector=False)
    assert all(caption.evidence for caption in grac.caption(data))
