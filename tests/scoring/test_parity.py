"""The language metrics against pycocoevalcap, on each frame and in total."""

import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from benchmarks.synthetic_captions import synthetic_captions
from surgscribe.scoring import score_captions
from tests.scoring.oracle import coco_toolkit, needs_java, needs_toolkit

sentences = st.lists(st.sampled_from("abcde"), max_size=12).map(" ".join)
frames = st.tuples(sentences, st.lists(sentences, min_size=1, max_size=4))


def assert_same(scores, expected):
    for metric, (total, per_frame) in expected.items():
        assert scores[metric] == pytest.approx(total, abs=1e-9), metric
        assert scores.per_frame[metric] == pytest.approx(per_frame, abs=1e-9), metric


@pytest.fixture(scope="module")
def sgt(real_data):
    folder = real_data / "sgt_predictions"
    return [json.loads((folder / f"{n}.json").read_text()) for n in ("predictions", "references")]


@pytest.fixture(scope="module")
def oracle():
    meteor = coco_toolkit.Meteor()
    return lambda *sides: coco_toolkit.score(*map(coco_toolkit.tokenize, sides), meteor)


@needs_toolkit
@given(st.lists(frames, min_size=1, max_size=6))
def test_bleu_rouge_and_cider_on_random_corpora(corpus):
    assume(any(any(references) for _, references in corpus))  # Else the oracle's CIDEr crashes.
    predictions = {at: [text] for at, (text, _) in enumerate(corpus)}
    references = {at: texts for at, (_, texts) in enumerate(corpus)}
    scores = score_captions(predictions, references, "bleu,rouge_l,cider_d")
    assert_same(scores, coco_toolkit.score(predictions, references))


@needs_toolkit
def test_sgt_gives_the_reference_values(sgt):
    expected = [0.80295680, 0.76654034, 0.72999904, 0.69972747, 0.53593643, 0.83115463, 5.80437994]
    assert list(score_captions(*sgt, "language").values()) == pytest.approx(expected, abs=1e-8)


@needs_java
def test_sgt_agrees_on_each_frame(sgt, oracle):
    assert_same(score_captions(*sgt), oracle(*sgt))


@needs_java
def test_varied_english_agrees_on_each_frame(oracle):
    predictions, references = synthetic_captions(1000, references=1)
    several = synthetic_captions(300, references=4, seed=1)
    for side, more in zip((predictions, references), several, strict=True):
        side |= {f"several {id}": texts for id, texts in more.items()}
        # Long enough to overflow the beam and a 64-bit mask of words.
        for start in range(0, 200, 20):
            side[f"long {start}"] = [" ".join(side[str(start + at)][0] for at in range(12))]
        side["end"] = ["the end"]
    predictions["empty"], references["empty"] = ["?"], ["a hook"]
    expected = oracle(predictions, references)
    assert_same(score_captions(predictions, references, "language"), expected)
