"""The command line: one thin module for each command.

A command imports what it needs inside its function, so that `--help` and scoring start fast.
"""

import importlib.util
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

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _name in COMMANDS:
    if importlib.util.find_spec(_module := f"{__name__}.{_name.replace('-', '_')}"):
        app.command(_name)(importlib.import_module(_module).run)


@app.callback(invoke_without_command=True)
def _root(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Say in words what happens in surgical video, and measure how right that is."""
    if version:
        print(__version__)
        raise typer.Exit


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Notes go to standard error, and a user's mistake exits with 2."""
    logger = logging.getLogger("surgscribe")
    handler = logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="surgscribe")
    except SurgscribeError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        logger.removeHandler(handler)
