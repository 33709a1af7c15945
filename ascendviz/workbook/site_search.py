"""A Sphinx extension that makes the site's search find definitions and numbers, with excerpts.

Sphinx takes its excerpts with fetch(), which a page from file:// may not call. So the passages of
all pages go into a script, where ``docs/search_scorer.js`` finds the best one for each result.
"""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

IndexEntry = tuple[str, str, str, str, None]  # kind, name, anchor, "main" or "", category

PASSAGES = "passages.js"
GLOSSARY = "glossary"
COLUMNS_OF_NAMES = "Word", "Term", "Chinese"  # of the glossary's tables
PASSAGE_NODES = nodes.row, nodes.paragraph, nodes.literal_block, addnodes.desc_signature
NUMBER = re.compile(r"\b\d{3,}\b")  # such as an error code


class Passage(NamedTuple):
    """A paragraph, a row of a table, or a piece of code."""

    anchor: str
    heading: str
    text: str
    is_code: bool


def setup(app: Sphinx) -> None:
    """Sphinx calls this."""
    passages: dict[str, list[Passage]] = {}

    def read_page(app: Sphinx, page: nodes.document, name: str) -> None:
        entries = _terms(page) if name == GLOSSARY else []
        passages[name] = _passages(page)
        # Sphinx's search for words ignores numbers, but its search of the index does not.
        numbers = {n for passage in passages[name] for n in NUMBER.findall(passage.text)}
        entries += [("single", number, "", "", None) for number in sorted(numbers)]
        page += addnodes.index(entries=entries)

    def write_passages(app: Sphinx, error: Exception | None) -> None:
        if not error:
            script = f"const PASSAGES = {json.dumps(passages, sort_keys=True)};"
            Path(app.outdir, "_static", PASSAGES).write_text(script, encoding="utf-8")

    app.connect("doctree-resolved", read_page)
    app.connect("html-page-context", _add_scripts)
    app.connect("build-finished", write_passages)


def _add_scripts(app: Sphinx, name: str, *_: Any) -> None:
    if name == "search":
        app.add_js_file(PASSAGES)


def _terms(glossary: nodes.document) -> list[IndexEntry]:
    """Give each row an anchor, and return a main entry of the index for each of its names."""
    entries: list[IndexEntry] = []
    for table in glossary.findall(nodes.table):
        section = table.parent
        while not isinstance(section, nodes.section):  # the theme wraps each table
            section = section.parent
        header, *rows = table.findall(nodes.row)
        for row in rows:
            cells = zip(header.children, row.children, strict=True)
            texts = [cell.astext() for title, cell in cells if title.astext() in COLUMNS_OF_NAMES]
            names = [name for text in texts for name in re.split("[,;] ", text.lower()) if name]
            if names:
                anchor = nodes.make_id(f"{section['ids'][0]} {names[0]}")
                row["ids"].append(anchor)
                entries += [("single", name, anchor, "main", None) for name in names]
    return entries


def _passages(element: nodes.Element, anchor: str = "", heading: str = "") -> list[Passage]:
    """The passages in `element`, each with the nearest anchor above it."""
    children = [child for child in element.children if isinstance(child, nodes.Element)]
    if isinstance(element, nodes.section) and isinstance(element.parent, nodes.section):
        anchor, heading = element["ids"][0], children[0].astext()
    elif isinstance(element, addnodes.desc) and children[0]["ids"]:  # a name of the API
        anchor = heading = children[0]["ids"][0]
    if isinstance(element, PASSAGE_NODES):
        parts = children if isinstance(element, nodes.row) else [element]
        texts = (" ".join(part.astext().split()) for part in parts)
        text = " · ".join(text for text in texts if text not in ("", "–"))
        is_code = isinstance(element, nodes.literal_block | addnodes.desc_signature)
        return [Passage(next(iter(element["ids"]), anchor), heading, text, is_code)]
    return [passage for child in children for passage in _passages(child, anchor, heading)]
