import numpy as np
import pytest
from scipy.special import expit

from surgscribe.core.logistic import Linear
from surgscribe.core.scene import Instrument, Labelled, Scene
from surgscribe.perception.calibration import Calibration, Cues
from surgscribe.perception.card import PerceptionCard
from surgscribe.scoring.calibration import calibration_error

CARD = PerceptionCard("", "", ("hook",), ("cut", "hold"), ("duct", "gut", "liver"))


def cues_of(random, count=1):
    shapes = (count, 5), (count, 2, 5), (count, 2, 3, 4)
    zeros = np.zeros(count, np.intp)
    return Cues(zeros, zeros, zeros, *(random.normal(0, 2, s).astype(np.float32) for s in shapes))


def frames(count, videos=3, **known):
    """A hook is there far less often than its score says."""
    random = np.random.default_rng(0)
    for at in range(count):
        cues = cues_of(random)
        is_there = random.random() < expit(cues.instrument[0, 0] / 2 - 1)
        tools = (Instrument("hook", None, True, "cut", "duct"),) * int(is_there)
        yield cues, Scene("", str(at % videos), at, tools, labelled=Labelled(**known))


def is_default(level, name):
    return np.array_equal(level.weights, getattr(Calibration(), name).weights)


@pytest.mark.parametrize("seed", range(20))
def test_chances_never_rise_with_the_level(seed):
    random = np.random.default_rng(seed)
    levels = (Linear(random.normal(0, 3, (n, 1)), random.normal(0, 3, 1)) for n in (5, 5, 4))
    there, acts, targets = Calibration(*levels).chances(cues_of(random, 9))
    assert 0 <= targets.min() <= there.max() <= 1
    assert (acts.sum(axis=1) <= there + 1e-6).all()
    assert (targets.sum(axis=2) <= acts + 1e-6).all()


def test_it_mends_scores_that_are_too_sure():
    every = list(frames(4000))
    fitted = Calibration.stored(Calibration.fit(every[:1500], CARD).weights())

    def error(calibration):
        chances = [calibration.chances(cues)[0][0] for cues, _ in every[1500:]]
        return calibration_error(chances, [bool(scene.instruments) for _, scene in every[1500:]])

    assert error(fitted) < 0.05 < 0.2 < error(Calibration())


@pytest.mark.parametrize(
    ("options", "untaught"),
    [
        ({}, 0),
        ({"actions": False}, 2),
        ({"instruments": False}, 3),
        ({"unknown_classes": frozenset(["hook"])}, 3),
        ({"videos": 1}, 3),
    ],
)
def test_a_level_learns_only_from_its_labels_in_several_videos(options, untaught):
    fitted = Calibration.fit(list(frames(60, **options)), CARD)
    assert sum(map(is_default, fitted, fitted._fields)) == untaught
