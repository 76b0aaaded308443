"""Time one case's Python call in this process, after importing what its command imported."""

import importlib
import json
import sys
from contextlib import suppress
from pathlib import Path

from benchmarks.everything.cases import CASES
from benchmarks.everything.inputs import Inputs
from benchmarks.everything.measuring import run_call


def main(name, size, folder, modules):
    for module in Path(modules).read_text().split():
        with suppress(ImportError):  # Some libraries list modules that only they can make.
            importlib.import_module(module)
    job = CASES[name].job(Inputs(Path(folder)), int(size))
    print(json.dumps(run_call(job.call)))


if __name__ == "__main__":
    main(*sys.argv[1:])
