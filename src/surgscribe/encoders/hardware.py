"""Choose the device and the precision that this machine runs fastest."""

import ctypes
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import torch
from threadpoolctl import ThreadpoolController

from surgscribe.core.errors import SurgscribeError
from surgscribe.video.pipeline import map_ahead

T = TypeVar("T")
R = TypeVar("R")


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or a GPU where there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise SurgscribeError(f"Device {name!r} cannot be used here. Try --device cpu.") from error


def side_by_side(
    function: Callable[[T], R], items: Iterable[T], stopped: threading.Event | None = None
) -> Iterator[R]:
    """Like `map`, on as many workers as PyTorch has threads, each computing on one thread.

    For a small model that is faster, as idle threads no longer spin against each other, and its
    results no longer depend on the number of cores. In all other threads PyTorch stays as it is.
    """
    libraries = ThreadpoolController()
    openmp = libraries.select(user_api="openmp")
    # PyTorch has MKL built in, where threadpoolctl does not see it.
    limit_mkl = getattr(ctypes.CDLL(torch._C.__file__), "MKL_Set_Num_Threads_Local", None)

    def on_one_thread(item: T) -> R:
        # `torch.set_num_threads` would also set the number for every thread made later.
        torch.get_num_threads()  # A thread's first call sets its numbers, so it must come first.
        openmp.limit(limits=1)
        if limit_mkl:
            limit_mkl(1)
        return function(item)

    workers = torch.get_num_threads()
    with _BLAS.held_to_one_thread(libraries):
        yield from map_ahead(on_one_thread, items, workers, threads=workers, stopped=stopped)


class _SharedBlas:
    """NumPy's OpenBLAS has one number for all threads, even in `openblas_set_num_threads_local`.

    So the first map lowers it and the last one restores it, in whatever order they end.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._limit = threading.RLock(), 0, ExitStack()

    @contextmanager
    def held_to_one_thread(self, libraries: ThreadpoolController) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limit.enter_context(libraries.select(user_api="blas").limit(limits=1))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.close()


_BLAS = _SharedBlas()


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 runs in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())
