"""The one place that calls PyTorch's private oneDNN operators.

The public routes are slower, and there is none for these 8-bit products. As any release may change
a private operator, each is tried once against the public result, and left unused if it fails.
"""

import logging
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

logger = logging.getLogger(__name__)

ZERO = 128
"""The unsigned byte that stands for 0."""
_USUAL_ROWS = 256


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None, gelu: bool = False) -> Tensor:
    bias = None if bias is None else bias.contiguous()  # oneDNN ignores its strides.
    then, kind = ("gelu", "none") if gelu else ("none", "")
    output: Tensor = torch.ops.mkldnn._linear_pointwise(input, weight, bias, then, [], kind)
    return output


def pack_bfloat16(weight: Tensor) -> Tensor:
    """A weight for `linear`, in the order in which oneDNN reads it."""
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16(), _USUAL_ROWS)
    return packed


def int8_product(weight: Tensor, steps: Tensor) -> Callable[[Tensor], Tensor]:
    """Multiplies rows of unsigned bytes by signed bytes, with a step for each output."""
    packed = torch.ops.onednn.qlinear_prepack(weight, None)
    zeros = torch.zeros(len(weight), dtype=torch.long)
    return lambda rows: torch.ops.onednn.qlinear_pointwise(
        rows, 1.0, ZERO, packed, steps, zeros, None, 1.0, 0, torch.float32, "none", [], ""
    )


def can_run(precision: str, device: torch.device) -> bool:
    """Whether the operators for a precision work, with the x86 vectors that make them fast."""
    vectors = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return device.type == "cpu" and vectors and _passes_trial(precision.removeprefix("half-"))


@cache
def _passes_trial(precision: str) -> bool:
    random = torch.Generator().manual_seed(0)
    rows, weight = (torch.randint(-60, 60, (n, 64), generator=random).float() for n in (9, 48))
    bias = torch.linspace(100, 9000, len(weight))
    try:
        if precision == "int8":
            steps = bias / 1000
            result = int8_product(weight.to(torch.int8), steps)((rows + ZERO).to(torch.uint8))
            result = result / steps + bias
        elif precision == "bfloat16":
            # GELU(x) - GELU(-x) is x.
            packed, halves = pack_bfloat16(weight), rows.bfloat16()
            result = linear(halves, packed, bias, True) - linear(-halves, packed, -bias, True)
            result = (result + linear(halves, packed, bias)) / 2
        else:
            result = linear(rows, weight, bias)
        expected = functional.linear(rows.double(), weight.double(), bias.double())
        error = float((result - expected).norm() / expected.norm())
    except (AttributeError, RuntimeError, TypeError):
        error = float("inf")
    if not (passes := error < (1e-2 if precision == "bfloat16" else 1e-5)):
        logger.debug("This PyTorch's oneDNN operators for %s are missing or differ.", precision)
    return passes
