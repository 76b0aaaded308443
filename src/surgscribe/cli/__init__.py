"""The command line: one thin module for each command.

A command imports what it needs inside its function, so that `--help` and scoring start fast.
"""

import atexit
import gc
import importlib
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

import typer

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.version import __version__

COMMANDS = [
    "demo",
    "inspect",
    "train",
    "predict",
    "describe",
    "search",
    "evaluate",
    "export",
    "caption",
    "remember",
    "score",
    "compare",
    "study",
    "frames",
    "embed",
    "zero-shot",
    "probe",
    "score-labels",
    "results",
]


def _root(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Say in words what happens in surgical video, and measure how right that is."""
    if version:
        print(__version__)
        raise typer.Exit


def _application(arguments: list[str]) -> typer.Typer:
    """Building a command takes time, so only the one that was asked for is built."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # Drawing help in boxes takes as long as all the rest of starting.
    )
    app.callback(invoke_without_command=True)(_root)
    for name in [name for name in COMMANDS if name in arguments[:1]] or COMMANDS:
        run = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").run
        app.command(name, short_help=(run.__doc__ or "").partition("\n\n")[0])(run)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Notes go to standard error, and a user's mistake exits with 2."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Imports and data sets make many objects and few cycles, so seeking those is mostly waste.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal has every letter.
    logger = logging.getLogger("surgscribe")
    handler = logging.StreamHandler()
    handler.addFilter(_Unrepeated())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with _tidy_ending():
            _application(arguments)(arguments, prog_name="surgscribe")
    except SurgscribeError as error:
        _fail(str(error))
    except BrokenPipeError:
        sys.exit(1)
    except OSError as error:
        what = f"Cannot use {error.filename}" if error.filename else "Cannot read or write"
        _fail(f"{what}: {error.strerror or error}.")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        logger.removeHandler(handler)


class _Unrepeated(logging.Filter):
    """A data set is read once for each task, and has the same to say each time."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        is_new = (note := record.getMessage()) not in self._said
        self._said.add(note)
        return is_new


def _fail(message: str) -> NoReturn:
    with suppress(OSError):
        print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)


@contextmanager
def _tidy_ending() -> Iterator[None]:
    """Clean up when a batch system ends the job, and fail here if the output cannot be written."""
    if in_charge := threading.current_thread() is threading.main_thread():
        previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        if in_charge:
            signal.signal(signal.SIGTERM, previous)
        try:
            print(end="", flush=True)
        except OSError:
            # Python would try again as it exits, and print its own error.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise
