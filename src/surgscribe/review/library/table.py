"""Show results in a terminal."""

from rich import box
from rich.console import Console
from rich.style import Style
from rich.table import Column, Table
from rich.text import Text

from surgscribe.core.escaping import printable
from surgscribe.review.library.hits import Results
from surgscribe.review.wording import clock

_PIPE_WIDTH = 1000
"""Outside a terminal a hit stays on one line, with its link whole."""


def print_results(results: Results) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    lines = [f"{'Or' if at else 'Read'} as: {text}" for at, text in enumerate(results.read_as)]
    for line in (*results.notes(), *lines):
        console.print(Text(printable(line)), soft_wrap=True)
    if not results.hits:
        console.print("No segment matches.")
        return
    table = Table(
        Column("Recording", overflow="fold"),
        Column("Time", no_wrap=True),
        Column("Score", justify="right", no_wrap=True),
        Column("Caption", overflow="fold"),
        Column("Report", overflow="fold"),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    for hit in results.hits:
        times = f"{clock(hit.start)}-{clock(hit.end)}"
        link = Text(hit.link, Style(link=hit.url))
        says = Text.assemble(printable(hit.caption), (printable(hit.remark), "yellow"))
        table.add_row(Text(printable(hit.recording)), times, f"{hit.score:.2f}", says, link)
    console.print(table)
    console.print(f"{results.count_in_words()}.")
