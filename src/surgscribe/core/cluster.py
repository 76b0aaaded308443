"""Hand jobs to a Dask scheduler, and notice when they can no longer be done."""

import logging
import secrets
import time
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from itertools import product
from typing import Any, TypeVar

from distributed import Client, KilledWorker, wait
from distributed.versions import VersionMismatchWarning

from surgscribe.core.errors import SurgscribeError

logger = logging.getLogger(__name__)

J = TypeVar("J")
R = TypeVar("R")

START_SECONDS = 10.0
"""How long the scheduler has to answer, and then to find its first worker."""
IDLE_SECONDS = 120.0
"""How long a run that has lost every worker waits for another."""


def run_on_cluster(
    function: Callable[[J], R], jobs: Iterable[J], address: str, everywhere: bool = False
) -> Generator[tuple[J, R | SurgscribeError], None, None]:
    """Yield each job as it ends, with its result or with why the cluster could not give one.

    With `everywhere`, each job is done once by each worker.
    """
    if not (jobs := list(jobs)):
        return
    with _connected(address) as client:
        deaths: dict[str, list[J]] = defaultdict(list)
        with _talking_to(address):
            places = list(client.nthreads()) if everywhere else [None]
        for job, outcome in _feed(client, address, function, product(jobs, places)):
            if isinstance(outcome, KilledWorker):
                deaths[outcome.last_worker.address].append(job)
            else:
                yield job, outcome
        for suspects in deaths.values():
            for job in suspects:
                outcome = _killer()
                if len(suspects) > 1:  # Dask blames every job that the worker held. Try each alone.
                    ((_, outcome),) = _feed(client, address, function, [(job, None)])
                yield job, _killer() if isinstance(outcome, KilledWorker) else outcome


def _killer() -> SurgscribeError:
    return SurgscribeError(
        "Every worker that took this job died, most likely for lack of memory. "
        "See the workers' logs, or run it without --scheduler."
    )


def _feed(
    client: Any, address: str, function: Callable[[J], Any], jobs: Iterable[tuple[J, str | None]]
) -> Iterator[tuple[J, Any]]:
    """Submit no more jobs than there are threads, so that none waits behind a long one.

    A job may name a worker. Another takes over if that one has gone.
    """
    waiting, running, last_worker = deque(jobs), dict[Any, J](), time.monotonic()
    while waiting or running:
        with _talking_to(address):
            if threads := _usable_threads(client):
                last_worker = time.monotonic()
            elif time.monotonic() - last_worker > IDLE_SECONDS:
                client.cancel(list(running))
                break
            while waiting and len(running) < max(threads, 1):
                job, worker = waiting.popleft()
                # The key is shown in logs and dashboards, so it says nothing about the job.
                key = f"surgscribe-{secrets.token_hex(8)}"
                place = {"workers": [worker], "allow_other_workers": True} if worker else {}
                running[client.submit(partial(function, job), key=key, **place)] = job
            with client.as_current(), suppress(TimeoutError):
                wait(list(running), timeout=1, return_when="FIRST_COMPLETED")
        # A result that is lost with its worker is computed again, and so no longer done.
        for future in [future for future in running if future.done()]:
            if future.status == "error":
                if not isinstance(outcome := future.exception(), KilledWorker):
                    raise outcome
            else:
                with _talking_to(address):
                    try:
                        outcome = future.result(timeout=START_SECONDS)
                    except (TimeoutError, KilledWorker):
                        continue
            yield running.pop(future), outcome
    stranded = SurgscribeError(
        f"The scheduler at {address} has lost all its workers, or they have paused for lack of "
        "memory. Start some, or raise their --memory-limit, and run this again."
    )
    yield from ((job, stranded) for job in (*running.values(), *(job for job, _ in waiting)))


def _usable_threads(client: Any) -> int:
    """A worker near its memory limit pauses: it ends the jobs that it has, and starts no other."""
    if (
        "workers" not in (about := client.scheduler_info(n_workers=-1))
        or client.status != "running"
    ):
        raise ConnectionError  # Dask gives its last answer, or none, in place of an error.
    return sum(
        worker["nthreads"]
        if worker["status"] == "running"
        else worker["metrics"].get("task_counts", {}).get("executing", 0)
        for worker in about["workers"].values()
    )


@contextmanager
def _talking_to(address: str) -> Iterator[None]:
    try:
        yield
    except (OSError, CancelledError, RuntimeError) as error:
        raise SurgscribeError(
            f"The connection to the scheduler at {address} was lost. "
            "Start it again, and repeat the command."
        ) from error


class _Client(Client):
    def __init__(self, address: str) -> None:
        """A client that failed to connect is otherwise left open, and holds up Python's exit."""
        dask: Any = super()  # Its methods have no annotations.
        try:
            dask.__init__(address, timeout=START_SECONDS, set_as_default=False)
        except BaseException:
            with suppress(Exception):  # It may have failed before there was anything to close.
                dask.close()
            raise


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            client: Any = _Client(address)
    except Exception as error:  # Dask's errors for addresses and certificates have no common base.
        raise SurgscribeError(
            f"Cannot reach a Dask scheduler at {address!r} ({str(error).rstrip('.')}). "
            "Give the address that `dask scheduler` prints, such as tcp://node1:8786."
        ) from error
    with client:
        with _talking_to(address):
            try:
                client.wait_for_workers(1, timeout=START_SECONDS)
            except TimeoutError:
                raise SurgscribeError(
                    f"The scheduler at {address} has no workers. "
                    f"Start some with `dask worker {address}`, or wait until they leave the queue."
                ) from None
            check_versions(client.get_versions(packages=["surgscribe"]))
        yield client


def check_versions(versions: dict[str, Any]) -> None:
    """Refuse a cluster that would fail to read the jobs, or run them with other code."""

    def needed(machine: dict[str, Any]) -> dict[str, str]:
        found = {name: machine["packages"].get(name) for name in ("surgscribe", "distributed")}
        return found | {"Python": ".".join(machine["packages"]["python"].split(".")[:2])}

    here = needed(versions["client"])
    workers = {f"The worker at {where}": found for where, found in versions["workers"].items()}
    for who, machine in {"The scheduler": versions["scheduler"], **workers}.items():
        for package, version in needed(machine).items():
            if version != here[package]:
                has = f"{package} {version}" if version else f"no {package}"
                raise SurgscribeError(
                    f"{who} has {has}, and this command has {here[package]}. "
                    "Start the scheduler and the workers from the same environment."
                )
