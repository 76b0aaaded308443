"""A real Dask scheduler and workers, each a process of its own that listens on 127.0.0.1."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from distributed import Client

ROOT = Path(__file__).parents[1]
_PRIVATE = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "Waited in vain."
        time.sleep(0.02)
    return value


class Cluster:
    """Workers have no nanny, so one that dies stays dead until the next `scale`."""

    def __init__(self, folder, environment=None):
        self._folder, self._environment, self.workers = folder, environment or {}, []
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def scale(self, count, threads=1):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) > count:
            _kill(self.workers.pop())
        options = ("--no-nanny", "--nthreads", threads, "--memory-limit", 0)
        while len(self.workers) < count:
            self.workers.append(self._start("worker", self.address, *options))
        wait_until(lambda: len(self.client.nthreads()) == count)

    @contextmanager
    def losing_a_worker(self, once=lambda: True):
        """Kill a worker as soon as it is in the middle of a job that the block submits.

        `once` tells when the work has come far enough for that.
        """

        def kill():
            def busy():
                states = self.client.run(lambda dask_worker: _pid_if_busy(dask_worker))
                return next(filter(None, states.values()), None)

            wait_until(once)
            pid = wait_until(busy)
            _kill(next(worker for worker in self.workers if worker.pid == pid))

        with ThreadPoolExecutor(1) as pool:
            killed = pool.submit(kill)
            yield
            killed.result()

    def _start(self, *arguments):
        environment = os.environ | {"OMP_NUM_THREADS": "1", **self._environment}
        environment["PYTHONPATH"] = os.pathsep.join([str(ROOT), *sys.path])
        environment["DASK_TEMPORARY_DIRECTORY"] = str(self._folder)
        command = [sys.executable, "-m", "dask", *map(str, arguments), *_PRIVATE]
        with (self._folder / "log").open("a") as log:
            return subprocess.Popen(
                command, cwd=self._folder, env=environment, stdout=log, stderr=log
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        for process in (*self.workers, self.scheduler):
            _kill(process)


def _pid_if_busy(worker):
    return os.getpid() if worker.state.executing else None


def _kill(process):
    process.kill()
    process.wait()
