"""Run a frozen network in its precision, on the fastest kernels that the processor has.

PyTorch gives a processor's linear layers to MKL, which on AMD's AVX-512 reaches under half of
oneDNN's speed. The calls are swapped as they are made, so any network gains.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from surgscribe.encoders import onednn
from surgscribe.encoders.hardware import has_fast_bfloat16


def runs_fast(precision: str, device: torch.device) -> bool:
    """Whether a precision below float32 is worth using on a device."""
    if precision == "bfloat16":
        return has_fast_bfloat16(device)
    return onednn.can_run(precision, device)


class Kernels:
    """For one network, whose weights must not change."""

    def __init__(self, device: torch.device, precision: str, model: Any = None) -> None:
        self._before_gelu = _weights_before_gelu(model) if model else set()
        self._device, self._is_bfloat16 = device, precision == "bfloat16"
        products = "bfloat16" if self._is_bfloat16 else "float32"
        self._swaps = runs_fast(products, device) and onednn.can_run(products, device)
        self._packed: dict[Tensor, Tensor] = {}

    @contextmanager
    def running(self, rough: bool = False) -> Iterator[None]:
        """Only products go to bfloat16: sums and norms stay in float32, and so stay accurate.

        `rough` is faster still, but takes some frames below a cosine of 0.999.
        """
        linear = self._packed_linear if self._is_bfloat16 else onednn.linear
        swaps: dict[Any, Any] = {functional.linear: linear}
        if rough and self._is_bfloat16 and self._before_gelu:
            swaps[functional.linear] = partial(self._packed_linear, fuses=True)
            swaps[functional.gelu] = lambda activated, **_: activated
        if rough and self._is_bfloat16:
            swaps[functional.scaled_dot_product_attention] = _plain_attention
        with (
            torch.inference_mode(),
            torch.autocast(self._device.type, torch.bfloat16, enabled=self._is_bfloat16),
            ExitStack() as modes,
        ):
            if self._swaps:
                modes.enter_context(_Swapped(swaps))
            yield

    def _packed_linear(
        self, input: Tensor, weight: Tensor, bias: Tensor | None = None, fuses: bool = False
    ) -> Tensor:
        if not isinstance(weight, nn.Parameter):  # It is made anew in each pass.
            return functional.linear(input, weight, bias)
        if weight not in self._packed:
            self._packed[weight] = onednn.pack_bfloat16(weight.detach())
        gelu = fuses and weight in self._before_gelu
        return onednn.linear(input.bfloat16(), self._packed[weight], bias, gelu)


def _weights_before_gelu(model: Any) -> set[Tensor]:
    """Only for a network that is known to have no GELU elsewhere."""
    config = model.config
    if config.model_type != "dinov2" or config.hidden_act != "gelu" or config.use_swiglu_ffn:
        return set()
    return {layer.weight for name, layer in model.named_modules() if name.endswith("mlp.fc1")}


def adapt_to_low_precision(tower: nn.Module, precision: str) -> None:
    for name, module in list(tower.named_modules()):
        if type(module).__name__ in ("GELUTanh", "NewGELUActivation"):
            # The exact GELU is four times as fast, and differs by less than rounding does.
            tower.set_submodule(name, nn.GELU())
        elif isinstance(module, nn.MultiheadAttention) and precision == "bfloat16":
            # Left to autocast, its weights are copied for every token, which doubles SigLIP's time.
            module.bfloat16()


def _plain_attention(
    query: Tensor, key: Tensor, value: Tensor, *more: Any, **options: Any
) -> Tensor:
    """A picture at a time, so that its weights stay in the processor's cache."""
    scale = options.get("scale") or query.shape[-1] ** -0.5
    is_plain = not more and options.get("attn_mask") is None and not options.get("is_causal")
    if not (is_plain and query.ndim == 4 and query.shape == key.shape):
        return functional.scaled_dot_product_attention(query, key, value, *more, **options)
    parts = zip(query.bfloat16() * scale, key.bfloat16().mT, value.bfloat16(), strict=True)
    with torch.autocast("cpu", enabled=False):
        return torch.stack([torch.bmm(q, k).softmax(dim=-1).bmm(v) for q, k, v in parts])


class _Swapped(TorchFunctionMode):
    def __init__(self, swaps: dict[Any, Any]) -> None:
        super().__init__()
        self._swaps = swaps

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._swaps.get(func, func)(*args, **(kwargs or {}))
