"""Write docs/commands.md from the commands' own help: `python -m tests.docs.commands`."""

from pathlib import Path
from typing import get_args, get_type_hints

import typer

from surgscribe.cli import COMMANDS, _application
from tests.docs.manual import ROOT

PAGE = ROOT / "docs" / "commands.md"
_TOP = """# Commands

<!-- Written by `python -m tests.docs.commands`. Edit the commands' help, not this page. -->

Results go to standard output, and notes to standard error. A mistake in the input exits with 2, and
a message that names the file, the cause and the remedy. `surgscribe COMMAND --help` prints what is
below.
"""


def render():
    commands = typer.main.get_command(_application([])).commands
    index = [f"| [`{name}`](#{name}) | {_cell(commands[name].short_help)} |" for name in COMMANDS]
    sections = [_section(name, commands[name]) for name in COMMANDS]
    return "\n".join([_TOP, "| command | what it does |", "|---|---|", *index, *sections, ""])


def _section(name, command):
    types = get_type_hints(command.callback)
    spelt = {each: _spelling(each, types[each.name]) for each in command.params}
    usage = [
        spelling if each.required else f"[{spelling}]"
        for each, spelling in spelt.items()
        if each.required or each.param_type_name == "argument"
    ]
    rows = [f"| `{spelling}` | {_meaning(each)} |" for each, spelling in spelt.items()]
    heading = f"\n## {name}\n\n`{' '.join(['surgscribe', name, *usage])}`\n\n{command.help}\n"
    return "\n".join([heading, "| argument | meaning |", "|---|---|", *rows])


def _spelling(parameter, hint):
    if parameter.param_type_name == "argument":
        return parameter.name.upper() + "..." * (parameter.nargs != 1)
    names = " / ".join([*parameter.opts, *parameter.secondary_opts])
    return names if parameter.is_flag else f"{names} {parameter.metavar or _placeholder(hint)}"


def _placeholder(hint):
    while inner := get_args(hint):  # An optional or repeated value.
        hint = inner[0]
    return {Path: "PATH", int: "N", float: "NUMBER"}.get(hint, "TEXT")


def _meaning(parameter):
    default = parameter.default
    if parameter.secondary_opts:
        default = (parameter.opts if default else parameter.secondary_opts)[0]
    has_default = not parameter.required and default is not None and default is not False
    return (_cell(parameter.help or "") + f" Default: `{default}`." * has_default).strip()


def _cell(text):
    return " ".join(text.split()).replace("|", r"\|")


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
