"""Work on the next frames while these are being used."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def map_ahead(
    function: Callable[[T], R],
    items: Iterable[T],
    ahead: int,
    threads: int | None = None,
    stopped: threading.Event | None = None,
) -> Iterator[R]:
    """Like `map`, on threads, holding at most `ahead` results that have not been used.

    `stopped` is set when the map ends, so that after Ctrl-C a long job can give up.
    """
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads or min(ahead, os.cpu_count() or 1, 8)) as pool:
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > ahead:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            if stopped:
                stopped.set()
