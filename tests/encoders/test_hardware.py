import itertools
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from surgscribe.encoders.hardware import side_by_side


def torch_threads(_=None):
    """The numbers of PyTorch, OpenMP and MKL in the calling thread."""
    found = re.findall(r"(?:get_num|get_max)_threads\(\) : (\d+)", torch.__config__.parallel_info())
    return set(map(int, found))


def blas_threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def in_a_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


@pytest.fixture(autouse=True)
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    with threadpool_limits(3, "blas"):
        yield
    torch.set_num_threads(before)


def test_only_the_workers_are_held_to_one_thread():
    together = threading.Barrier(3, timeout=60)

    def job(_):
        together.wait()
        return torch_threads() | blas_threads()

    for numbers in side_by_side(job, range(6)):
        assert numbers == {1}
        assert torch_threads() == in_a_new_thread(torch_threads) == {3}
    assert torch_threads() == in_a_new_thread(torch_threads) == blas_threads() == {3}


def test_maps_may_overlap_fail_or_be_left():
    first, second = (side_by_side(blas_threads, itertools.count()) for _ in range(2))
    next(first), next(second)
    first.close()
    assert [next(second) for _ in range(8)] == [{1}] * 8
    with pytest.raises(ZeroDivisionError):
        list(side_by_side(lambda number: 1 / number, [1, 0]))
    del second
    assert blas_threads() == {3}


def test_results_come_in_order_and_few_items_are_taken_ahead():
    items = itertools.count()
    assert list(itertools.islice(side_by_side(str, items), 5)) == list("01234")
    assert next(items) <= 5 + 3


def test_results_do_not_depend_on_the_number_of_threads():
    def sums(seed):
        numbers = np.random.default_rng(seed).normal(size=(4, 200_000))
        tensor = torch.from_numpy(numbers).float()
        return tensor.sum().item(), (tensor @ tensor.T).tolist(), numbers[0] @ numbers[1]

    on_three = list(side_by_side(sums, range(4)))
    torch.set_num_threads(1)
    with threadpool_limits(1, "blas"):
        assert on_three == list(map(sums, range(4)))
