"""The README and the pages under docs/, as Markdown tokens."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


class Block(NamedTuple):
    language: str
    text: str
    line: int


@cache
def tokens(path):
    return MarkdownIt("commonmark").enable("table").parse(path.read_text(encoding="utf-8"))


def blocks(path):
    """A block that is indented, or names no language, has the language ""."""
    code = (token for token in tokens(path) if token.type in ("fence", "code_block"))
    return [Block(token.info, token.content, token.map[0] + 1) for token in code]


def links(path):
    inline = (child for token in tokens(path) for child in token.children or ())
    return list(filter(None, (child.attrGet("href") or child.attrGet("src") for child in inline)))


def anchors(path):
    """Those that GitHub gives the headings."""
    found = tokens(path)
    titles = (found[at + 1].content for at, each in enumerate(found) if each.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
