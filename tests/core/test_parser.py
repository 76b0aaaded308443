import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.parser import TripletParser
from surgscribe.core.scene import UNSPECIFIED, Triplet
from surgscribe.core.vocabulary import BUILT_IN, load_vocabulary

PARSER = TripletParser(load_vocabulary("endovis18"))
BIPOLAR, PROGRASP, SCISSORS = "bipolar_forceps", "prograsp_forceps", "monopolar_curved_scissors"
PROBE, HANDLES = "ultrasound_probe", "Tissue_Manipulation"
CUTS, RETRACTS = (SCISSORS, "Cutting", "kidney"), (BIPOLAR, "Retraction", "kidney")
SENSES = (PROBE, "Ultrasound_Sensing", "blood_vessels")


@pytest.mark.parametrize(
    ("caption", "triplets"),
    [
        ("A monopolar curved scissor cutting kidney tissue", [CUTS]),
        ("SCISSORS CUT THE KIDNEY.", [CUTS]),
        ("monopolar_curved_scissors are cutting kidney", [CUTS]),
        ("A bipolar\u3000forcep retractng kidney tissue", [RETRACTS]),
        ("bipolar forceps are retracting kidney, scissors are cutting kidney", [RETRACTS, CUTS]),
        # The scoring tokenizer drops commas.
        ("bipolar forceps are retracting kidney scissors are cutting kidney", [RETRACTS, CUTS]),
        ("kidney is being retracted by bipolar forceps and scissors cut kidney", [RETRACTS, CUTS]),
        (
            "A bipolar, a prograsp and a suction are manipulating kidney tissue",
            [(name, HANDLES, "kidney") for name in (BIPOLAR, PROGRASP, "suction")],
        ),
        ("A bipolar is looping kidney tissue with the suture", [(BIPOLAR, "Looping", "kidney")]),
        (
            "An ultrasound probe is sensing vessels under the control of a prograsp and a bipolar",
            [SENSES, (PROGRASP, "Tool_Manipulation", PROBE), (BIPOLAR, "Tool_Manipulation", PROBE)],
        ),
        ("scissors cut kidney and an ultrasound probe is sensing vessels", [CUTS, SENSES]),
        ("A prograsp manipulating an ultrasound probe", [(PROGRASP, "Tool_Manipulation", PROBE)]),
        # "Suction" is also the name of an action.
        (
            "scissors cut kidney and a suction is suctioning blood",
            [CUTS, ("suction", "Suction", "blood")],
        ),
        ("A clip applier clips a clip", [("clip_applier", "Clipping", "clip")]),
        ("A bipolar grasps and retracts kidney", [(BIPOLAR, "Grasping", "kidney"), RETRACTS]),
        ("bipolar forceps are idle, scissors are cutting", [(SCISSORS, "Cutting", UNSPECIFIED)]),
        ("No instrument is active", []),
    ],
)
def test_reads_the_whole_caption(caption, triplets):
    parsed = PARSER.parse(caption)
    assert parsed.triplets == set(triplets)
    assert parsed.unread == ()


@pytest.mark.parametrize(
    ("caption", "triplets", "unread"),
    [
        ("scissors gently cut the left kidney", [CUTS], ["gently", "left"]),
        # The second verb must not be given to the scissors.
        ("scissors cut kidney and a hook is grasping kidney", [CUTS], ["hook is grasping kidney"]),
        ("scissors are not cutting kidney", [], ["scissors are not cutting kidney"]),
        ("no scissors cut kidney", [], ["no scissors cut kidney"]),
        ("scissors cannot cut kidney", [], ["scissors cannot cut kidney"]),
        ("a bipolar is in front and scissors cut kidney", [CUTS], ["bipolar is in front"]),
        # One letter from "looping", but a word of its own.
        ("a bipolar is looking", [], ["bipolar is looking"]),
        ("手术", [], ["手术"]),
    ],
)
def test_shows_what_it_cannot_read(caption, triplets, unread):
    parsed = PARSER.parse(caption)
    assert parsed.triplets == set(triplets)
    assert list(parsed.unread) == unread


def test_counts_mentions_and_names_typos():
    parsed = PARSER.parse("A prograsp and a prograsp manipulatnig an ultrasound probe")
    assert parsed.mentions == (PROGRASP, PROGRASP, PROBE)
    assert parsed.corrected == (("manipulatnig", "manipulating"),)


@pytest.mark.parametrize("name", BUILT_IN)
@given(data=st.data())
def test_reads_back_whatever_the_vocabulary_words(name, data):
    vocabulary = load_vocabulary(name)
    reserved = {target for targets in vocabulary.only_on.values() for target in targets}
    acts = [
        (action, target)
        for action in vocabulary.actions
        for target in vocabulary.only_on.get(action, vocabulary.targets)
        if action != HANDLES or target not in reserved
    ]
    facts = st.builds(
        lambda instrument, act: Triplet(instrument, *act),
        st.sampled_from(list(vocabulary.instruments)),
        st.sampled_from(acts),
    )
    triplets = data.draw(st.frozensets(facts, max_size=4))
    parsed = TripletParser(vocabulary).parse(vocabulary.word(triplets))
    assert (parsed.triplets, parsed.unread) == (triplets, ())


@given(
    st.lists(
        st.sampled_from(
            ["bipolar", "clip", "suture", "and", ",", "by", "with", "probe", "cuts", "not", "xyzzy"]
        )
    )
)
def test_never_drops_an_unknown_word(words):
    unread = " ".join(PARSER.parse(" ".join(words)).unread)
    assert unread.count("xyzzy") == words.count("xyzzy")


def test_reads_every_real_caption_and_finds_the_papers_46_sets(endovis, real_data):
    predicted = json.loads((real_data / "sgt_predictions" / "predictions.json").read_text())
    captions = {s.caption for s in endovis.scenes if s.caption} | {c for (c,) in predicted.values()}
    assert all(PARSER.parse(text).triplets and not PARSER.parse(text).unread for text in captions)
    assert len({PARSER.parse(scene.caption).triplets for scene in endovis.select("train")}) == 46


WHOLE = '[instruments]\nhook = ["a hook"]\n[actions]\ncut = ["cutting"]\n[targets]\ngut = ["gut"]\n'


def test_an_accent_reads_the_same_however_it_is_stored(tmp_path):
    (file := tmp_path / "mine.toml").write_text(WHOLE.replace('"gut"', '"v\u00e9sicule"'), "utf-8")
    parsed = TripletParser(load_vocabulary(file)).parse("a hook cuts the ve\u0301sicule")
    assert parsed.triplets == {("hook", "cut", "gut")}


def test_a_new_procedure_needs_only_a_file(tmp_path):
    (file := tmp_path / "mine.toml").write_text(WHOLE, encoding="utf-8-sig")
    parsed = TripletParser(load_vocabulary(file)).parse("The hook cuts the gut")
    assert parsed.triplets == {("hook", "cut", "gut")}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[instruments", "not valid TOML"),
        (WHOLE.replace("[targets]", "[target]"), "Did you mean 'targets'"),
        (WHOLE.replace('["a hook"]', '"a hook"'), "list of phrases"),
        (WHOLE + '[only_on]\ncut = ["liver"]', "'liver' without defining it"),
    ],
)
def test_a_bad_vocabulary_is_refused_by_name(tmp_path, text, cause):
    (file := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(SurgscribeError, match=rf"mine\.toml.*{cause}"):
        load_vocabulary(file)


def test_a_caption_that_loops_states_its_triplet_a_few_times_and_is_all_read():
    parser = TripletParser(load_vocabulary("cholect50"))
    parsed = parser.parse("hook and " * 500 + "hook " + "cutting and " * 500 + "cutting liver")
    assert (parsed.triplets, parsed.unread) == ({("hook", "cut", "liver")}, ())
    assert len(parsed.statements) == 16


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("name = 1979-05-27", "quotation marks around `name`"),
        (f"name = {'9' * 5000}", "not valid TOML"),
        (f"instruments.b = ['{'b ' * 300}']", "limit of 500 characters"),
    ],
    ids=["date", "digits", "phrase"],
)
def test_odd_values_in_a_vocabulary_are_refused(tmp_path, line, cause):
    roles = "instruments.a = ['a saw']\nactions.a = ['sawing']\ntargets.a = ['bone']\n"
    (tmp_path / "a.toml").write_text(roles + line)
    with pytest.raises(SurgscribeError, match=cause):
        load_vocabulary(tmp_path / "a.toml")
