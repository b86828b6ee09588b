"""The schemes' tables of cycles and memory hold what the commands below them print today."""

import re
import shlex

import pytest

from leaklab.harness.chips.target import load_target
from leaklab.harness.chips.toolchain import find_compiler

from support.docs import markdown
from support.lab import ROOT, cli, rows_of

PAGES = sorted(
    page
    for page in (ROOT / "docs").glob("*.md")
    if any(text.startswith("leaklab bench") for _, text in markdown.tables_with_commands(page))
    and page.name != "options.md"
)
FIELDS = ("cycles", "instructions", "stack_bytes", "ram_bytes", "flash_bytes")
NOT_COMPARED = re.compile(r"Paper|pqm4|mkm4|mlkem-native|Crystals|^Set$|^Random bytes")


def our_figures(table):
    heads, *rows = table
    return [
        int(figure.replace(",", ""))
        for row in rows
        if not NOT_COMPARED.search(" ".join(row))
        for head, cell in zip(heads[1:], row[1:], strict=True)
        if not NOT_COMPARED.search(head)
        and re.fullmatch(r"\d{3}|[\d,]{5,}", figure := cell.strip("*"))
    ]


def printed(commands):
    for line in commands.splitlines():
        for row in rows_of(cli(*shlex.split(line, comments=True)[1:], "--json", cwd=ROOT)):
            yield from filter(None, map(row.get, FIELDS))
            for function in row.get("profile") or ():
                yield round(function["total_cycles"] / max(function["calls"], 1))


def test_only_our_own_figures_are_compared():
    table = [
        ["", "Paper", "Ours", "÷"],
        ["`ntt`", "1,000", "**2,500**", "2.50"],
        ["pqm4", "", "610", ""],
    ]
    assert our_figures(table) == [2500] and len(PAGES) >= 8


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_table_holds_what_its_commands_print(page):
    if " 12.2." not in find_compiler("gcc", load_target("m4")).version:
        pytest.skip("the figures are those of Debian 12's compilers")
    for table, commands in markdown.tables_with_commands(page):
        if commands.startswith("leaklab bench"):
            now, stated = set(printed(commands)), our_figures(table)
            nearest = {each: min(now, key=lambda other: abs(other - each)) for each in stated}
            assert stated and {was: near for was, near in nearest.items() if was != near} == {}
