"""Measure one process, or one call. Linux only.

A process inherits its parent's peak memory, so whoever starts one imports only this module.
"""

import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def run_process(command, cache=None):
    """Its cost and its output. It runs in an empty folder, and by default with an empty cache."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as notes:
        environment = os.environ | {
            "SURGSCRIBE_CACHE": str(cache or Path(folder, "cache")),
            "PYTHONPATH": str(Path(__file__).resolve().parents[2]),
        }
        start = time.perf_counter()
        with subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=notes,
            text=True,
        ) as child:
            output = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            notes.seek(0)
            raise RuntimeError(f"{command} failed:\n{notes.read()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000), output


def run_call(call):
    """The memory is the peak above what the process held before."""
    Path("/proc/self/clear_refs").write_text("5")
    held, start, cpu = _peak_megabytes(), time.perf_counter(), time.process_time()
    call()
    return Cost(time.perf_counter() - start, time.process_time() - cpu, _peak_megabytes() - held)


def _peak_megabytes():
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000
