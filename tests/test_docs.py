"""The manual names only what exists, and its reference leaves nothing out."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import get_args, get_origin

import pytest
from markdown_it import MarkdownIt
from pydantic import BaseModel

from pagemill.engine.recipe import Recipe

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
FOLDERS = ("benchmarks", "engine", "flows", "infra", "models", "src/pagemill/cli", "tasks", "tests")
PARSER = MarkdownIt().enable("table")


def inlines(page: Path):
    tokens = PARSER.parse(page.read_text("utf-8"))
    return [child for token in tokens for child in token.children or ()]


def anchors(page: Path) -> set[str]:
    """As GitHub makes them."""
    tokens = PARSER.parse(page.read_text("utf-8"))
    titles = [tokens[n + 1].content for n, each in enumerate(tokens) if each.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def defines(path: Path, name: str) -> bool:
    return bool(re.search(rf"^(def|class) {name}\b", path.read_text("utf-8"), re.MULTILINE))


def keys(annotation: object, path: str = "") -> Iterator[str]:
    """The dotted keys at and under `path`, with NAME for a name that the user chooses."""
    arguments = get_args(annotation)
    tables = [
        each
        for each in (annotation, *arguments)
        if isinstance(each, type) and issubclass(each, BaseModel)
    ]
    if not tables:
        yield path.lstrip(".")
        return
    path += ".NAME" * (get_origin(annotation) is dict)
    for name, field in tables[0].model_fields.items():
        yield from keys(field.annotation, f"{path}.{name}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    broken = []
    for token in inlines(page):
        link = str(token.attrs.get("href") or token.attrs.get("src") or "")
        if link and "://" not in link:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(link)
    assert broken == []


@pytest.mark.parametrize("page", sorted(DOCS.glob("*.md")), ids=lambda page: page.name)
def test_the_code_that_a_page_names_exists(page):
    missing = []
    for token in inlines(page):
        if token.type == "code_inline" and token.content.startswith(
            tuple(f"{f}/" for f in FOLDERS)
        ):
            path, _, name = token.content.partition("::")
            if not (ROOT / path).exists() or (name and not defines(ROOT / path, name)):
                missing.append(token.content)
    assert missing == []


def test_the_tests_that_check_the_papers_exist():
    cited = re.findall(r"\[([^]]+)\]\((\.\./tests/.+?)\)", (DOCS / "papers.md").read_text("utf-8"))
    names = [("test_" + words.replace(" ", "_"), DOCS / path) for words, path in cited]
    assert names
    assert [name for name, path in names if not defines(path, name)] == []


def test_the_pages_that_the_source_names_exist():
    files = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*")]
    files += [*ROOT.glob("src/pagemill/*.py"), ROOT / "Makefile", ROOT / "pyproject.toml"]
    named = {
        (page.decode(), str(path.relative_to(ROOT)))
        for path in files
        if path.is_file() and path.suffix != ".pyc"
        for page in re.findall(rb"\bdocs/[\w-]+\.md", path.read_bytes())
    }
    assert named
    assert [each for each in named if not (ROOT / each[0]).exists()] == []


def test_every_key_of_a_recipe_is_listed_once():
    listed, tables = [], None
    for line in (DOCS / "recipes.md").read_text("utf-8").splitlines():
        first = line.split("|")[1] if line.startswith("|") else ""
        if first.startswith(" Key"):
            tables = [f"{table}." for table in re.findall(r"`\[(.+?)\]`", first)] or [""]
        elif not first:
            tables = None
        elif tables:
            listed += [table + key for table in tables for key in re.findall("`(.+?)`", first)]
    assert sorted(listed) == sorted(keys(Recipe))
