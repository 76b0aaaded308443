"""The command line: one thin module for each command.

A command imports what it needs inside its function, so that `--help` and scoring start fast.
"""

import importlib
import io
import logging
import sys

import typer

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.version import __version__

COMMANDS = [
    "demo",
    "inspect",
    "train",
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
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(invoke_without_command=True)(_root)
    for name in [name for name in COMMANDS if name in arguments[:1]] or COMMANDS:
        app.command(name)(importlib.import_module(f"{__name__}.{name.replace('-', '_')}").run)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Notes go to standard error, and a user's mistake exits with 2."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal has every letter.
    logger = logging.getLogger("surgscribe")
    handler = logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        _application(arguments)(arguments, prog_name="surgscribe")
    except SurgscribeError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        logger.removeHandler(handler)
