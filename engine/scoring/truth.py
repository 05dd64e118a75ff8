"""Reads ground truth: OmniDocBench JSON, a page folder, or a folder of Markdown files."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from pagemill.engine.document import FURNITURE, PICTURES, Block, Kind, Outline
from pagemill.engine.errors import UserError
from pagemill.engine.filenames import composed, markdown_files
from pagemill.engine.formats.markdown import block_markdown, parse_markdown, segment_blocks
from pagemill.engine.formats.omnidocbench import Annotated, Element, read_annotations
from pagemill.engine.formats.page_folder import METADATA, Row, has_metadata, read_rows
from pagemill.engine.formats.segments import segments
from pagemill.engine.scoring.pages import Truth
from pagemill.engine.textfiles import read_text, without_front_matter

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
_NOTES = ("caption", "footnote")

_Part = tuple[Kind | None, str, Outline]


def read_truth(path: Path, option: str = "--truth") -> list[Truth]:
    if not path.exists():
        raise UserError(f"no file or folder at {path}; check {option}")
    if (path.suffix.lower() == ".md" or path.name == METADATA) and not path.is_dir():
        raise UserError(f"{path} is one file of a set; give {option} its folder")
    if not path.is_dir():
        truths = [_from_annotations(page) for page in read_annotations(path)]
    elif has_metadata(path):
        truths = [_from_row(row) for row in read_rows(path / METADATA) if row.markdown is not None]
    else:
        texts = {id: without_front_matter(read_text(at)) for id, at in markdown_files(path).items()}
        truths = [_from_markdown(id, [(None, text, ())], {}) for id, text in texts.items()]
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
    parts: list[_Part] = [(b.kind, b.markdown, b.outline or ()) for b in row.faithful_blocks]
    attributes = {name: getattr(row, name, None) for name in _ATTRIBUTES}
    whole: list[_Part] = [(None, row.markdown or "", ())]
    truth = _from_markdown(composed(row.name), parts or whole, _values(attributes))
    document = row.family or row.source or getattr(row, "parent", None)
    return replace(truth, annotated=bool(parts), document=document and str(document))


def _from_markdown(id: str, parts: list[_Part], attributes: dict[str, tuple[str, ...]]) -> Truth:
    blocks: list[Block] = []
    elements: list[Element] = []
    pictures: list[Block] = []
    roles: dict[str, Kind] = {}
    for kind, markdown, outline in parts:
        _parse(id, markdown)
        if kind and kind in PICTURES:
            pictures.append(Block("", kind, outline=outline))
        for segment in segments(markdown):
            for block in segment_blocks(segment):
                if block.kind in PICTURES:
                    pictures.append(block)
                    continue
                if kind and kind in FURNITURE:
                    block = replace(block, kind=kind)
                blocks.append(replace(block, id=f"b{len(blocks)}", outline=outline))
                if kind and kind in _NOTES:
                    roles[blocks[-1].id] = kind
                # OmniDocBench's TEDS counts the markup in cells, so a table keeps its source.
                raw = segment.kind == block.kind == "table"
                content = segment.source if raw else block_markdown(block)
                if block.kind not in ("table", "formula"):
                    content = block.text
                category = _CATEGORIES.get(kind or block.kind, "text_block")
                elements.append(Element(category, content, len(blocks)))
    return Truth(
        id, tuple(elements), tuple(blocks), attributes, pictures=tuple(pictures), roles=roles
    )


def _from_annotations(page: Annotated) -> Truth:
    id, scored, ignored = composed(page.id), page.elements, page.ignored
    blocks: list[Block] = []
    unordered = set()
    roles: dict[str, Kind] = {}
    info = page.page_info
    # Without a size, nothing shows that the boxes were drawn on this image.
    size = (info.width, info.height) if info.width and info.height else None
    in_order = sorted(scored, key=lambda each: (each.order is None, each.order))
    for place, element in enumerate([*in_order, *ignored]):
        optional = place >= len(scored) or element.category in _OPTIONAL
        for block in _parse(id, element.markdown):
            block = replace(block, id=f"b{len(blocks)}", kind="footer" if optional else block.kind)
            blocks.append(replace(block, outline=element.outline if size else ()))
            if element.kind and element.kind in _NOTES:
                roles[block.id] = element.kind
            if element.order is None:
                unordered.add(block.id)
    # What is annotated without its text, such as a masked region, is as good as a picture.
    wordless = (each for each in [*scored, *ignored] if each.kind in PICTURES or not each.markdown)
    return Truth(
        id,
        tuple(scored),
        tuple(blocks),
        _values(info.page_attribute),
        frozenset(unordered),
        annotated=True,
        pictures=tuple(
            Block("", "figure", outline=each.outline if size else ()) for each in wordless
        ),
        roles=roles,
        size=size,
    )
