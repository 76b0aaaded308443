"""Time every command, as a whole process and as its Python call, at two sizes.

    python -m benchmarks.everything [--only COMMAND...] [--inputs FOLDER]

Needs Linux, Java, the bench extra and SURGSCRIBE_TEST_DATA.
"""

import argparse
import compileall
import json
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import surgscribe
from benchmarks.everything.cases import CASES
from benchmarks.everything.inputs import Inputs
from benchmarks.everything.measuring import Cost, run_process
from surgscribe.cli import COMMANDS
from surgscribe.core.table import Table

LARGER = 10
REPEATS, REPEAT_BELOW_SECONDS = 3, 0.7
LEAST_MEGABYTES = 1.0
"""Below it, a ratio of peaks says more about the allocator than about the job."""
SURGSCRIBE = """
import atexit, sys
from surgscribe.cli import main

listing = open(sys.argv.pop(1), "w")
atexit.register(lambda: print(*sys.modules, file=listing, flush=True))
main()
"""
COLUMNS = [
    *("command", "usual input", "process", "call", "process at 10x", "call at 10x"),
    *("time grows", "memory grows", "peer's process", "times as fast"),
]
NOTES = [
    "Each cell is wall seconds / CPU seconds / peak MB; runs under 0.7 s are the best of three.",
    "A call is timed after its imports, and its memory is the peak above what was held before it. "
    "Growth is that of the call's CPU time and memory.",
    "Peers run on the usual input, and compare by wall time. A floor does only part of the job.",
    "Inputs are synthetic, and encoders weightless or precomputed. Caches start empty, except "
    "METEOR's tables and the search index.",
]


class Bench:
    def __init__(self, inputs, launcher):
        self._inputs, self._launcher = inputs, launcher

    def row(self, name):
        case = CASES[name]
        process, call = self._ours(name, case.size)
        cells = [case.command, case.input.format(case.size), _cell(process), _cell(call)]
        if case.size:
            large_process, large_call = self._ours(name, LARGER * case.size)
            cells += [_cell(large_process), _cell(large_call), *_growth(call, large_call)]
        else:
            cells += [None] * 4
        if not (peer := case.job(self._inputs, case.size).peer):
            return [*cells, None, None]
        theirs = _best(lambda: self._run(peer.arguments)[0])
        return [*cells, f"{peer.name}: {_cell(theirs)}", theirs.seconds / process.seconds]

    def _ours(self, name, size):
        case, folder = CASES[name], self._inputs.folder
        job, modules = case.job(self._inputs, size), folder / "modules.txt"
        command = ["-c", SURGSCRIBE, modules, case.command, *job.arguments]
        process = _best(lambda: self._run(command, job)[0])
        calling = ["-m", "benchmarks.everything.calling", name, size, folder, modules]
        return process, job.call and _best(lambda: Cost(*json.loads(self._run(calling, job)[1])))

    def _run(self, arguments, job=None):
        if job and job.before:
            job.before()
        command = [sys.executable, *arguments]
        return self._launcher.submit(run_process, command, job and job.cache).result()


def _best(measure):
    costs = [measure()]
    if costs[0].seconds < REPEAT_BELOW_SECONDS:
        costs += [measure() for _ in range(REPEATS - 1)]
    return min(costs)


def _cell(cost):
    return cost and "{:.2f} / {:.2f} / {:.0f}".format(*cost)


def _growth(usual, large):
    memory = large.megabytes / usual.megabytes if usual.megabytes >= LEAST_MEGABYTES else None
    return large.cpu_seconds / usual.cpu_seconds, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", nargs="+", choices=["help", *COMMANDS], metavar="COMMAND")
    parser.add_argument("--inputs", type=Path, help="Keep the inputs here for the next run.")
    options = parser.parse_args()
    if untimed := {"--help", *COMMANDS} - {case.command for case in CASES.values()}:
        sys.exit(f"Add a case to cases.py for {', '.join(sorted(untimed))}.")
    # As installing does. An editable install may otherwise compile the source at every start.
    compileall.compile_dir(surgscribe.__path__[0], quiet=1)
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1, spawn) as launcher:
        bench = Bench(Inputs(options.inputs or Path(scratch)), launcher)
        rows = []
        for name, case in CASES.items():
            if not options.only or case.command.lstrip("-") in options.only:
                rows.append(bench.row(name))
                shown = (f"{c:.1f}" if isinstance(c, float) else c for c in rows[-1] if c)
                print(*shown, sep=" | ", file=sys.stderr)
    print(Table("Every command", COLUMNS, rows, NOTES, digits=1).to_markdown())


if __name__ == "__main__":
    main()
