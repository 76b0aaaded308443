from unittest import mock

import pytest
import torch
from torch.nn import functional

from surgscribe.encoders import kernels, onednn
from surgscribe.encoders.kernels import Kernels

CPU = torch.device("cpu")
TOLERANCE = {"float32": 1e-5, "bfloat16": 0.02}
pytestmark = pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="needs x86 AVX2"
)


@pytest.fixture(params=TOLERANCE)
def precision(request):
    if request.param == "bfloat16" and not kernels.has_fast_bfloat16(CPU):
        pytest.skip("needs bfloat16 in hardware")
    return request.param


@pytest.fixture(autouse=True)
def untried():
    onednn._passes_trial.cache_clear()
    yield
    onednn._passes_trial.cache_clear()


def error(precision, function, *arguments, swapped=True, **options):
    exact = function(*arguments, **options).detach()
    chosen = Kernels(CPU, precision)
    with mock.patch.object(onednn, "linear", wraps=onednn.linear) as private:
        for _ in range(2):  # The second call takes the packed weights.
            with chosen.running():
                fast = function(*arguments, **options)
    assert private.call_count == 2 * swapped
    assert fast.shape == exact.shape
    return float((fast - exact).norm() / exact.norm())


@pytest.mark.parametrize("shape", [(24,), (5, 24), (2, 5, 24), (2, 3, 5, 24)])
@pytest.mark.parametrize("bias", [True, False])
def test_a_linear_layer_takes_any_shape(precision, shape, bias):
    torch.manual_seed(0)
    layer = torch.nn.Linear(24, 7, bias=bias)
    assert error(precision, layer, torch.randn(shape)) < TOLERANCE[precision]


def test_a_linear_layer_takes_views_of_other_tensors(precision):
    torch.manual_seed(0)
    inputs, bias = torch.randn(5, 24, 3).transpose(1, 2), torch.randn(14)[::2]
    for weight in (torch.randn(24, 7).T, torch.nn.Parameter(torch.randn(7, 48)[:, ::2])):
        swapped = precision == "float32" or weight.requires_grad
        gap = error(precision, functional.linear, inputs, weight, bias=bias, swapped=swapped)
        assert gap < TOLERANCE[precision]


def missing(*_):
    raise AttributeError("no such operator")


def without_bias(input, weight, bias, real=onednn.linear):
    return real(input, weight)


@pytest.mark.parametrize("changed", [missing, without_bias])
def test_an_operator_that_is_missing_or_differs_is_not_used(precision, monkeypatch, changed):
    monkeypatch.setattr(onednn, "linear", changed)
    gap = error(precision, torch.nn.Linear(24, 7), torch.randn(5, 24), swapped=False)
    assert gap < TOLERANCE[precision]


@pytest.mark.parametrize("changed", [missing, lambda *_: torch.Tensor.sum])
def test_int8_is_offered_only_where_its_operators_work(monkeypatch, changed):
    assert kernels.runs_fast("half-int8", CPU)
    onednn._passes_trial.cache_clear()
    monkeypatch.setattr(onednn, "int8_product", changed)
    assert not kernels.runs_fast("half-int8", CPU)
