import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from surgscribe import SurgscribeError, describe, load_model, score_predictions, train
from surgscribe.captioning.perceiving import varied_sample
from surgscribe.core.cache import cache_folder
from surgscribe.core.scene import Box, Instrument, Scene
from surgscribe.encoders.colours import ColourEncoder
from surgscribe.perception import patch_network, tracking, training_loop
from surgscribe.perception.backbone import Backbone
from surgscribe.perception.detector import training
from surgscribe.perception.observation import Candidates
from tests.films import frames_of, triplet_f1
from tests.scenes import changed, train_tiny, with_instruments

UNBOXED = with_instruments(lambda tool: replace(tool, box=None))


def test_detecting_reads_no_label(film):
    model = load_model(film.model)
    predictions = model.caption(film.data, detect=True)
    assert predictions.run["inputs"] == "pixels"
    assert score_predictions(predictions, film.data, ["triplet_f1"])["triplet_f1"] > 0.85
    emptied = changed(film.data, lambda s: replace(s, instruments=(), caption=None, phase=None))
    assert model.caption(emptied, detect=True).captions == predictions.captions
    assert model.caption(changed(film.data, UNBOXED)).captions == predictions.captions


def test_shut_jaws_look_less_active(film):
    perception, scenes = load_model(film.model).perception, film.data.select("test")
    chances = {True: [], False: []}
    for scene, frame in zip(scenes, perception.backbone.embed_scenes(scenes), strict=True):
        boxes = np.float32([tool.box.within(frame.region) for tool in scene.instruments])
        active = perception.detector.activity(frame, boxes)
        for tool, chance in zip(scene.instruments, active, strict=True):
            chances[tool.active].append(chance)
    assert np.greater.outer(chances[True], chances[False]).mean() > 0.8


def test_triplets_without_boxes_are_enough(film, tmp_path):
    data = changed(film.data, UNBOXED, "train")
    model = train(data, tmp_path / "model", encoder="colours", measure=False)
    assert model.card.detector.frames_with_boxes == 0
    describe(tmp_path / "model", film.video, tmp_path, min_confidence=0)
    assert triplet_f1(frames_of(tmp_path / "operation"), film.script) > 0.7


def test_a_network_on_crops_describes_too(film, tmp_path):
    model = train_tiny(film.data, "grac", encoder="colours", max_frames=20, measure=False)
    assert (model.card.recipe.pooling, model.card.detector.frames) == ("crops", 20)
    assert len(model.captioner.corpus.examples) == 90
    model.save(tmp_path / "model")
    describe(tmp_path / "model", film.footage / "synthetic_4.mp4", tmp_path)
    said = [frame["caption"] for frame in frames_of(tmp_path / "synthetic_4")]
    assert said == [scene.caption for scene in model.predict(film.footage / "synthetic_4.mp4")]
    assert len(model.caption(film.data, detect=True)) == len(said)


def test_one_pass_of_the_backbone_serves_all(film, tmp_path, monkeypatch):
    seen, embed = [], ColourEncoder.embed_patches

    def counting(self, images, *arguments, **options):
        seen.extend(images)
        return embed(self, images, *arguments, **options)

    monkeypatch.setattr(ColourEncoder, "embed_patches", counting)
    monkeypatch.delattr(ColourEncoder, "prepare")
    describe(film.model, film.video, tmp_path)
    assert len(seen) == 33  # The black frames and the colour bars need none.


def test_an_encoder_without_patches_gives_a_model_without_a_detector(film, monkeypatch, caplog):
    monkeypatch.delattr(ColourEncoder, "embed_patches")
    model = train(film.data, encoder="colours", model="lookup", train_on="1")
    assert (model.perception, model.card.recipe.pooling) == (None, "crops")
    assert "no patch features" in caplog.text


def test_remembering_keeps_the_detector_and_finds_missing_boxes(film, tmp_path):
    load_model(film.model).remember(changed(film.data, UNBOXED), "test").save(tmp_path / "more")
    model = load_model(tmp_path / "more")
    assert model.perception
    assert model.card.trained_on[-1] == "synthetic_4"


def test_a_changed_backbone_or_damaged_detector_is_refused(film, tmp_path, monkeypatch):
    shutil.copytree(film.model, tmp_path / "model")
    (tmp_path / "model/detector.safetensors").write_bytes(b"")
    with pytest.raises(SurgscribeError, match="incomplete or damaged"):
        load_model(tmp_path / "model")
    monkeypatch.setattr(ColourEncoder, "key", "other")
    with pytest.raises(SurgscribeError, match="have changed"):
        describe(film.model, film.video, tmp_path / "out")


def test_a_sample_favours_brief_situations_and_spreads_over_long_ones():
    names = ["grasper"] * 1000 + ["scissors"] * 10
    scenes = [Scene(str(t), "case", t, (Instrument(name),)) for t, name in enumerate(names)]
    sample = varied_sample(scenes, 55)
    assert Counter(s.instruments[0].name for s in sample) == {"grasper": 50, "scissors": 5}
    assert np.diff([scene.time for scene in sample]).max() < 60


def candidate(chance, left=0.4):
    rows = [[left, 0.4, left + 0.2, 0.6]], [0.6], [[chance, 1 - chance]], [1]
    return Candidates(*map(np.float32, rows))


@pytest.mark.parametrize(
    ("times", "left", "outvoted"),
    [([0, 1, 2], 0.4, True), ([0, 50, 100], 0.4, False), ([0, 1, 2], -0.6, False)],
)
def test_neighbours_near_in_time_and_place_outvote_a_doubtful_frame(times, left, outvoted):
    frames = [candidate(0.9, left), candidate(0.4), candidate(0.9, left)]
    (steady,) = tracking.voted(list(zip(times, frames, strict=True)), range(1, 2))
    assert (steady.classes[0, 0] > 0.5) == outvoted


def test_two_of_a_class_keep_their_numbers_until_they_are_long_gone():
    left, right = (Instrument("grasper", Box(x, 0, x + 0.2, 0.2)) for x in (0.1, 0.7))
    tracker = tracking.Tracker()

    def numbers(time, *tools):
        return [tool.track for tool in tracker.follow(time, tools)]

    assert numbers(0, left, right) == [1, 2]
    assert numbers(1, right) == [2]
    assert numbers(2, right, left) == [2, 1]
    numbers(8, right)
    assert numbers(9, right, left) == [2, 3]


def test_a_resumed_training_equals_an_unbroken_one(film, monkeypatch):
    monkeypatch.setattr(training_loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(patch_network, "_LEAST_STEPS", 25)
    scenes, classes = film.data.scenes[:30:4], list(film.data.vocabulary.instruments)
    features, shares = list(Backbone("colours").embed_scenes(scenes)), []

    def fitted(advance):
        effort = patch_network.Effort(1, torch.device("cpu"), advance)
        return training.fit_head(features, scenes, classes, effort)[0].state_dict()

    def stop_halfway(share):
        shares.append(share)
        if sum(shares) > 0.5:
            raise InterruptedError

    unbroken = fitted(lambda share: None)
    with pytest.raises(InterruptedError):
        fitted(stop_halfway)
    shares.clear()
    resumed = fitted(shares.append)
    assert 0.4 < shares[0] < 0.6
    assert all(torch.equal(resumed[name], unbroken[name]) for name in unbroken)
    assert not list(cache_folder("training").glob("head-*"))
