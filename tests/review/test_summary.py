import pytest
from hypothesis import given
from hypothesis import strategies as st

from surgscribe.core.scene import UNSPECIFIED, Triplet
from surgscribe.core.timeline import Segment
from surgscribe.review.summary import summarise
from surgscribe.review.wording import clock, label, length
from tests.review import timelines
from tests.review.timelines import CLIP, CUT, FREE, RETRACT, segment, stating, timeline


def texts(*segments, most=10, **changes):
    return [sentence.text for sentence in summarise(timeline(segments, **changes), most)]


def test_a_sentence_for_each_phase_and_one_for_what_is_not_described():
    sentences = summarise(timelines.short())
    assert [(s.start, s.end) for s in sentences] == [(0, 2), (2, 4), (4, 9), (10, 12)]
    assert [s.text for s in sentences[1:3]] == [
        "Not described for 2 s.",
        "Clipping and cutting, 5 s: a clipper is clipping the cystic duct (2 s) "
        "and a pair of scissors is cutting the cystic artery (2 s).",
    ]


def test_work_that_states_no_triplet_is_not_called_idle():
    unread = segment(0, 10, CLIP).model_copy(update={"triplets": ()})
    assert texts(unread) == ["Over 10 s."]
    assert texts(segment(0, 10)) == ["Over 10 s: no instrument is active."]


@pytest.mark.parametrize("with_phases", [True, False])
def test_four_noisy_hours_come_down_to_their_four_parts(with_phases):
    sentences = summarise(timelines.operation(with_phases=with_phases))
    chapters = [s for s in sentences if not s.text.startswith("Not described")]
    assert [s.start for s in chapters] == pytest.approx([0, 3600, 7200, 10800], abs=60)
    assert len(sentences) == 5


def test_a_brief_phase_is_kept_but_a_brief_return_is_not():
    times = [0, 5000, 5010, 9000, 9020, 14000]
    segments = [segment(*times[i : i + 2], phase=phase) for i, phase in enumerate("acabc")]
    assert texts(*segments, kind="probe") == ["A, 2 h 30 min.", "B, 20 s.", "C, 1 h 23 min."]


def test_a_mixed_chapter_says_so():
    segments = segment(0, 40, phase="a"), segment(40, 60, phase="b")
    assert texts(*segments, most=1, kind="probe") == ["Mostly a, 40 s of 1 min."]


def test_sparse_frames_are_not_taken_for_a_duration():
    segments = segment(0, 1, phase="a"), segment(299, 300, phase="a")
    assert texts(*segments) == ["A, 2 s described over 5 min: no instrument is active."]


def test_a_second_fact_has_another_action():
    also_cut = Triplet("scissors", "cut", "cystic_duct")
    segments = [segment(0, 20, CLIP), segment(20, 50, CUT), segment(50, 90, also_cut)]
    assert texts(*segments, most=1) == [
        "Over 1 min 30 s: a clipper is clipping the cystic duct (20 s) "
        "and a pair of scissors is cutting the cystic duct (40 s)."
    ]


def test_classes_without_phrases_or_targets():
    fact = Triplet("needle_driver", "suture", UNSPECIFIED)
    assert texts(segment(0, 5, fact, caption="")) == ["Over 5 s: needle driver suture (5 s)."]


def test_it_says_no_more_than_the_statements_and_names_its_doubts():
    assert [sentence.text for sentence in summarise(timelines.cautious())] == [
        "Gallbladder dissection, 4 s: a grasper is retracting the gallbladder (4 s) "
        "and a hook is dissecting (4 s, unsure).",
        "Gallbladder packaging (unsure), 4 s: "
        "two graspers (2 s) and a hook (2 s, very unsure) are in view.",
        "Gallbladder extraction, 4 s: nothing can be said for sure for most of it.",
    ]


@pytest.mark.parametrize(
    ("with_target", "with_action", "said"),
    [
        (60, 90, "a hook is dissecting the gallbladder (1 min)"),
        (20, 90, "a hook is dissecting (1 min 30 s)"),
        (2, 5, "a hook is in view (1 min 40 s)"),
    ],
)
def test_a_fact_is_as_exact_as_most_of_its_statements(with_target, with_action, said):
    segments = [
        stating(0, with_target, "", ("hook dissect gallbladder", 0.9)),
        stating(with_target, with_action, "", ("hook dissect", 0.9)),
        stating(with_action, 100, "", ("hook", 0.9)),
    ]
    assert texts(*segments, most=1) == [f"Over 1 min 40 s: {said}."]


@pytest.mark.parametrize(
    ("work", "end", "more"),
    [(1, 300, ""), (1, 8, ""), (20, 100, "; a clipper is clipping the cystic duct (20 s)")],
)
def test_a_stretch_that_is_mostly_idle_says_so(work, end, more):
    segments = segment(0, work, CLIP, phase="a"), segment(work, end, phase="a")
    assert texts(*segments) == [f"A, {length(end)}: no instrument is active for most of it{more}."]


def test_a_caption_that_names_the_phase_is_not_repeated():
    assert texts(stating(0, 9, "Wound closure", phase="wound_closure")) == ["Wound closure, 9 s."]


def test_nothing_described():
    assert texts() == []
    missed = Segment(start=0, end=5, status="blank"), Segment(start=5, end=15, status="unfamiliar")
    assert texts(*missed) == [
        "Not described for 10 s: the longest of 2 such stretches (15 s in all)."
    ]


@given(
    st.lists(
        st.tuples(
            st.floats(1e-4, 500),
            st.sampled_from([None, "a", "b"]),
            st.lists(st.sampled_from([RETRACT, CLIP, FREE]), unique=True),
        ),
        min_size=1,
        max_size=30,
    ),
    st.integers(1, 10),
)
def test_chapters_are_few_and_cover_everything(parts, most):
    segments, time = [], 0
    for seconds, phase, triplets in parts:
        segments.append(segment(time, time := time + seconds, *triplets, phase=phase))
    sentences = summarise(timeline(segments), most)
    assert len(sentences) <= most
    assert [0, *(s.end for s in sentences)] == [*(s.start for s in sentences), time]


def test_wording():
    assert [clock(t) for t in (59.9, 245, 3845)] == ["0:59", "4:05", "1:04:05"]
    assert [length(t) for t in (0, 0.2, 59.7, 245, 3590, 3845)] == [
        *("0 s", "under 1 s", "1 min", "4 min 5 s", "1 h", "1 h 4 min")
    ]
    names = ("cystic_duct", "cystic-duct", "CysticDuct", "x-ray_arm", "LigaSure 2", "__x__")
    assert [label(name).lower() for name in names] == [
        *["cystic duct"] * 3,
        *("x-ray arm", "ligasure 2", "__x__"),
    ]


def test_two_of_a_class_are_counted():
    seen = RETRACT.levels()[0]
    assert texts(segment(0, 8, seen, seen), segment(8, 10, seen), most=1) == [
        "Over 10 s: two graspers are in view (8 s)."
    ]
    assert "two graspers are retracting" in texts(segment(0, 10, RETRACT, RETRACT))[0]
    assert "one of two graspers is retracting" in texts(segment(0, 10, RETRACT, seen))[0]
    assert "two" not in texts(segment(0, 2, seen, seen), segment(2, 10, seen), most=1)[0]
