"""What must hold for every captioner in the registry."""

from dataclasses import replace
from functools import cache

import pytest

from surgscribe.captioning import CAPTIONERS, load_model
from surgscribe.core.parser import TripletParser
from surgscribe.core.scene import Box, Instrument
from tests.scenes import changed, train_tiny, with_instruments

BLIND = [
    (name, inputs) for name in CAPTIONERS if name != "template" for inputs in ("visual", "layout")
]
EVERY = [*BLIND, *((name, "labelled") for name in ("template", "lookup", "grounded", "grac"))]


@pytest.fixture(scope="module")
def trained(synthetic):
    return cache(lambda name, inputs: train_tiny(synthetic, name, inputs=inputs))


def other_action(tool):
    other = "cut" if tool.action != "cut" else "grasp"
    return replace(tool, action=other, target="artery") if tool.active else tool


def other_class(tool):
    return replace(tool, name="hook" if tool.name != "hook" else "scissors")


@pytest.mark.parametrize(("name", "inputs"), BLIND)
def test_captions_ignore_what_the_input_withholds(trained, synthetic, name, inputs):
    """Every scene of the sequence changes, so this covers each query and its neighbours."""
    model = trained(name, inputs)
    changes = [
        with_instruments(other_action),
        lambda scene: replace(scene, caption="A hook is cutting the artery"),
        lambda scene: replace(scene, caption=None),
        *[with_instruments(other_class)] * (inputs == "visual"),
    ]
    expected = model.caption(synthetic).captions
    for change in changes:
        assert model.caption(changed(synthetic, change)).captions == expected


@pytest.mark.parametrize("name", ["grac", "grounded", "lookup"])
def test_those_changes_do_show_where_the_input_has_them(trained, synthetic, name):
    for inputs, change in (("labelled", other_action), ("layout", other_class)):
        model, other = trained(name, inputs), changed(synthetic, with_instruments(change))
        assert model.caption(other).captions != model.caption(synthetic).captions


@pytest.mark.parametrize(("name", "inputs"), EVERY)
def test_a_moved_folder_gives_the_same_captions(trained, synthetic, tmp_path, name, inputs):
    model = trained(name, inputs)
    model.save(tmp_path / "here")
    moved = load_model((tmp_path / "here").rename(tmp_path / "thère"), "cpu")
    assert moved.caption(synthetic) == model.caption(synthetic)
    assert {file.suffix for file in (tmp_path / "thère").iterdir()} == {".json", ".safetensors"}


@pytest.mark.parametrize(("name", "inputs"), EVERY)
def test_triplets_are_the_captions_own_and_evidence_is_from_training(
    trained, synthetic, name, inputs
):
    parser = TripletParser(synthetic.vocabulary)
    training = {scene.id: scene.caption for scene in synthetic.select("train")}
    predictions = trained(name, inputs).caption(synthetic)
    assert tuple(caption.id for caption in predictions) == synthetic.splits["test"]
    for caption in predictions:
        assert {claim[:3] for claim in caption.triplets} == parser.parse(caption.text).triplets
        assert all(0 <= claim.confidence <= 1 for claim in caption.triplets)
        assert all(training[scene.id] == scene.caption for scene in caption.evidence)


@pytest.mark.parametrize(("name", "inputs"), [case for case in EVERY if case[1] != "visual"])
def test_scenes_of_any_size_are_captioned(trained, synthetic, name, inputs):
    model = trained(name, inputs)
    crowd = tuple(
        Instrument("grasper", Box(at / 10, 0, at / 10 + 0.1, 0.5), True, "grasp", "organ")
        for at in range(9)
    )
    for instruments in ((), crowd[:2], crowd):
        data = changed(
            synthetic, lambda scene, tools=instruments: replace(scene, instruments=tools)
        )
        assert all(caption.text for caption in model.caption(data))


@pytest.mark.parametrize("name", ["grac", "grounded"])
def test_training_sequences_are_not_presented_as_held_out(trained, synthetic, caplog, name):
    records = trained(name, "layout").caption(synthetic, "synthetic_1,test").records()
    assert {(r["sequence"], r["held_out"]) for r in records} == {
        ("synthetic_1", False),
        ("synthetic_4", True),
    }
    assert "trained on synthetic_1" in caplog.text
