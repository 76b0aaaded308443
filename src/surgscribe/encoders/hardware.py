"""Choose the device and the precision that this machine runs fastest."""

import torch

from surgscribe.core.errors import SurgscribeError


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or a GPU where there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise SurgscribeError(f"Device {name!r} cannot be used here. Try --device cpu.") from error


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 runs in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def has_fast_int8(device: torch.device) -> bool:
    """Whether oneDNN's 8-bit products are there, and faster than float32."""
    vectors = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return device.type == "cpu" and vectors and hasattr(torch.ops.onednn, "qlinear_pointwise")
