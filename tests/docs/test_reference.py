import re
from importlib import import_module
from urllib.parse import unquote, urlsplit

import pytest

import surgscribe
from tests.docs import commands
from tests.docs.manual import PAGES, ROOT, anchors, links


def test_the_command_reference_is_the_commands_own_help():
    written = commands.PAGE.read_text(encoding="utf-8")
    assert written == commands.render(), "Run: python -m tests.docs.commands"


def documented_names():
    """The names of the API's tables by module. An empty first cell continues the module above."""
    names, module = {}, "surgscribe"
    for row in re.findall(r"^\|(.*`.*)\|$", PAGES["api"].read_text(encoding="utf-8"), re.M):
        *first, listed, _ = row.split("|")
        module = "".join(first).strip(" `") or module
        names.setdefault(module, []).extend(re.findall(r"`(\w+)`", listed))
    return names


def test_the_api_reference_lists_the_public_names_and_no_others():
    documented = documented_names()
    assert set(documented["surgscribe"]) == set(surgscribe.__all__)
    for name, listed in documented.items():
        module = import_module(name)
        assert not [each for each in listed if not hasattr(module, each)], name
        # What the top level offers too is listed only there.
        assert not {*getattr(module, "__all__", ())} - {*listed, *surgscribe.__all__}, name


@pytest.mark.parametrize(
    "page",
    [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))],
    ids=lambda path: path.relative_to(ROOT).as_posix(),
)
def test_relative_links_resolve(page):
    for link in links(page):
        if not (parts := urlsplit(link)).scheme:
            target = page.parent / unquote(parts.path) if parts.path else page
            assert target.exists(), link
            assert not parts.fragment or parts.fragment in anchors(target), link


def test_the_readme_links_to_every_page():
    linked = {ROOT / link for link in links(PAGES["README"])}
    assert set(PAGES.values()) - linked == {PAGES["README"]}


def test_nothing_says_to_install_by_a_name_that_is_not_on_pypi():
    by_name = re.compile(r"pip install\W+surgscribe(?!\S* @)")
    files = [*PAGES.values(), *ROOT.glob("src/**/*.py")]
    assert not [file for file in files if by_name.search(file.read_text(encoding="utf-8"))]
