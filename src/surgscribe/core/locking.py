"""Let processes take turns. The system frees the lock of one that is killed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

logger = logging.getLogger(__name__)


@contextmanager
def holding(file: Path, wait: bool = True, writing: Path | None = None) -> Iterator[None]:
    """Hold a lock whose file goes with it. Without `wait`, one that is taken is a TimeoutError.

    If it is for `writing` something, the user is told of a long wait.
    """
    from filelock import FileLock  # It is slow to import, and many commands write nothing.

    file.touch()  # Where that fails, FileLock would wait for ever.
    lock = FileLock(file)
    try:
        held = lock.acquire(timeout=1 if wait else 0)
    except TimeoutError:
        if not wait:
            raise
        if writing:
            logger.info("Waiting for another process, which is writing %s.", writing)
        held = lock.acquire()
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # Whoever waits notices, and makes a new one.
                file.unlink()
