from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surgscribe.captioning.statements import Rule, caption_of, sentence, stated
from surgscribe.core.parser import TripletParser
from surgscribe.core.scene import UNSPECIFIED, Claim, Instrument, Scene, Triplet
from surgscribe.core.vocabulary import NOTHING_IN_VIEW, NOTHING_SURE, load_vocabulary

WORDS = load_vocabulary("cholect50")
PARSER = TripletParser(WORDS)
CHANCES = st.lists(st.floats(0, 1), min_size=3, max_size=3).map(lambda c: sorted(c, reverse=True))


def fact(text):
    return Triplet(*[*text.split(), UNSPECIFIED, UNSPECIFIED][:3])


def seeing(*chances):
    """A hook that may be dissecting the liver, with its chance at each level."""
    levels = fact("hook dissect liver").levels()
    claims = tuple(Claim(*one, chance) for one, chance in zip(levels, chances, strict=True))
    guess = Instrument("hook", None, True, "dissect", "liver", chances[0])
    return Scene("", "", 0, candidates=(guess,), alternatives=claims)


def level(chances, rule):
    return sum(claim.triplet.level for claim in stated(seeing(*chances), rule).triplets)


@pytest.mark.parametrize(
    ("chances", "least", "caption"),
    [
        ((0.99, 0.95, 0.9), None, "A hook is dissecting the liver"),
        ((0.99, 0.95, 0.3), None, "A hook is dissecting"),
        ((0.99, 0.4, 0.3), None, "A hook is in view"),
        ((0.45, 0.4, 0.3), None, NOTHING_SURE),
        ((0.1, 0.1, 0.1), None, NOTHING_IN_VIEW),
        ((0.45, 0.03, 0.01), 0, "A hook is dissecting the liver"),
        ((0.1, 0.1, 0.1), 0, NOTHING_IN_VIEW),
        ((0.99, 0.7, 0.69), 0.7, "A hook is dissecting"),
    ],
)
def test_a_statement_stops_where_the_knowledge_stops(chances, least, caption):
    assert caption_of(stated(seeing(*chances), Rule(min_confidence=least)), WORDS) == caption


@pytest.mark.parametrize(("chance", "start"), [(0.6, "A hook is"), (0.9, "Two hooks are")])
def test_a_count_has_to_be_sure(chance, start):
    scene = seeing(0.99, 0.98, 0.97)
    both = replace(scene.candidates[0], confidence=chance), *scene.candidates
    assert caption_of(stated(replace(scene, candidates=both), Rule(0)), WORDS).startswith(start)


@given(CHANCES, st.floats(0, 1), st.floats(0, 20), st.floats(0, 1))
def test_a_stricter_rule_never_says_more(chances, least, caution, more):
    assert level(chances, Rule(caution + 5 * more)) <= level(chances, Rule(caution))
    assert level(chances, Rule(0, least + more)) <= level(chances, Rule(0, least))


@given(CHANCES, st.floats(0, 20))
def test_what_is_not_stated_keeps_its_chance(chances, caution):
    scene = stated(before := seeing(*chances), Rule(caution))
    assert scene.chances == pytest.approx(before.chances, abs=1e-4)
    assert [tool.triplet for tool in scene.instruments] == [c.triplet for c in scene.triplets]
    assert all(claim.confidence >= 0.5 for claim in scene.triplets)


@pytest.mark.parametrize(
    ("facts", "text"),
    [
        (
            "hook, grasper retract liver, grasper retract liver",
            "Two graspers are retracting the liver and a hook is in view",
        ),
        ("grasper, hook", "A grasper and a hook are in view"),
        ("grasper, grasper retract", "One grasper is retracting and another grasper is in view"),
        (
            "grasper, grasper, grasper retract",
            "One grasper is retracting and two more graspers are in view",
        ),
    ],
)
def test_wording(facts, text):
    assert sentence(list(map(fact, facts.split(", "))), WORDS) == text


@pytest.mark.parametrize(
    ("one", "several"),
    [
        ("a bipolar forceps", "bipolar forceps"),
        ("a pair of scissors", "pairs of scissors"),
        ("the cautery", "cauteries"),
        ("a pouch", "pouches"),
        ("a compress", "compresses"),
        ("an assay", "assays"),
    ],
)
def test_plurals_are_written_and_read(one, several):
    words, facts = replace(WORDS, instruments={"tool": [one]}), [fact("tool retract")] * 3
    text = sentence(facts, words)
    assert text == f"Three {several} are retracting"
    parsed = TripletParser(words).parse(text)
    assert (parsed.triplets, parsed.unread) == (set(facts), ())


PARTS = (
    st.sampled_from(list(names)) for names in (WORDS.instruments, WORDS.actions, WORDS.targets)
)
FACTS = st.builds(Triplet, *PARTS).flatmap(lambda whole: st.sampled_from(whole.levels()))


@given(st.lists(st.tuples(FACTS, st.integers(1, 3)), min_size=1, max_size=4))
def test_the_parser_reads_back_what_is_stated(counted):
    facts = [one for one, count in counted for _ in range(count)]
    parsed = PARSER.parse(sentence(facts, WORDS))
    assert parsed.triplets == {one for one in facts if one.level > 1}
    assert not parsed.unread


@pytest.mark.parametrize("text", [NOTHING_SURE, NOTHING_IN_VIEW])
def test_saying_nothing_is_read_as_nothing(text):
    assert (PARSER.parse(text).triplets, PARSER.parse(text).unread) == (set(), ())
