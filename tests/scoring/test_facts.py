import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.vocabulary import Vocabulary
from surgscribe.scoring import score_captions

VOCABULARY = Vocabulary(
    "toy",
    instruments={"hook": ["hook"], "grasper": ["grasper"], "clipper": ["clipper"]},
    actions={"cut": ["cutting"], "hold": ["holding"]},
    targets={"liver": ["liver"], "duct": ["duct"]},
)


def facts(predictions, references, **options):
    return score_captions(predictions, references, "factual", vocabulary=VOCABULARY, **options)


def test_every_factual_metric_on_a_worked_example():
    frames = [
        ("grasper holding liver and hook cutting duct", "hook cutting duct, grasper holding liver"),
        ("clipper cutting duct", "hook cutting duct"),
        ("hook holding duct", "hook cutting duct and grasper holding liver"),
        ("hook cutting liver", "hook cutting duct"),
    ]
    scores = facts(*zip(*frames, strict=True), instruments=[["Hook", "grasper"]] * 4)
    assert dict(scores) == pytest.approx(
        {
            "exact_set": 1 / 4,
            "triplet_precision": 2 / 5,
            "triplet_recall": 2 / 6,
            "triplet_f1": 4 / 11,
            "instrument_hallucination": 1 / 5,
            "wrong_instrument": 1 / 5,
            "wrong_action": 1 / 4,
            "wrong_target": 1 / 4,
        }
    )


def test_an_idle_instrument_in_view_is_wrong_but_not_hallucinated():
    scores = facts(["hook cutting duct"], ["grasper holding duct"], instruments=[["hook"]])
    assert (scores["wrong_instrument"], scores["instrument_hallucination"]) == (1, 0)


def test_the_closest_reference_counts():
    scores = facts(["hook cutting duct"], [["grasper holding liver", "hook cutting duct"]])
    assert (scores["exact_set"], scores["instrument_hallucination"]) == (1, None)


def test_unread_text_is_counted_and_shown():
    scores = facts(["smoke rises"] * 2, ["hook cutting duct"] * 2)
    assert scores.unread == {"predictions": {"smoke rises": 2}, "references": {}}
    assert "'smoke rises' (2)" in str(scores)
    assert (scores["triplet_precision"], scores["triplet_f1"]) == (None, 0)


def test_a_built_in_vocabulary_is_used_only_where_it_reads_every_reference():
    surgical = ["A monopolar curved scissor cutting kidney tissue"]
    assert "vocabulary:endovis18" in score_captions(surgical, surgical, "factual").signature
    with pytest.raises(SurgscribeError, match="--vocabulary"):
        score_captions(surgical * 2, [*surgical, "a cat on a mat"], "factual")
