from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surgscribe.captioning import load_model, train
from surgscribe.captioning.grounded.calibration import Cues, confidence, fit_table
from surgscribe.captioning.grounded.choice import Hypothesis, best_hypotheses, likely_sets
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.parser import TripletParser
from surgscribe.core.scene import Box, Instrument, Scene, Triplet
from surgscribe.scoring.calibration import brier_score, calibration_error
from surgscribe.studies.study import Study
from tests.scenes import changed, train_tiny

BOX = Box(0.5, 0.6, 0.7, 0.9)


def only(data, *instruments, caption=None, sequence="new"):
    scene = Scene(f"{sequence}/0", sequence, 0, instruments, caption=caption)
    return replace(data, scenes=(scene,), splits={"train": (scene.id,)})


@pytest.fixture(scope="module")
def model(synthetic):
    return train_tiny(synthetic, "grounded", inputs="layout")


@pytest.fixture(scope="module")
def real_models(endovis):
    return [train_tiny(endovis, "grounded", inputs=inputs) for inputs in ("layout", "labelled")]


@given(data=st.data())
def test_it_never_names_an_instrument_that_is_not_there(endovis, real_models, data):
    vocabulary = endovis.vocabulary
    names, actions = (
        st.sampled_from([*vocabulary.instruments]),
        st.sampled_from([None, *vocabulary.actions]),
    )
    pairs = data.draw(st.lists(st.tuples(names, actions), max_size=5))
    tools = [Instrument(name, BOX, bool(action), action) for name, action in pairs]
    for model in real_models:
        (caption,) = model.caption(only(endovis, *tools))
        assert set(TripletParser(vocabulary).parse(caption.text).mentions) <= {
            t.name for t in tools
        }
        assert {claim.instrument for claim in caption.triplets} <= {
            t.name for t in tools if t.active
        }
        assert bool(caption.triplets) == any(tool.active for tool in tools)


def test_it_words_a_combination_that_no_caption_has(model, synthetic):
    tools = Instrument("clipper", BOX, True), Instrument("scissors", BOX, True)
    (caption,) = model.caption(only(synthetic, *tools))
    assert caption.text not in {scene.caption for scene in synthetic.scenes}
    assert [claim[:2] for claim in caption.triplets] == [("clipper", "clip"), ("scissors", "cut")]
    parser = TripletParser(synthetic.vocabulary)
    assert {scene.supports for scene in caption.evidence} == parser.parse(caption.text).triplets
    assert all(scene.supports in parser.parse(scene.caption).triplets for scene in caption.evidence)


def test_a_new_scene_in_memory_changes_the_answer_but_no_weight(model, synthetic, tmp_path, cli):
    text, hook = "A hook is cutting the artery", Instrument("hook", BOX, True, "cut", "artery")
    assert model.caption(only(synthetic, hook)).captions[0].text != text
    model.remember(only(synthetic, hook, caption=text, sequence="lesson")).save(tmp_path / "more")
    larger = load_model(tmp_path / "more")
    (caption,) = larger.caption(only(synthetic, hook))
    assert (caption.text, caption.evidence[0].id) == (text, "lesson/0")
    np.testing.assert_equal(larger.captioner.weights(), model.captioner.weights())

    added = cli(
        "remember", tmp_path / "more", synthetic.path, "--split", "all", "--out", tmp_path / "all"
    )
    assert "remembers 73 scenes" in added.out
    assert not load_model(tmp_path / "all").caption(synthetic).records()[0]["held_out"]


def test_a_model_that_cannot_learn_from_memory_says_so(synthetic):
    with pytest.raises(SurgscribeError, match="must be trained again"):
        train_tiny(synthetic, "grac", epochs=1).remember(synthetic)


def test_neighbours_count_only_within_reach(synthetic):
    model = train_tiny(synthetic, "grounded", {"calibration_folds": 0}, inputs="visual")
    apart = changed(synthetic, lambda scene: replace(scene, time=scene.time * 100))
    alone = [
        model.caption(replace(synthetic, scenes=(scene,)), "all").captions[0]
        for scene in synthetic.select("test")
    ]
    assert list(model.caption(apart)) == alone
    assert list(model.caption(synthetic)) != alone


def test_captions_that_state_nothing_are_refused(synthetic):
    data = changed(synthetic, lambda scene: replace(scene, caption="Lovely weather"), "train")
    with pytest.raises(SurgscribeError, match="No training caption states a triplet"):
        train(data, model="grounded")


def test_the_least_expected_loss_is_not_always_the_likeliest():
    a, b, c = (Triplet(name, "cut", "duct") for name in "abc")
    sets = likely_sets([{a: 0.5, None: 0.5}, {b: 0.75, None: 0.25}], lambda facts: 1)
    assert sets == pytest.approx(
        {frozenset([a, b]): 3 / 7, frozenset([b]): 3 / 7, frozenset([a]): 1 / 7}
    )
    scene = [
        Hypothesis(frozenset([c]), "the suction is clearing some blood", 0.4),
        Hypothesis(frozenset([a]), "a hook is cutting the cystic duct", 0.31),
        Hypothesis(frozenset([b]), "a hook is cutting the cystic artery", 0.29),
    ]
    assert best_hypotheses([scene], [option.text for option in scene], 0) == [scene[1]]


def test_calibration_corrects_overconfidence():
    random = np.random.default_rng(0)
    chances = random.uniform(0.4, 1, 6000)
    holds, cues = random.random(6000) < chances**3, [Cues(chance, 3, 3) for chance in chances]
    table = fit_table(cues[:3000], holds[:3000], seed=0)
    calibrated = [confidence(table, entry) for entry in cues[3000:]]
    assert (
        calibration_error(calibrated, holds[3000:])
        < 0.04
        < 0.25
        < calibration_error(chances, holds)
    )


def test_calibration_measures_by_hand():
    said, holds = [0.92, 0.98, 0.2, 1.0], [1, 0, 0, 1]
    assert calibration_error(said, holds) == pytest.approx((0.9 + 0.2) / 4)
    assert brier_score(said, holds) == pytest.approx((0.08**2 + 0.98**2 + 0.2**2) / 4)


@pytest.mark.parametrize(("inputs", "at_least"), [("layout", 5.9), ("labelled", 7.5)])
def test_cross_validated_score_on_endovis(real_data, tmp_path, inputs, at_least):
    (plan := tmp_path / "plan.toml").write_text(
        'protocol = "leave-one-out"\nseeds = [1]\nmethods.grounded.settings.calibration_folds = 0\n'
        'report = [{kind = "scores", title = "", '
        'metrics = ["cider_d", "instrument_hallucination"]}]'
    )
    report = Study(plan, real_data / "endovis18", tmp_path / "out", inputs=inputs).run()
    ((_, cider_d, hallucination),) = report.tables[1].rows
    assert cider_d.mean >= at_least
    assert hallucination.mean == 0
