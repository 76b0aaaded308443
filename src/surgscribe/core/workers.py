"""Run independent jobs, in this process or on the workers of a Dask cluster."""

import ctypes
import logging
import secrets
import sys
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from surgscribe.core.cache import cache_root, chosen_cache
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.version import __version__

J = TypeVar("J")
R = TypeVar("R")

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class JobLost(SurgscribeError):
    """The cluster could not finish a job. The message does not say which, so the caller should."""


def run_jobs(
    function: Callable[[J], R], jobs: Iterable[J], scheduler: str | None = None
) -> Iterator[tuple[J, R | SurgscribeError]]:
    """Yield each job with `function(job)` as it ends: here, or on the cluster at `scheduler`.

    A job that fails has a `SurgscribeError` in place of its result, and the others go on. That is
    the error it raised, or a `JobLost` if it kept killing workers or none was left.
    An unusable cluster raises `SurgscribeError`, and any other exception of a job is raised too.

    For a cluster, `function` must be importable, and jobs small and picklable, with absolute
    paths on a shared disk. A job whose worker dies is run again, so that must be harmless. Workers
    use the caller's cache, and what they log is logged here as each job ends.
    """
    if scheduler is None:
        memo = _Memo()
        for job in jobs:
            yield job, copy_context().run(_attempt, function, job, memo)
    else:
        yield from _on_cluster(function, jobs, scheduler, everywhere=False)


def ask_workers(function: Callable[[J], R], question: J, scheduler: str) -> list[R]:
    """Each worker's `function(question)`, for what depends on its hardware. A failure is raised."""
    answers = []
    for _, answer in _on_cluster(function, [question], scheduler, everywhere=True):
        if isinstance(answer, SurgscribeError):
            raise answer
        answers.append(answer)
    return answers


def load_once(load: Callable[..., R], *arguments: Hashable, **options: Hashable) -> R:
    """Inside a job: `load(*arguments, **options)`, called once by each process of the run.

    The threads of a worker share the value. The next `run_jobs` loads it anew, so a model that was
    trained again is never stale. Outside a job, nothing is kept.
    """
    memo = _memo.get() or _Memo()
    key = (load, arguments, frozenset(options.items()))
    with memo.lock:
        if key not in memo.values:
            memo.values[key] = load(*arguments, **options)
        value: R = memo.values[key]
    return value


class _Memo:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.values: dict[Hashable, Any] = {}


@dataclass(frozen=True)
class _Run:
    id: str
    cache: Path
    version: str


@dataclass(frozen=True)
class _Reply(Generic[R]):
    result: R | SurgscribeError
    notes: list[tuple[str, int, str]]


_memo: ContextVar[_Memo | None] = ContextVar("memo", default=None)
# The state of a worker's process.
_lock = threading.Lock()
_memos: dict[_Run, _Memo] = {}
_run_of_thread: dict[int, _Run] = {}


def _on_cluster(
    function: Callable[[J], R], jobs: Iterable[J], scheduler: str, everywhere: bool
) -> Iterator[tuple[J, R | SurgscribeError]]:
    try:
        from surgscribe.core.cluster import run_on_cluster
    except ImportError as error:
        raise SurgscribeError(
            "--scheduler needs Dask. Install it with: pip install -e 'path/to/surgscribe[cluster]'"
        ) from error
    run = _Run(secrets.token_hex(8), cache_root().absolute(), __version__)
    work = partial(_on_worker, run, function)
    with closing(run_on_cluster(work, jobs, scheduler, everywhere)) as ended:
        for job, reply in ended:
            if isinstance(reply, SurgscribeError):
                yield job, JobLost(str(reply))
                continue
            for name, level, message in reply.notes:
                logging.getLogger(name).log(level, "%s", message)
            yield job, reply.result


def _attempt(function: Callable[[J], R], job: J, memo: _Memo) -> R | SurgscribeError:
    _memo.set(memo)
    try:
        return function(job)
    except SurgscribeError as error:
        return SurgscribeError(str(error))  # Its traceback would keep the job's arrays alive.


def _on_worker(run: _Run, function: Callable[[J], R], job: J) -> _Reply[R]:
    if run.version != __version__:  # It joined after the cluster was checked.
        raise SurgscribeError(
            f"A worker has surgscribe {__version__}, and this command {run.version}. "
            "Start the workers from the same environment."
        )
    _reuse_freed_memory()
    context = copy_context()
    context.run(chosen_cache.set, run.cache)
    with _taking_part(run) as memo, closing(_Notes()) as notes:
        return _Reply(context.run(_attempt, function, job, memo), notes.taken)


def _reuse_freed_memory() -> None:
    """Dask has glibc hand every freed array back at once, which slows a network by a third."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)


@contextmanager
def _taking_part(run: _Run) -> Iterator[_Memo]:
    """Yield the run's memo. Those of idle runs are dropped, which frees their models."""
    with _lock:
        _run_of_thread[threading.get_ident()] = run
        for idle in _memos.keys() - _run_of_thread.values():
            del _memos[idle]
        memo = _memos.setdefault(run, _Memo())
    try:
        yield memo
    finally:
        with _lock:
            del _run_of_thread[threading.get_ident()]


class _Notes(logging.Handler):
    """What is logged during a job, by its own thread or by those that help it."""

    def __init__(self) -> None:
        super().__init__()
        self.taken: list[tuple[str, int, str]] = []
        self._thread = threading.get_ident()
        self._logger = logging.getLogger("surgscribe")
        self._logger.setLevel(logging.INFO)
        self._logger.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread or record.thread not in _run_of_thread:
            self.taken.append((record.name, record.levelno, record.getMessage()))

    def close(self) -> None:
        self._logger.removeHandler(self)
        super().close()
