"""Predicted scenes against labels: by hand, and against other implementations."""

from itertools import product

import numpy as np
import pytest

from surgscribe.core.scene import UNSPECIFIED, Box, Claim, Instrument, Labelled, Scene
from surgscribe.scoring.evaluation import Evaluation
from surgscribe.scoring.scenes import NothingToScore, score_scenes
from surgscribe.scoring.workflow import Task, score_workflow


def tool(text, box=None, confidence=1.0):
    name, action, target = [*text.split(), None, None][:3]
    return Instrument(name, box, bool(action), action, target, confidence)


def truth(*tools, video="a", **fields):
    return Scene("", video, 0, tuple(map(tool, tools)), **fields)


def said(*statements, confidence=0.9, **fields):
    tools = tuple(tool(text, confidence=confidence) for text in statements)
    claims = tuple(Claim(*one.triplet, confidence) for one in tools)
    return Scene("", "", 0, tools, triplets=claims, candidates=tools, **fields)


WORKING = truth("hook dissect duct", "grasper retract liver", "clipper")


@pytest.mark.parametrize(
    ("statements", "precision", "coverage"),
    [
        (["hook dissect duct", "grasper retract liver"], 1, 1),
        (["hook", "grasper"], 1, 1 / 3),
        (["hook dissect"], 1, 1 / 3),
        (["hook dissect liver"], 0, 0),  # A wrong target spoils the rest.
        (["hook retract liver"], 0, 0),  # One triplet must have all its parts.
        (["clipper"], 1, 0),  # An idle one is in view, and has nothing to cover.
        (["clipper clip"], 0, 0),
        (["hook", "hook dissect", "hook dissect liver", "scissors"], 1 / 2, 1 / 3),
        ([], None, 0),
    ],
)
def test_precision_and_coverage(statements, precision, coverage):
    scores = score_scenes([said(*statements)], [WORKING])
    assert scores.get("statement_precision") == precision
    assert scores["statement_coverage"] == pytest.approx(coverage, abs=1e-6)


def test_a_statement_covers_only_the_triplets_that_it_agrees_with():
    two = truth("grasper retract liver", "grasper grasp duct")
    assert score_scenes([said("grasper retract liver")], [two])["statement_coverage"] == 0.5


def test_calibration_and_the_floor():
    labels = [truth("hook dissect duct", phase="a")] * 3 + [truth("grasper", phase="b")]
    scores = score_scenes([said("hook", phase="b")] * 4, labels)
    assert scores["calibration_error"] == pytest.approx(0.9 - 0.75)
    assert (scores["phase_accuracy"], scores["phase_f1"]) == (0.25, 0.2)
    assert scores.floor["phase_accuracy"] == scores.floor["statement_precision"] == 0.75
    assert scores.floor["triplet_f1"] == pytest.approx(6 / 7)
    assert not [name for name in scores.floor if "calibration" in name]
    assert Evaluation.from_dict(scores.to_dict()).to_dict() == scores.to_dict()


def test_what_is_not_labelled_is_neither_scored_nor_wrong():
    prediction = [said("hook dissect duct", "grasper retract liver", phase="a")]

    def scores(*tools, **known):
        return score_scenes(prediction, [truth(*tools, labelled=Labelled(**known))])

    in_view = scores("hook", "grasper", actions=False)
    assert in_view.keys() == {"instrument_f1", "instrument_map", "calibration_error_instrument"}
    for partly in (
        scores("hook dissect duct", unknown_classes=frozenset(["grasper"])),
        scores("hook dissect", "grasper retract"),
    ):
        assert partly["statement_precision"] == partly["triplet_f1"] == 1
    with pytest.raises(NothingToScore):
        scores(instruments=False)


def test_map_and_its_components_equal_the_workflow_scores():
    random = np.random.default_rng(0)
    names = list(product(["hook", "grasper"], ["cut", "hold"], ["duct", "liver", "gut"]))
    task = Task("triplet", tuple(map(",".join, names)), multi_label=True)
    flags = {video: random.random((30, 12)) < np.linspace(0, 0.2, 12) for video in "abc"}
    chances = {video: random.random((30, 12)) + 0.4 * flags[video] for video in flags}
    labels, predicted = [], []
    for video in flags:
        for row, own in zip(flags[video], chances[video], strict=True):
            labels.append(truth(*map(" ".join, np.array(names)[row]), video=video))
            claims = (
                Claim(*name[:level], *[UNSPECIFIED] * (3 - level), chance)
                for name, chance in zip(names, own, strict=True)
                for level in (1, 2, 3)
            )
            predicted.append(Scene("", "", 0, alternatives=tuple(claims)))
    ours, theirs = score_scenes(predicted, labels), score_workflow(task, flags, chances)
    parts = {"i": "instrument", "v": "action", "t": "target"}
    assert ours["triplet_map"] == pytest.approx(theirs["map"], abs=1e-6)
    for short in ("i", "v", "t", "iv", "it"):
        name = "_".join(map(parts.get, short))
        assert ours[f"{name}_map"] == pytest.approx(theirs[f"map_{short}"], abs=1e-6)


def test_box_ap_equals_that_of_pycocotools():
    coco = pytest.importorskip("pycocotools.coco")
    from pycocotools.cocoeval import COCOeval

    random, frames = np.random.default_rng(0), range(60)

    def near(corner):
        return Box(*(corner := corner + random.normal(0, 0.03, 2)), *(corner + 0.2))

    places = [
        [(str(random.integers(3)), random.random(2) / 2) for _ in range(n % 4)] for n in frames
    ]
    true = [tuple(tool(name, near(at)) for name, at in own) for own in places]
    found = [tuple(tool(n, near(at), random.random()) for n, at in own * 2) for own in places]

    def rows(tools):
        listed = [(frame, one) for frame in frames for one in tools[frame]]
        return [
            {"id": id, "image_id": frame, "category_id": int(t.name), "score": t.confidence}
            | {"bbox": [*t.box[:2], t.box.width, t.box.height], "area": t.box.area, "iscrowd": 0}
            for id, (frame, t) in enumerate(listed, 1)
        ]

    labels = coco.COCO()
    labels.dataset = {"info": {}, "annotations": rows(true), "images": [{"id": n} for n in frames]}
    labels.dataset["categories"] = [{"id": n} for n in range(3)]
    labels.createIndex()
    theirs = COCOeval(labels, labels.loadRes(rows(found)), "bbox")
    # COCO reads the curve at 101 points. Ours is the area under all of it.
    theirs.params.iouThrs, theirs.params.recThrs = np.array([0.5]), np.linspace(0, 1, 10001)
    theirs.evaluate()
    theirs.accumulate()
    ours = score_scenes(
        [Scene("", "", 0, candidates=tools) for tools in found],
        [Scene("", "a", 0, tools) for tools in true],
    )["detection_ap50"]
    assert 0.2 < ours < 0.8
    assert ours == pytest.approx(theirs.eval["precision"][0, :, :, 0, -1].mean(), abs=2e-4)
