"""Run a transformer's large linear layers in 8-bit integers, which x86 multiplies twice as fast.

A few channels of a transformer's activations are far larger than the rest, and plain rounding
drowns the others. So activations and weights are first turned by the same orthogonal (Hadamard)
matrix, which leaves their product as it is and spreads those channels out. Each token has its own
scale, so an image's result does not depend on the others in its batch, and no calibration data
is needed.
"""

import threading

import torch
from torch import Tensor, nn

from surgscribe.encoders.onednn import ZERO, int8_product

_BLOCK = 32
"""Channels that are turned together. More costs time and gains little."""


class Rounder(threading.local):
    """Rounds activations, once for the query, key and value layers that share them."""

    def __init__(self) -> None:
        turn = torch.ones(1, 1)
        while len(turn) < _BLOCK:
            turn = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), turn)
        # Without mixed signs, an offset common to a block would pile up in one channel.
        signs = torch.tensor([(-1.0) ** (0x9E3779B9 >> bit & 1) for bit in range(_BLOCK)])
        self._turn = signs[:, None] * turn / _BLOCK**0.5
        self._middle = torch.tensor(ZERO + 0.5)
        self._last: tuple[Tensor, Tensor, Tensor] | None = None

    def turn(self, rows: Tensor) -> Tensor:
        return rows.reshape(-1, _BLOCK).mm(self._turn).view(-1, rows.shape[-1])

    def __call__(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Unsigned bytes, and the step that one unit stands for in each row."""
        if self._last is None or self._last[0] is not inputs:
            rows = self.turn(inputs)
            reach = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
            steps = reach.clamp_(min=1e-20) / 127
            torch.addcmul(self._middle, rows, steps.reciprocal(), out=rows)
            self._last = inputs, rows.to(torch.uint8), steps
        return self._last[1:]


class Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear, rounder: Rounder) -> None:
        super().__init__()
        self._round = rounder
        weight = rounder.turn(layer.weight.detach())
        # Without VNNI, products are added in adjacent pairs in 16 bits. Keeping each pair of
        # weights within 128 rules out overflow.
        pairs = weight[:, 0::2] + weight[:, 1::2]
        reach = torch.maximum(weight.abs().amax(1), pairs.abs().amax(1))
        steps = reach.clamp(min=1e-20) / 127
        self._multiply = int8_product(weight.div_(steps[:, None]).round_().to(torch.int8), steps)
        self._bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        rows, steps = self._round(inputs)
        products = self._multiply(rows)
        torch.addcmul(self._bias, products, steps, out=products)
        return products.view(*inputs.shape[:-1], -1)


def convertible_layers(tower: nn.Module) -> dict[str, nn.Linear]:
    """The linear layers of the numbered blocks. Input layers and heads stay in float32."""
    return {
        name: layer
        for name, layer in tower.named_modules()
        if type(layer) is nn.Linear
        and layer.in_features % _BLOCK == 0
        and any(part.isdigit() for part in name.split("."))
    }


def convert_to_int8(tower: nn.Module, later_half: bool) -> None:
    """Convert all blocks, or only the later half, which is far more faithful.

    In its early blocks a vision transformer picks a few tokens and makes them very large.
    Rounding there tips that choice in some frames, which then stray from float32.
    """
    rounder, layers = Rounder(), list(convertible_layers(tower).items())
    for name, layer in layers[len(layers) // 2 if later_half else 0 :]:
        tower.set_submodule(name, Int8Linear(layer, rounder))
