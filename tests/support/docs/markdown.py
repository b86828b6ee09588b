"""The links, headings and examples of the manual's pages."""

import functools
import json
import re
from collections import Counter
from itertools import pairwise

from markdown_it import MarkdownIt

_PARSER = MarkdownIt("commonmark").enable("table")


def _text(page):
    text = page.read_text(encoding="utf-8")
    if page.suffix != ".ipynb":
        return text
    cells = json.loads(text)["cells"]
    return "\n\n".join("".join(c["source"]) for c in cells if c["cell_type"] == "markdown")


@functools.cache
def _tokens(page):
    return _PARSER.parse(_text(page))


def links(page):
    inline = (child for token in _tokens(page) for child in token.children or ())
    return [link for each in inline if (link := each.attrGet("href") or each.attrGet("src"))]


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens, seen, found = _tokens(page), Counter(), set()
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            words = "".join(child.content for child in heading.children)
            slug = re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")
            found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return found


def destination(page, link):
    """The file and the anchor of a link within the repository, or else None."""
    if re.match(r"[a-z]+:", link):
        return None
    name, _, anchor = link.partition("#")
    return (page.parent / name).resolve() if name else page, anchor


def dead_links(page):
    def is_dead(path, anchor):
        return not path.exists() or (
            anchor and path.suffix == ".md" and anchor not in anchors(path)
        )

    return [link for link in links(page) if (to := destination(page, link)) and is_dead(*to)]


def blocks(page):
    """The language and the text of each fenced block."""
    return [(token.info, token.content) for token in _tokens(page) if token.type == "fence"]


def tables_with_commands(page):
    """Each table that a fenced block follows at once: its rows of cells, and the block's text."""
    rows, previous = [], None
    for token in _tokens(page):
        if token.type == "table_open":
            rows = []
        elif token.type == "tr_open":
            rows.append([])
        elif token.type == "inline" and previous.type in ("th_open", "td_open"):
            rows[-1].append(token.content)
        elif token.type == "fence" and previous.type == "table_close":
            yield rows, token.content
        previous = token
