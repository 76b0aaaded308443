import numpy as np
import pytest
from safetensors.numpy import load, save

from surgscribe.perception.phase_order import PhaseOrder

OPERATION = [(0, 100), (1, 700), (2, 150), (3, 600), (4, 120)]


def video(visits):
    labels = np.repeat(*np.transpose(visits))
    return np.arange(len(labels), dtype=float), labels


def said(labels, phases=5, sure=0.9):
    return (sure * np.eye(phases) + (1 - sure) / phases)[labels]


def decoded(order, visits, phases=5):
    times, labels = video(visits)
    found, _ = order.decode(times, said(labels, phases), 1.0)
    return found[np.diff(found, prepend=-1) != 0].tolist()


@pytest.fixture(scope="module", params=[(1, 1), (3, 20), (20, 1)], ids=str)
def order(request):
    """From one video, from three with sparse labels, and from twenty."""
    count, step = request.param
    times, labels = video(OPERATION)
    return PhaseOrder.fit([(times[::step], labels[::step])] * count, 5)


def test_an_operation_does_not_end_in_its_first_phase(order):
    assert decoded(PhaseOrder.flat(5, 12), [*OPERATION, (0, 60)])[-1] == 0
    assert decoded(order, [*OPERATION, (0, 60)]) == [0, 1, 2, 3, 4]


def test_a_burst_out_of_order_is_dropped_and_a_long_return_is_kept(order):
    start, end = [*OPERATION[:3], (3, 300)], [(3, 300), (4, 120)]
    assert decoded(order, [*start, (1, 30), *end]) == [0, 1, 2, 3, 4]
    assert decoded(order, [*start, (1, 180), *end]) == [0, 1, 2, 3, 1, 3, 4]


@pytest.mark.parametrize("seconds", [1, 30])
@pytest.mark.parametrize("phase", range(5))
def test_a_clip_starts_anywhere(order, phase, seconds):
    assert decoded(order, [(phase, seconds)]) == [phase]


def test_a_clip_keeps_its_change_of_phase(order):
    assert decoded(order, [(1, 30), (2, 30)]) == [1, 2]


def test_phases_may_pass_unseen_in_a_gap(order):
    times, labels = video(OPERATION)
    seen = np.r_[0:60:3, 1200:1300:2, 1600, 1640]
    found, sure = order.decode(times[seen], said(labels[seen]), 1.0)
    assert found.tolist() == labels[seen].tolist()
    assert ((sure > 0.5) & (sure <= 1)).all()


def test_confidence_falls_where_frames_disagree(order):
    times, labels = video(OPERATION)
    _, sure = order.decode(times, said(labels), 1.0)
    assert sure[800] < 0.7 < 0.99 < sure[400]


@pytest.mark.parametrize("sure", [None, 0.4, 1.0])
def test_short_phases_of_short_videos_survive(sure):
    visits = [(0, 5), (1, 15), (2, 5), (3, 5)]
    times, labels = video(visits)
    predictions = sure and [said(labels, 4, sure)] * 3
    found, _ = PhaseOrder.fit([(times, labels)] * 3, 4, predictions).decode(
        times, said(labels, 4, sure or 0.7), 1.0
    )
    assert found.tolist() == labels.tolist()


def test_returns_that_training_shows_are_believed_sooner():
    returning = [(0, 100), (1, 300), (2, 40), (1, 300), (2, 40), (3, 600), (4, 120)]
    assert decoded(PhaseOrder.fit([video(returning)] * 9, 5), returning) == [0, 1, 2, 1, 2, 3, 4]
    assert decoded(PhaseOrder.fit([video(OPERATION)] * 9, 5), returning) == [0, 1, 2, 3, 4]


def test_clips_of_one_phase_each_and_missing_labels_teach_no_order():
    clips = [video([(phase, 30)]) for phase in (0, 1, -1)] + [video([(2, 9), (-1, 9)])]
    assert decoded(PhaseOrder.fit(clips, 5), [(2, 30), (0, 30)]) == [2, 0]


def test_a_phase_that_no_video_shows_may_still_be_said():
    videos = [video(OPERATION), video([(1, 1)]), video([(2, 30)])]
    order = PhaseOrder.fit(videos, 6, [said(labels, 6) for _, labels in videos])
    assert decoded(order, [(1, 300), (5, 300)], 6) == [1, 5]


def test_the_flat_rule_starts_anew_after_a_gap():
    chances, flat = said([0, 0, 0, 1]), PhaseOrder.flat(5, 12)
    assert flat.decode([0, 1, 2, 12], chances, 1)[0].tolist() == [0, 0, 0, 0]
    found, sure = flat.decode([0, 1, 2, 13], chances, 1)
    assert (found.tolist(), sure.tolist()) == ([0, 0, 0, 1], pytest.approx([0.92] * 4))
    assert len(flat.decode([], chances[:0], 1)[0]) == 0


def test_stored_weights_decode_alike(order):
    times, labels = video([*OPERATION, (2, 40)])
    for original in (order, PhaseOrder.flat(5, 3)):
        again = PhaseOrder.stored(load(save(original.weights())))
        assert np.array_equal(*(one.decode(times, said(labels), 1) for one in (original, again)))


def test_tmrnet(real_labels):
    root, videos = real_labels("tmrnet_predictions"), []
    for path in sorted((root / "gt-phase").iterdir()):
        truth, guess = (np.loadtxt(file, int) for file in (path, root / "phase" / path.name))
        videos.append((truth[:, 0] / 25, truth[:, 1], np.eye(7)[guess[:, 1]]))
    scores = []
    for training, test in ((videos[:20], videos[20:]), (videos[20:], videos[:20])):
        order = PhaseOrder.fit([one[:2] for one in training], 7, [one[2] for one in training])
        for times, truth, chances in test:
            found, _ = order.decode(times, chances, 1.0)
            scores.append([(found == truth).mean(), 1 + np.count_nonzero(np.diff(found))])
    accuracy, segments = np.mean(scores, axis=0)
    assert accuracy >= 0.915
    assert segments <= 8
