"""Reads ground truth: OmniDocBench JSON, a page folder, or a folder of Markdown files."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from pagemill.engine.document import FURNITURE, PICTURES, Block, Kind
from pagemill.engine.errors import UserError
from pagemill.engine.formats.markdown import block_markdown, parse_markdown, segment_blocks
from pagemill.engine.formats.omnidocbench import Annotated, Element, read_annotations
from pagemill.engine.formats.page_folder import METADATA, Row, read_rows
from pagemill.engine.formats.segments import segments
from pagemill.engine.scoring.pages import Truth
from pagemill.engine.textfiles import markdown_files, read_text

_CATEGORIES: dict[Kind, str] = {
    "title": "title",
    "table": "table",
    "formula": "equation_isolated",
    "code": "code_txt",
    "caption": "figure_caption",
    "footnote": "page_footnote",
    "header": "header",
    "footer": "footer",
    "page_number": "page_number",
}
_OPTIONAL = {"header", "footer", "page_number", "abandon", "figure"}
_ATTRIBUTES = ("capture", "language", "template", "split")


def read_truth(path: Path) -> list[Truth]:
    if not path.exists():
        raise UserError(f"no file or folder at {path}; check --truth")
    if path.suffix.lower() in (".md", ".jsonl") and not path.is_dir():
        raise UserError(f"{path} is one file of a set; give --truth its folder")
    if not path.is_dir():
        truths = [_from_annotations(page) for page in read_annotations(path)]
    elif (path / METADATA).exists():
        truths = [_from_row(row) for row in read_rows(path / METADATA) if row.markdown is not None]
    else:
        files = markdown_files(path)
        truths = [_from_markdown(id, [(None, read_text(file))], {}) for id, file in files.items()]
    if not truths:
        raise UserError(f"{path} has no labelled page; give .md files, a page folder or JSON")
    ((id, count),) = Counter(truth.id for truth in truths).most_common(1)
    if count > 1:
        raise UserError(f"{count} pages in {path} have the id {id}; give each its own name")
    return truths


def _parse(id: str, markdown: str) -> tuple[Block, ...]:
    try:
        return parse_markdown(markdown)
    except ValueError as error:
        raise UserError(f"the truth of {id} cannot be read: {error}; mend it") from None


def _values(attributes: dict[str, Any]) -> dict[str, tuple[str, ...]]:
    return {
        name: tuple(map(str, value if isinstance(value, list) else [value]))
        for name, value in attributes.items()
        if value is not None
    }


def _from_row(row: Row) -> Truth:
    parts: list[tuple[Kind | None, str]] = [(b.kind, b.markdown) for b in row.faithful_blocks]
    attributes = {name: getattr(row, name, None) for name in _ATTRIBUTES}
    return _from_markdown(row.name, parts or [(None, row.markdown or "")], _values(attributes))


def _from_markdown(
    id: str, parts: list[tuple[Kind | None, str]], attributes: dict[str, tuple[str, ...]]
) -> Truth:
    blocks: list[Block] = []
    elements: list[Element] = []
    for kind, markdown in parts:
        _parse(id, markdown)
        for segment in segments(markdown):
            for block in segment_blocks(segment):
                if block.kind in PICTURES:
                    continue
                if kind and kind in FURNITURE:
                    block = replace(block, kind=kind)
                blocks.append(replace(block, id=f"b{len(blocks)}"))
                # OmniDocBench's TEDS counts the markup in cells, so a table keeps its source.
                raw = segment.kind == block.kind == "table"
                content = segment.source if raw else block_markdown(block)
                if block.kind not in ("table", "formula"):
                    content = block.text
                category = _CATEGORIES.get(kind or block.kind, "text_block")
                elements.append(Element(category, content, len(blocks)))
    return Truth(id, tuple(elements), tuple(blocks), attributes)


def _from_annotations(page: Annotated) -> Truth:
    id, scored, ignored = page.id, page.elements, page.ignored
    blocks: list[Block] = []
    unordered = set()
    in_order = sorted(scored, key=lambda each: (each.order is None, each.order))
    for place, element in enumerate([*in_order, *ignored]):
        optional = place >= len(scored) or element.category in _OPTIONAL
        for block in _parse(id, element.markdown):
            block = replace(block, id=f"b{len(blocks)}", kind="footer" if optional else block.kind)
            blocks.append(block)
            if element.order is None:
                unordered.add(block.id)
    attributes = _values(page.page_info.page_attribute)
    return Truth(id, tuple(scored), tuple(blocks), attributes, frozenset(unordered))
