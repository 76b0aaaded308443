import pytest
import torch
from torch.nn import functional

from surgscribe.encoders.kernels import Kernels

CPU = torch.device("cpu")
TOLERANCE = {"float32": 1e-5, "bfloat16": 0.02}
pytestmark = pytest.mark.parametrize("precision", TOLERANCE)


def error(precision, function, *arguments, **options):
    exact = function(*arguments, **options).detach()
    kernels = Kernels(CPU, precision)
    for _ in range(2):  # The second call takes the packed weights.
        with kernels.running():
            fast = function(*arguments, **options)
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
        assert error(precision, functional.linear, inputs, weight, bias=bias) < TOLERANCE[precision]
