import re
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from app.model.value import UserInput
from tests.docs.tables import COMMAND, ROOT, UndescribedError, keys_table, pages

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md"), *(ROOT / "examples").rglob("README.md")]


def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def anchors_in(page):
    """As GitHub makes them."""
    tokens = tokens_of(page)
    headings = (tokens[place + 1].content for place, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_dead(link, page):
    name, _, anchor = unquote(link).partition("#")
    target = page.parent / name if name else page
    return not target.exists() or bool(anchor and anchor not in anchors_in(target))


def dead_links(page):
    inline = (child for token in tokens_of(page) for child in token.children or ())
    links = filter(None, (token.attrGet("href") or token.attrGet("src") for token in inline))
    return [link for link in links if not re.match(r"\w+:", link) and is_dead(link, page)]


def test_the_tables_are_those_of_the_code():
    stale = [page.name for page, text in pages() if page.read_text() != text]
    assert not stale, f"Rewrite them with: {COMMAND}"


def test_a_field_without_a_description_is_refused():
    class Terse(UserInput):
        depth: int = 3

    with pytest.raises(UndescribedError, match="depth"):
        keys_table(Terse)


def test_no_link_is_dead():
    assert {str(page.relative_to(ROOT)): dead for page in PAGES if (dead := dead_links(page))} == {}


def test_each_page_that_the_code_names_exists():
    folders = ("app", "benchmarks", "culprit", "deploy", "examples", "workers")
    files = (path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix not in (".pyc", ".md"))
    texts = (path.read_text(errors="replace") for path in files if path.is_file())
    named = {link for text in texts for link in re.findall(r"(?<![\w/])docs/[\w/]+\.md(?:#[\w-]+)?", text)}
    assert named and [link for link in named if is_dead(link, ROOT / "README.md")] == []


def test_a_missing_page_and_a_missing_heading_are_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# A job's `life`\n\n[1](#a-jobs-life) [2](#death)\n\n| x |\n|---|\n| [3](b.md) |\n")
    assert dead_links(page) == ["#death", "b.md"]
