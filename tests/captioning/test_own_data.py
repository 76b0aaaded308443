"""Users' own scenes, from the file to the score."""

from dataclasses import replace

import numpy as np
import pytest

import surgscribe
from surgscribe.captioning.corpus import Reference
from surgscribe.captioning.graphs import Recipe
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.parser import TripletParser
from surgscribe.core.vocabulary import load_vocabulary
from surgscribe.scoring import tokenize
from tests.scenes import changed, read_lines, write_lines

KNIFE = {"name": "knife (left)", "action": "cut", "target": "mesh"}
TACKER = {"name": "tacker", "action": "fix", "target": "mesh"}


def scenes(path, *frames):
    """Each frame is a sequence, a list of instruments, and optionally a caption."""
    records = [
        {"id": f"{sequence}/{at}", "instruments": tools, "caption": next(iter(caption), None)}
        for at, (sequence, tools, *caption) in enumerate(frames)
    ]
    return write_lines(path, records)


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("A hook isn't dissecting the liver", {}),
        ("A grasper. A hook is cutting the gut", {("hook", "cut", "gut"): (3, 5, 7)}),
        (
            "A hook (new) cuts liver, gut",
            {("hook", "cut", "liver"): (1, 5, 6), ("hook", "cut", "gut"): (1, 5, 7)},
        ),
    ],
)
def test_training_reads_the_facts_that_scoring_does(text, facts):
    parser = TripletParser(load_vocabulary("cholect50"))
    assert Reference.read(text, tokenize(text), parser).facts == facts


def test_a_test_file_that_lacks_an_instrument_still_shows_its_hallucination(tmp_path):
    training = scenes(tmp_path / "train.jsonl", ("a", [KNIFE, TACKER]), ("b", [KNIFE, TACKER]))
    test = scenes(tmp_path / "test.jsonl", ("c", [KNIFE]))
    for name, hallucination in (("constant", 0.5), ("grounded", 0)):
        surgscribe.train(training, model=name).caption(test).save(out := tmp_path / f"{name}.jsonl")
        assert read_lines(out)[0]["caption"].startswith("The knife (left) is cutting the mesh")
        scores = surgscribe.score_files(out, test, "factual")
        assert scores["instrument_hallucination"] == hallucination


def test_no_reference_is_invented_for_an_unlabelled_action_and_a_dash_is_none(tmp_path):
    file = scenes(tmp_path / "a.jsonl", ("a", [KNIFE]), ("b", [{"name": "tacker", "active": True}]))
    assert [bool(scene.caption) for scene in surgscribe.read_scenes(file).scenes] == [True, False]
    file = scenes(tmp_path / "b.jsonl", ("a", [KNIFE], "It cuts"), ("a", [KNIFE], "-"))
    assert [scene.labelled.caption for scene in surgscribe.read_scenes(file).scenes] == [
        True,
        False,
    ]


def test_an_active_instrument_is_never_called_idle(tmp_path):
    grasper = {"name": "grasper", "action": "retract", "target": "liver"}
    hook = {"name": "hook", "action": "dissect", "target": "liver"}
    text = "A grasper is retracting the liver"
    lessons = [("a", [grasper, {"name": "hook"}], f"{text} while a hook is idle")] * 31
    training = scenes(tmp_path / "train.jsonl", *lessons, *[("b", [grasper, hook], text)] * 30)
    model = surgscribe.train(training, inputs="labelled")
    (caption,) = model.caption(scenes(tmp_path / "test.jsonl", ("c", [grasper, hook])))
    assert caption.text == text


def test_scenes_with_nothing_active_name_the_cause(tmp_path):
    with pytest.raises(SurgscribeError, match="No instrument in the training scenes is active"):
        surgscribe.train(scenes(tmp_path / "a.jsonl", ("a", [{"name": "hook"}], "A hook cuts")))


def test_sequences_may_have_commas_in_their_names(tmp_path):
    names = ["Case 1, left", "Case 1", "Case 2, left"]
    data = surgscribe.read_scenes(
        scenes(tmp_path / "a.jsonl", *((name, [KNIFE]) for name in names))
    )
    chosen = data.select("Case 1, left, Case 2, left")
    assert [scene.sequence for scene in chosen] == ["Case 1, left", "Case 2, left"]


def test_a_neighbour_without_features_is_passed_over(synthetic):
    def bare(scene):
        return replace(scene, caption=None, features=None) if scene.time == 3 else scene

    model = surgscribe.train(changed(synthetic, bare, "train"), inputs="visual")
    assert len(model.captioner.corpus.examples) == len(synthetic.splits["train"]) - 3


def test_without_boxes_the_order_in_the_file_still_does_not_reach_a_visual_graph(
    synthetic, tmp_path
):
    scene = next(s for s in synthetic.scenes if [t.active for t in s.instruments] == [True, True])
    scene = replace(scene, instruments=tuple(replace(t, box=None) for t in scene.instruments))
    turn, edges = [0, 2, 1], np.load(str(scene.features).replace("_node_", "_edge_"))
    np.save(tmp_path / "a_node_features.npy", np.load(scene.features)[turn])
    np.save(tmp_path / "a_edge_features.npy", edges[turn][:, turn])
    turned = replace(scene, features=tmp_path / "a_node_features.npy")
    first, second = Recipe("visual", features="files").build([scene, turned], synthetic.vocabulary)
    np.testing.assert_array_equal(first.nodes, second.nodes)
