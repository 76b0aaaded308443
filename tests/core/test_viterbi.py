import itertools
import tracemalloc

import numpy as np
import pytest

from surgscribe.core.viterbi import forward_backward, viterbi


@pytest.mark.parametrize("change", [0, 0.3, 5])
def test_viterbi_finds_the_cheapest_of_all_paths(change):
    costs = np.random.default_rng(0).random((4, 10))

    def cost(path):
        return costs[range(4), path].sum() + change * np.count_nonzero(np.diff(path))

    assert tuple(viterbi(costs, change)) == min(itertools.product(range(10), repeat=4), key=cost)


def test_viterbi_of_nothing_and_of_one_step():
    assert viterbi([], 1) == []
    assert viterbi([np.array([2, 1, 3])], 1) == [1]


def test_viterbi_keeps_about_a_bit_for_each_cost():
    states, truth = np.arange(400), np.arange(4000) // 10
    tracemalloc.start()
    path = viterbi((states != state for state in truth), 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert path == truth.tolist()
    assert peak < len(states) * len(truth) / 2


def test_forward_backward_sums_over_all_paths():
    random = np.random.default_rng(0)
    likelihoods, transitions = random.random((4, 3)), random.dirichlet(np.ones(3), (3, 3))
    expected = np.zeros((4, 3))
    for path in itertools.product(range(3), repeat=4):
        moves = transitions[range(3), path[:-1], path[1:]]
        expected[range(4), path] += likelihoods[range(4), path].prod() * moves.prod()
    found = forward_backward(likelihoods, list(transitions))
    assert found == pytest.approx(expected / expected.sum(1, keepdims=True))
