"""Choose the device and the precision that this machine runs fastest."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits

from surgscribe.core.errors import SurgscribeError


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or a GPU where there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise SurgscribeError(f"Device {name!r} cannot be used here. Try --device cpu.") from error


@contextmanager
def one_thread_each() -> Iterator[int]:
    """Yield the number of PyTorch's threads, for the caller to run that many jobs side by side.

    For a small model that is faster, as NumPy's and PyTorch's idle threads no longer spin against
    each other, and its results no longer depend on the number of cores.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield threads
    finally:
        torch.set_num_threads(threads)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 runs in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def has_onednn(device: torch.device) -> bool:
    """Whether oneDNN's products are there, with the x86 vectors that make 8-bit ones fast."""
    vectors = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return device.type == "cpu" and vectors and hasattr(torch.ops.onednn, "qlinear_pointwise")
