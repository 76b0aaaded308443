import itertools
import math

import numpy as np
import pytest
import torch

from surgscribe.captioning.neighbours import Neighbours
from surgscribe.captioning.neural.beam import beam_search
from surgscribe.captioning.neural.decoder import DecoderStepper
from surgscribe.captioning.neural.words import START
from tests.scenes import tiny_job, train_tiny

END = 0


class Toy:
    """A decoder from a function that gives the next word's chances for a scene and a prefix."""

    def __init__(self, chances, scenes):
        self.chances, self.scenes = chances, list(scenes)
        self.prefixes = [[()] for _ in self.scenes]

    def step(self, words):
        rows = zip(self.prefixes, words.tolist(), strict=True)
        self.prefixes = [[(*p, word) for p, word in zip(*row, strict=True)] for row in rows]
        pairs = zip(self.scenes, self.prefixes, strict=True)
        return torch.tensor([[self.chances(s, p[1:]) for p in beams] for s, beams in pairs]).log()

    def keep(self, scenes, beams):
        self.prefixes = [
            [self.prefixes[s][b] for b in row] for s, row in zip(scenes, beams, strict=True)
        ]
        self.scenes = [self.scenes[scene] for scene in scenes]


def search(chances, scenes, width, max_length=4, penalty=0.8):
    limits = {"width": width, "max_length": max_length, "length_penalty": penalty}
    return beam_search(Toy(chances, scenes), len(scenes), start=9, end=END, **limits)


def random_chances(scene, prefix):
    return np.random.default_rng([scene, len(prefix), *prefix]).dirichlet([0.6] * 3).tolist()


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize(("width", "word", "chance"), [(1, 1, 0.30), (2, 2, 0.36)])
def test_a_wider_beam_finds_the_better_ending(batch, width, word, chance):
    table = {(): [0, 0.6, 0.4], (1,): [0.5, 0.25, 0.25], (2,): [0.9, 0.05, 0.05]}
    for found in search(lambda _, prefix: table[prefix], range(batch), width, max_length=2):
        assert found.words == [word]
        assert math.exp(sum(found.log_probabilities)) == pytest.approx(chance)


@pytest.mark.parametrize("penalty", [0, 0.8, 2])
def test_a_beam_wide_enough_equals_exhaustive_search(penalty):
    def score(scene, words):
        chances = (random_chances(scene, words[:at])[word] for at, word in enumerate(words))
        return sum(map(math.log, chances)) / len(words) ** penalty

    captions = [
        (*words, END)[:4] for n in range(5) for words in itertools.product((1, 2), repeat=n)
    ]
    for scene, found in enumerate(search(random_chances, range(20), width=24, penalty=penalty)):
        best = max(captions, key=lambda words: score(scene, words))
        assert found.words == [word for word in best if word != END]


def test_a_result_does_not_depend_on_the_batch():
    alone = [search(random_chances, [scene], width=2)[0] for scene in range(20)]
    assert search(random_chances, range(20), width=2) == alone


def test_real_captions_do_not_depend_on_the_batch(synthetic):
    model = train_tiny(synthetic, settings={"width": 32}, inputs="layout", epochs=20)
    together = [caption.text for caption in model.caption(synthetic)]
    model.captioner.scenes_at_once = 1
    assert [caption.text for caption in model.caption(synthetic)] == together
    assert len(set(together)) > 1


@pytest.mark.parametrize("name", ["grac", "transformer", "m2", "aoa", "get", "sgt"])
@torch.no_grad()
def test_decoding_step_by_step_equals_decoding_at_once(synthetic, name):
    captioner = tiny_job(synthetic, name).captioner()
    captioner.weights_changed()
    memory, _ = captioner.remember(captioner.corpus.graphs[::20], Neighbours([]))
    captions = [(START, 5, 4, 6), (START, 5, 4, 6), (START, 7, 3, 3)]
    expected = captioner.network.decoder(captions, memory).log_softmax(1).view(3, 4, -1)
    stepper = DecoderStepper(captioner.network.decoder, memory)
    for place, words in enumerate(torch.tensor(captions).T):
        torch.testing.assert_close(stepper.step(words[:, None])[:, 0, 3:], expected[:, place, 3:])
