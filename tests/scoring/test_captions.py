"""The Python API, including what users of other scorers have reported."""

import subprocess
import sys

import numpy as np
import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.scoring import cider_d, score_captions
from surgscribe.scoring.meteor import tables
from tests.scoring.oracle import needs_toolkit

A, B = "bipolar forceps is grasping kidney", "monopolar curved scissors are cutting tissue"


@needs_toolkit
@pytest.mark.parametrize(
    ("prediction", "reference", "expected"),
    [
        ("the cat is on the mat", "there is a cat on the mat", 0.380133),
        # NLTK's metric of the same name gives 0.6838.
        (
            "Alimentum is located in the city centre. It is not family-friendly.",
            "There is a place in the city centre, Alimentum, that is not family-friendly.",
            0.424851,
        ),
        ("the cat was sat on the mat", "the cat sat on the mat", 0.511956),
        ("", "", 0),
    ],
)
def test_meteor_is_version_1_5_without_java(prediction, reference, expected, monkeypatch):
    monkeypatch.setenv("PATH", "")
    scores = score_captions([prediction], [reference], "meteor", tokenizer="none")
    assert scores["meteor"] == pytest.approx(expected, abs=1e-6)
    assert "tokenizer:none|meteor:1.5" in scores.signature


def test_without_meteors_tables_the_rest_works_and_the_remedy_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pycocoevalcap", None)
    scores = score_captions([A, B], [A, B])
    assert (scores["meteor"], scores["rouge_l"]) == (None, 1)
    assert "surgscribe[meteor]" in str(scores)
    with pytest.raises(SurgscribeError, match=r"surgscribe\[meteor\]"):
        score_captions([A], [A], "meteor")


@needs_toolkit
def test_a_damaged_cache_is_rebuilt_and_an_unwritable_one_is_not_needed(tmp_path, monkeypatch):
    real = tables.load_tables()
    monkeypatch.setattr(tables, "_compile", lambda sources: real)
    load = tables._load.__wrapped__
    load(tmp_path, tmp_path / "cache")
    (tmp_path / "cache" / "bases.npy").write_bytes(b"cut short")
    load(tmp_path, tmp_path / "cache")
    assert np.array_equal(np.load(tmp_path / "cache" / "bases.npy"), real.bases)
    assert load(tmp_path, tmp_path / "cache" / "bases.npy" / "below a file") is real


@needs_toolkit
def test_meteor_refuses_a_caption_past_its_limit():
    with pytest.raises(SurgscribeError, match="2001 words"):
        score_captions(["word " * 2001], ["word"])


@pytest.mark.parametrize("captions", [[A], [A, A]])
def test_cider_of_zero_is_explained_and_a_corpus_cures_it(captions):
    scores = score_captions(captions, captions, "cider_d")
    assert scores["cider_d"] == 0
    assert "--cider-corpus" in scores.notes[0]
    cured = score_captions(captions, captions, "cider_d", cider_corpus=[A, B])
    assert (cured["cider_d"], cured.notes) == (pytest.approx(10), [])
    assert cured.signature != scores.signature


def test_the_references_as_a_corpus_change_nothing():
    predictions, references = [A, A, "cutting kidney"], [A, B, [A, B]]
    supplied = score_captions(predictions, references, "cider_d", cider_corpus=references)
    assert supplied["cider_d"] == pytest.approx(cider_d(predictions, references))


def test_cider_has_one_labelled_scale():
    scores = score_captions([A, B], [A, B], "cider_d")
    assert scores.to_dict()["cider_d"] == cider_d([A, B], [A, B]) == pytest.approx(10)
    assert "CIDEr-D  10.0000  0 to 10" in str(scores)


def test_punctuation_and_case_do_not_count_and_the_tokenizer_is_named():
    scores = score_captions(
        ["Forceps is idle, scissors are cutting."],
        ["forceps is idle scissors are cutting"],
        "BLEU-4, ROUGE-L",
    )
    assert dict(scores) == pytest.approx({"bleu4": 1, "rouge_l": 1})
    assert "tokenizer:coco" in scores.signature


@pytest.mark.parametrize("separator", [*"\n\r\x0b\x0c\x1c\x85\u2028\u2029\x00\ud800", " ||| "])
def test_no_character_shifts_captions_to_other_frames(separator):
    scores = score_captions([f"a{separator}b", A, B], ["c", A, B], "rouge_l")
    assert scores.per_frame["rouge_l"].tolist() == [0, 1, 1]


def test_dicts_pair_by_id():
    scores = score_captions({2: B, 1: [A]}, {1: A, 2: [A, B]}, "rouge_l")
    assert (scores["rouge_l"], scores.ids) == (1, ["1", "2"])


@pytest.mark.parametrize(
    ("predictions", "references", "message"),
    [
        ([A, B], [A], "2 predictions but references for 1"),
        (A, A, "list of captions"),
        ([A], [[[A]]], "Reference 1 is"),
        ([None], [A], "Prediction 1 is None"),
        ([A], [[]], "Reference 1 is"),
        ([[A, B]], [A], "more than one prediction"),
        ([], [], "no captions"),
        ({"x": A}, [A], "two dicts"),
        ({"x": A}, {"y": A}, "no prediction for 'y', and no reference for 'x'"),
    ],
)
def test_badly_shaped_input_is_explained(predictions, references, message):
    with pytest.raises(SurgscribeError, match=message):
        score_captions(predictions, references)


def test_an_unknown_metric_gets_a_suggestion():
    with pytest.raises(SurgscribeError, match="Did you mean 'cider_d'"):
        score_captions([A], [A], "cider")


def test_scoring_imports_nothing_heavy():
    program = (
        "import sys; from surgscribe.scoring import cider_d; cider_d(['a'], ['a']); "
        "sys.exit(bool({'torch', 'scipy', 'pycocoevalcap'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("near", "references"),
    [
        ("抓钳牵拉肝脏", ["抓钳正在牵拉胆囊。", "电钩正在分离胆囊管"]),
        ("鉗子が胆嚢を把持している", ["鉗子が胆嚢を牽引している。", "フックで胆嚢管を剥離する"]),
        ("Hook分离胆囊", ["hook正在分离胆囊管", "grasper牵拉肝脏"]),
        ("คีมกำลังจับตับ", ["คีมกำลังจับถุงน้ำดี", "ตะขอกำลังเลาะท่อน้ำดี"]),
    ],
)
def test_captions_without_spaces_are_scored_by_character(near, references):
    metrics = ["bleu1", "rouge_l", "cider_d"]
    same, close = (
        score_captions([a, references[1]], references, metrics) for a in (references[0], near)
    )
    assert dict(same) == pytest.approx({"bleu1": 1, "rouge_l": 1, "cider_d": 10})
    assert 0.4 < close.per_frame["rouge_l"][0] < 1
    assert "tokenizer:coco+characters" in close.signature
    assert "no spaces" in close.notes[0]


def test_words_that_are_already_apart_stay_words():
    scores = score_captions(["抓钳 牵拉 胆管"], ["抓钳 牵拉 胆囊"], "bleu1")
    assert (scores["bleu1"], scores.notes) == (pytest.approx(2 / 3), [])
    for references, tokenizer in ((["抓钳 牵拉 胆囊"], "coco"), (["抓钳牵拉胆囊"], "none")):
        scores = score_captions(["抓钳牵拉胆管"], references, "bleu1", tokenizer=tokenizer)
        assert "no spaces" in scores.notes[0]
