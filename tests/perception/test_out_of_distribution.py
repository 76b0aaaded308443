import numpy as np
import pytest

from surgscribe.perception.out_of_distribution import Familiarity, Novelty, is_other_footage


def video(random, centre=0):
    """Each operation looks a little different from the others of its kind."""
    own = 3 * np.eye(16)[centre] + random.normal(0, 0.05, 16)
    return np.float32(own + random.normal(0, 0.15, (80, 16)))


@pytest.mark.parametrize("seed", range(5))
def test_a_new_operation_is_known_and_other_footage_is_not(seed):
    random = np.random.default_rng(seed)
    training, new, other = [video(random) for _ in range(5)], video(random), video(random, 1)
    familiarity = Familiarity.stored(Familiarity.fit(training).weights())
    assert familiarity.knows(new).mean() > 0.95
    assert not familiarity.knows(other).any()
    novelty = Novelty.fit(training)
    assert not is_other_footage(range(80), novelty.of(new))
    assert is_other_footage(range(80), novelty.of(other))


def test_few_or_identical_frames():
    one = video(np.random.default_rng(0))[:1]
    assert Familiarity.fit([one]).knows(one).all()
    assert Novelty.fit([one, one]) is None
    assert np.isfinite(Novelty.fit([one] * 3).of(one)).all()


def test_a_glance_must_be_more_novel_than_a_recording():
    assert not is_other_footage([], [])
    assert not is_other_footage([0], [1.25])
    assert is_other_footage(range(100), [1.25] * 100)
    assert not is_other_footage(range(100), [9] * 60 + [1] * 40)
