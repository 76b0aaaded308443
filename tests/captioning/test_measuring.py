from dataclasses import replace

import numpy as np
import pytest

from surgscribe import load_model
from surgscribe.captioning.measuring import TOO_FEW, accuracy_in_words, folds_of
from surgscribe.captioning.statements import UNMEASURED_CAUTION
from surgscribe.core.cache import cache_folder
from surgscribe.core.scene import FULLY_LABELLED, Scene
from surgscribe.perception.training_loop import TrainingLoop
from surgscribe.scoring.scenes import score_scenes
from tests.labelled_sets import train_briefly


@pytest.mark.parametrize("videos", range(1, 10))
def test_each_video_is_left_out_once(videos):
    folds = folds_of([Scene("", str(at % videos), at) for at in range(20)])
    assert sorted(name for fold in folds for name in fold) == (
        [str(at) for at in range(videos)] if videos > 2 else []
    )


def test_the_card_has_scores_beside_floors(film):
    card = load_model(film.model).card
    assert tuple(card.measured["by_video"]) == card.trained_on
    assert card.measured["statement_coverage"] > card.measured["floor"]["statement_coverage"]
    assert f"{card.measured['statement_precision']:.0%}" in card.accuracy
    assert all(part in (film.model / "card.md").read_text() for part in ("floor", "By class"))


def test_with_two_videos_it_says_so_and_less(film):
    model = train_briefly(film.data, train_on=[1, 2], measure=True, steps=100)
    assert (model.card.accuracy, model.card.measured) == (TOO_FEW, None)
    assert model.card.caution == UNMEASURED_CAUTION
    wary, bold = (model.evaluate(film.data, min_confidence=least) for least in (None, 0))
    assert wary["statement_coverage"] < bold["statement_coverage"]


def test_no_video_teaches_its_own_trial(film):
    """Each video has a target and phases of its own, which only a leak could name."""

    def marked(scene):
        target = list(film.data.vocabulary.targets)[int(scene.sequence[-1]) % 3]
        tools = tuple(replace(t, target=t.action and target) for t in scene.instruments)
        return replace(scene, instruments=tools, phase=f"{scene.phase} {scene.sequence}")

    data = replace(film.data, scenes=tuple(map(marked, film.data)))
    model = train_briefly(data, measure=True)
    assert model.card.measured["instrument_f1"] > 0.5
    assert model.card.measured["phase_accuracy"] == model.card.measured["triplet_f1"] == 0
    assert model.evaluate(data, "train")["phase_accuracy"] > 0.3


def test_phases_may_be_labelled_in_one_video_alone(film):
    scenes = (s if s.sequence == "synthetic_1" else replace(s, phase=None) for s in film.data)
    model = train_briefly(replace(film.data, scenes=tuple(scenes)), measure=True, steps=25)
    assert "instrument_f1" in model.card.measured
    assert "phase_accuracy" not in model.card.measured
    assert model.evaluate(film.data)["phase_accuracy"] > 0.3


def test_a_model_that_stated_nothing_does_not_blame_the_number_of_videos(film):
    truth = film.data.scenes
    silent = [replace(scene.unlabelled(), labelled=FULLY_LABELLED) for scene in truth]
    assert "no statement" in accuracy_in_words(score_scenes(silent, truth))


def test_a_resumed_training_keeps_the_networks_that_were_finished(film, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    def trained():
        return train_briefly(film.data, measure=True, steps=25, max_frames=20).perception.weights()

    unbroken = trained()
    with monkeypatch.context() as patch:
        patch.setattr("surgscribe.captioning.perceiving.measure", killed)
        with pytest.raises(KeyboardInterrupt):
            trained()
    monkeypatch.delattr(TrainingLoop, "steps")
    resumed = trained()
    assert all(np.array_equal(resumed[name], unbroken[name]) for name in unbroken)
    assert not list(cache_folder("training").glob("head-*"))
