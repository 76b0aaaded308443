import random
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surgscribe import SurgscribeError
from surgscribe.core.timeline import Span
from surgscribe.core.vocabulary import BUILT_IN, ROLES
from surgscribe.review.library import Library, Request
from surgscribe.review.library.lexicon import Lexicon
from surgscribe.review.library.query import read_query
from surgscribe.review.library.terms import Term
from tests.review.libraries import BLANK, phrases_of, places, segment, write_recording

CALOT, CLIPPING, BED = "calot-triangle-dissection", "clipping-and-cutting", "gallbladder-dissection"
HOSTILE = 'x" OR 1=1; DROP TABLE terms; -- NEAR(zebra*) 100% [bold]<b>\x00'


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    laparoscopic = [
        segment("grasper grasp gallbladder 0.6", "hook dissect cystic_duct 0.9", phase=CALOT),
        segment("grasper retract liver 0.8", "hook dissect gallbladder 0.7", phase=BED),
        segment("clipper clip cystic_duct 0.5", idle=["grasper"], phase=CLIPPING),
        segment("clipper clip cystic_artery 0.9", maybe=["clipper clip cystic_duct 0.95"]),
        BLANK | {"caption": "clipper smoke", "phase": CALOT},
        segment("scissors cut cystic_duct 0.8", phase=CLIPPING),
        segment("irrigator aspirate fluid 0.9", caption="Thick smoke hides the liver"),
        segment("irrigator irrigate unspecified 0.4"),
        segment(idle=["hook"], phase=BED, caption="No instrument is active"),
        segment("grasper grasp gallbladder 0.7", caption=HOSTILE),
    ]
    write_recording(folder, "a", laparoscopic)
    robotic = [
        segment("clip_applier Clipping blood_vessels 0.7"),
        segment("suction Suction blood 0.6"),
        segment("prograsp_forceps Tool_Manipulation clip 0.8"),
    ]
    write_recording(folder, "r", robotic, phrases=phrases_of("endovis18"))
    phases = [
        segment(phase=name, caption=name, confidence=confidence)
        for name, confidence in [("Préparation", 0.9), ("CalotTriangleDissection", 0.8), ("P2", 1)]
    ]
    write_recording(folder, "p", phases, kind="probe", phrases={"phases": {"P2": ["closure"]}})
    return Library(folder)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("clipping the cystic duct", "a3 a2"),  # By chance, whether it is stated or not.
        ("the cystic duct is being clipped", "a3 a2"),
        ("clipper, clip, cystic_duct", "a3 a2"),
        ("cliping teh cystik dcut", "a3 a2"),
        ("grasper holds gall bladder", "a9 a0"),
        ("GRASPERS HELD GALLBLADDERS", "a9 a0"),
        ("clip applier", "a3 r0 a2"),  # Two vocabularies.
        ("ProGrasp", "r2"),
        ("prograsp manipulates a clip", "r2"),
        ("artery", "a3"),
        # The parts of two triplets, or of a triplet and a phase, make no hit.
        ("grasper dissecting gallbladder", ""),
        ("hook dissecting liver", ""),
        ("scissors clipping the cystic duct", ""),
        ("hook dissecting gallbladder", "a1"),
        ("grasper retracts liver while hook dissects gallbladder", "a1"),
        ("hook and grasper", "a1 a0"),
        ("scissors or hook on the cystic duct", "a0 a5"),
        ("cystic duct without the hook", "a3 a5 a2"),
        ("grasper isn't holding", "a2 a1"),
        ("irrigator", "a6 a7"),
        ("irrigates", "a7"),
        ("suction", "a6 r1 a7"),
        ("suctioning blood", "r1"),
        ("grasper", "a2 a1 a9 a0"),  # The idle one is the most clearly seen.
        ("idle grasper", "a2"),
        ("idle", "a8"),
        ("no instrument is active", "a8"),
        ("Calot triangle dissection", "p1 a0"),
        ("CalotTriangleDissection", "p1 a0"),
        ("calottriangledissection", "p1 a0"),
        ("dissection of Calot's triangle", "p1 a0"),
        ("hook dissecting in calot triangle dissection", "a0"),
        ("grasper during gallbladder dissection", "a1"),
        ("clipping and cutting", "a2 a5"),
        ("dissection", "a0 a1 p1 a8"),  # The action, then phases that have the word.
        ("dissection phase", "p1 a0 a1 a8"),
        ("dissecting the gallbladder", "a1 a8"),
        ("preparation", "p0"),
        ("closure", "p2"),
        ("smoke", "a6"),
        ("smoke irrigator", "a6"),
        ("smoke hook", ""),
        ("liver", "a1 a6"),
        ("zebra", "a9"),
        (HOSTILE, "a9"),
        ("*", ""),
        ("unspecified", ""),
    ],
)
def test_words_find(library, query, expected):
    assert places(hit for hit in library.search(query) if hit.match != "near") == expected


def test_near_hits_lack_the_target_and_then_the_action_too(library):
    hits = library.search("hook dissecting liver")
    assert {(hit.match, hit.stated) for hit in hits} == {("near", False)}
    assert [(places([hit]), hit.what, hit.score) for hit in hits] == [
        ("a0", "hook dissect", 0.9),
        ("a1", "hook dissect", 0.7),
        ("a8", "hook", 0.99),
    ]
    assert places(library.search("hook dissecting gallbladder")) == "a1 a0 a8"
    assert places(library.search("hook dissecting liver during gallbladder dissection")) == "a1 a8"
    assert not library.search(instrument="hook", action="dissect", target="liver")


@pytest.fixture(scope="module")
def statements(tmp_path_factory):
    """Segments that stop where the knowledge does, with chances at all three levels."""
    seen, dissecting = "hook unspecified unspecified", "hook dissect unspecified"
    liver, gut = "hook dissect liver", "hook dissect gut"
    segments = [
        segment(f"{seen} 0.9", maybe=[f"{dissecting} 0.6", f"{liver} 0.5", f"{gut} 0.005"]),
        segment(f"{dissecting} 0.85", maybe=[f"{seen} 0.99", f"{liver} 0.1", f"{gut} 0.2"]),
        segment(f"{liver} 0.8", maybe=[f"{gut} 0.5", "grasper retract liver 0.5"]),
        segment(maybe=[f"{seen} 0.3", f"{dissecting} 0.2"], idle=["hook"]),
        segment(f"{seen} 0.95"),
    ]
    segments = [own | {"caption": "Words"} for own in segments]
    return Library(write_recording(tmp_path_factory.mktemp("library"), "a", segments).parent)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("hook", "a1 0.99 s, a4 0.95 s, a0 0.9 s, a2 0.9 s, a3 0.3 p"),
        ("dissecting", "a2 0.9 s, a1 0.85 s, a0 0.6 p, a3 0.2 p"),
        ("liver", "a2 0.9 s, a0 0.5 p, a1 0.1 p"),
        ("hook dissecting gut", "a2 0.5 p, a1 0.2 p, a0 0.005 p, a3 0.2 n, a4 0.95 n"),
        ("hook on the liver", "a2 0.8 s, a0 0.5 p, a1 0.1 p, a4 0.95 n, a3 0.3 n"),
        ("hook and grasper", "a2 0.5 p"),
        ("hook not dissecting", "a4 0.95 s, a3 0.3 p"),
    ],
)
def test_segments_rank_by_the_chance_of_just_what_was_asked(statements, query, expected):
    hits = statements.search(query)
    assert ", ".join(f"{places([hit])} {hit.score} {hit.match[0]}" for hit in hits) == expected


def test_what_is_not_stated_shows_with_its_chance(statements, cli):
    printed = cli("search", statements.folder, "hook dissecting gut").out
    assert "(possible: hook dissect gut, under 1%)" in printed
    assert "(near: hook dissect, 20%)" in printed
    assert "3 of 3 matching segments, and 2 near ones." in printed
    alike = cli("search", statements.folder, "dissecting", "--like", "a@20").out
    assert "(possible: hook dissect, 60%)" in alike
    results = statements.find(Request("hook dissecting gut"))
    shown = [printed, alike, str(results), repr(results[-1]), results.to_pandas().to_csv()]
    assert "unspecified" not in "".join(shown)


def test_results_are_at_home_in_a_notebook(tmp_path):
    write_recording(tmp_path, "a", [segment("hook dissect liver 0.9")] * 500)
    results = Library(tmp_path).find(Request("hook", limit=400))
    assert repr(results[0]) == "<Hit a 0:00-0:10 0.90 'hook dissect liver'>"
    for hits in (results, Library(tmp_path).search("hook", limit=400)):
        assert (len(hits), hits[-1].start, len(repr(hits)) < 1000) == (400, 3990, True)
        assert hits.to_pandas()["start"].tolist() == [hit.start for hit in hits]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"instrument": "Clip Applier"}, "a3 r0 a2"),
        ({"instrument": "grasper", "action": "dissect"}, ""),
        ({"query": "gallbladder", "instrument": "hook"}, "a1"),
        ({"query": "dissecting", "instrument": "grasper"}, ""),
        ({"action": "holding", "target": "gall bladder"}, "a9 a0"),
        ({"phase": "Calot triangle dissection"}, "p1 a0"),
        ({"target": "cystic_duct", "phase": CLIPPING}, "a5 a2"),
        ({"action": "clip", "recording": "R/"}, "r0"),
        ({"recording": "a"}, "a0 a1 a2 a3 a5 a6 a7 a8 a9"),
        ({"query": "grasper", "limit": 2}, "a2 a1"),
    ],
)
def test_options_find(library, options, expected):
    assert places(library.search(**options)) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"instrument": "graspr"}, "Unknown instrument 'graspr'. Did you mean 'grasper'"),
        ({"phase": "hook"}, "Unknown phase 'hook'"),
        ({"recording": "z"}, "Unknown recording 'z'"),
        ({"query": " "}, "Nothing to search for"),
        ({"query": "hook", "limit": 0}, "at least 1"),
        ({"query": "clip " * 41}, "past the limit"),
    ],
)
def test_mistakes(library, options, message):
    with pytest.raises(SurgscribeError, match=message):
        library.search(**options)


def test_a_hit_says_what_matched(library):
    possible, stated = library.search("clip cystic duct", limit=2)
    assert (stated.match, stated.stated, stated.score) == ("stated", True, 0.5)
    assert (possible.match, possible.stated, possible.score) == ("possible", False, 0.95)
    assert possible.triplet == ("clipper", "clip", "cystic_duct")
    in_view = library.search("grasper")[0]
    assert (in_view.match, in_view.triplet, in_view.score) == ("related", None, 0.99)


def test_results_say_how_the_query_was_read(library, caplog):
    results = library.find(Request("quickly disecting the ureter with a hook", limit=1))
    assert results.read_as == ("instrument hook + action dissect",)
    assert results.not_understood == ("quickly", "ureter")
    assert results.corrected == {"disecting": "dissecting"}
    assert (results.total, len(results.hits)) == (2, 1)
    assert library.search("ureter", instrument="hook") == []
    assert "Not understood: 'ureter'" in caplog.text


def test_spans_give_phases_their_confidence_and_instruments_in_view(tmp_path):
    spans = {
        "phases": [Span(name="end", start=0, end=20, confidence=0.25)],
        "instruments": [Span(name="hook", start=10, end=20, confidence=0.75)],
    }
    write_recording(tmp_path, "a", [segment(phase="end")] * 2, **spans)
    assert [hit.score for hit in Library(tmp_path).search("end")] == [0.25, 0.25]
    assert [(hit.start, hit.score) for hit in Library(tmp_path).search("hook")] == [(10, 0.75)]


def test_class_names_that_hold_syntax_stay_text(tmp_path):
    names = ["'); DROP TABLE terms;--", "*", "%", "A"]
    write_recording(tmp_path, "a", [segment(phase=name) for name in names], kind="probe")
    for at, name in enumerate(names):
        assert places(Library(tmp_path).search(phase=name)) == f"a{at}"


@pytest.mark.parametrize("vocabulary", BUILT_IN)
def test_every_triplet_in_words_is_read_as_one_triplet(vocabulary):
    phrases = phrases_of(vocabulary)
    phases = [CALOT, CLIPPING, BED, "gallbladder-packaging", "cleaning-and-coagulation"]
    lexicon = Lexicon([phrases], [Term("phase", name) for name in phases])
    for names in product(*phrases.values()):
        worded = (phrases[role][name][0] for role, name in zip(ROLES, names, strict=True))
        for text in (" ".join(names), " ".join(worded)):
            readings = read_query(text, {}, lexicon).readings
            assert {len(reading.conditions) for reading in readings} == {1}, text
            assert any(r.conditions[0].accepts(Term("triplet", *names)) for r in readings), text


def test_the_ranking_is_that_of_a_plain_scan(tmp_path):
    rng, expected = random.Random(0), []
    for name in "cab":
        segments = []
        for at in range(300):
            stated, possible = (
                f"{tool} cut gut {rng.randrange(50) / 50}"
                for tool in rng.sample(["hook", "grasper", "bipolar"], 2)
            )
            segments.append(segment(stated, maybe=[possible]))
            ranks = [
                (-float(fact.split()[-1]), tier, name, at)
                for tier, fact in enumerate([stated, possible])
                if fact.startswith("hook")
            ]
            expected += ranks[:1]
        write_recording(tmp_path, name, segments)
    expected = [f"{name}{at}" for *_, name, at in sorted(expected)]
    for limit in (1, 12, 500, 5000):
        assert (
            places(Library(tmp_path).search("hook cuts", limit=limit)).split() == expected[:limit]
        )


WORDS = "hook clip not or and during phase the idle duct calot smoke dissection ' \" * \ud800"


@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=4), min_size=1, max_size=8))
def test_any_query_is_answered_without_a_rebuild(library, words):
    library.search("hook")
    before = (library.folder / "library.sqlite").stat().st_ctime_ns
    assert "a4" not in places(library.search(" ".join(words), recording="a"))
    assert (library.folder / "library.sqlite").stat().st_ctime_ns == before
