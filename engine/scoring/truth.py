"""Reads ground truth: OmniDocBench JSON, a page folder, or a folder of Markdown files."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from pagemill.engine.document import FURNITURE, PICTURES, Block, Kind
from pagemill.engine.errors import UserError
from pagemill.engine.formats.latex import strip_delimiters
from pagemill.engine.formats.markdown import block_markdown, parse_markdown, segment_blocks
from pagemill.engine.formats.segments import segments
from pagemill.engine.scoring.pages import Element, Truth
from pagemill.engine.textfiles import read_text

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


class _Json(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="allow")


class _Annotation(_Json):
    category_type: str
    anno_id: str | None = None
    order: int | None = None
    ignore: bool | None = False
    text: str | None = None
    latex: str | None = None
    html: str | None = None


class _Relation(_Json):
    source_anno_id: str
    target_anno_id: str
    relation_type: str = ""


class _Extra(_Json):
    relation: list[_Relation] = []


class _PageInfo(_Json):
    image_path: str
    page_attribute: dict[str, Any] = {}


class _Page(_Json):
    page_info: _PageInfo
    layout_dets: list[_Annotation]
    extra: _Extra = _Extra()


class _RowBlock(_Json):
    kind: Kind
    markdown: str


class _Row(_Json):
    id: str
    markdown: str | None = None
    blocks: list[_RowBlock] | None = None


def read_truth(path: Path) -> list[Truth]:
    if not path.exists():
        raise UserError(f"no file or folder at {path}; check --truth")
    if not path.is_dir():
        pages = _validate(list[_Page], read_text(path), f"{path} is not OmniDocBench JSON")
        truths = [_from_annotations(page) for page in pages]
    elif (path / "metadata.jsonl").exists():
        truths = list(_from_page_folder(path / "metadata.jsonl"))
    else:
        files = markdown_files(path)
        truths = [_from_markdown(id, [(None, read_text(file))], {}) for id, file in files.items()]
    if not truths:
        raise UserError(f"{path} has no labelled page; give .md files, a page folder or JSON")
    ((id, count),) = Counter(truth.id for truth in truths).most_common(1)
    if count > 1:
        raise UserError(f"{count} pages in {path} have the id {id}; give each its own name")
    return truths


def markdown_files(folder: Path) -> dict[str, Path]:
    files = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    return {path.stem: path for path in files if path.suffix.lower() == ".md" and path.is_file()}


def _validate(kind: Any, json: str, problem: str) -> Any:
    try:
        return TypeAdapter(kind).validate_json(json)
    except ValidationError as error:
        first = error.errors()[0]
        place = f" at {'.'.join(map(str, first['loc']))}" if first["loc"] else ""
        raise UserError(f"{problem}: {first['msg']}{place}; mend it") from None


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


def _from_page_folder(metadata: Path) -> Iterator[Truth]:
    for number, line in enumerate(read_text(metadata).split("\n"), 1):
        if not line.strip():
            continue
        row: _Row = _validate(_Row, line, f"line {number} of {metadata} is not a page")
        if row.markdown is not None:
            # The blocks also tell which text is furniture, but only if they are the same label.
            parts: list[tuple[Kind | None, str]] = [(b.kind, b.markdown) for b in row.blocks or ()]
            if " ".join(text for _, text in parts).split() != row.markdown.split():
                parts = [(None, row.markdown)]
            attributes = {name: getattr(row, name, None) for name in _ATTRIBUTES}
            yield _from_markdown(row.id, parts, _values(attributes))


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
                if kind and block.kind == "text":
                    block = replace(block, kind=kind if kind in FURNITURE else "text")
                blocks.append(replace(block, id=f"b{len(blocks)}"))
                # OmniDocBench's TEDS counts the markup in cells, so a table keeps its source.
                raw = segment.kind == block.kind == "table"
                content = segment.source if raw else block_markdown(block)
                if block.kind not in ("table", "formula"):
                    content = block.text
                category = _CATEGORIES.get(kind or block.kind, "text_block")
                elements.append(Element(category, content, len(blocks)))
    return Truth(id, tuple(elements), tuple(blocks), attributes)


def _from_annotations(page: _Page) -> Truth:
    id = PureWindowsPath(page.page_info.image_path).stem  # takes either kind of separator
    scored = _joined([each for each in page.layout_dets if not each.ignore], page.extra.relation)
    ignored = [_element(each) for each in page.layout_dets if each.ignore]
    blocks: list[Block] = []
    unordered = set()
    in_order = sorted(scored, key=lambda each: (each.order is None, each.order))
    for place, element in enumerate([*in_order, *ignored]):
        optional = place >= len(scored) or element.category in _OPTIONAL
        for block in _parse(id, _markdown(element)):
            block = replace(block, id=f"b{len(blocks)}", kind="footer" if optional else block.kind)
            blocks.append(block)
            if element.order is None:
                unordered.add(block.id)
    attributes = _values(page.page_info.page_attribute)
    return Truth(id, tuple(scored), tuple(blocks), attributes, frozenset(unordered))


def _element(annotation: _Annotation) -> Element:
    by_category = {"table": annotation.html, "equation_isolated": annotation.latex}
    content = by_category.get(annotation.category_type) or annotation.text or ""
    return Element(annotation.category_type, content, annotation.order)


def _markdown(element: Element) -> str:
    content = element.content.strip()
    if element.category == "title":
        return "# " + " ".join(content.lstrip("# ").split())
    if element.category == "equation_isolated" and content:
        return f"$$\n{strip_delimiters(content)}\n$$"
    return content


def _joined(annotations: list[_Annotation], relations: list[_Relation]) -> list[Element]:
    """A paragraph that a column or a figure cuts in pieces is one element, listed last."""
    chains: dict[str | None, set[str]] = {}
    for relation in relations:
        if relation.relation_type == "truncated":
            ends = relation.source_anno_id, relation.target_anno_id
            chain = set(ends).union(*(chains.get(end, ()) for end in ends))
            chains.update(dict.fromkeys(chain, chain))
    pieces: dict[str, list[Element]] = {}
    whole = []
    for annotation in annotations:
        if annotation.anno_id in chains:
            pieces.setdefault(min(chains[annotation.anno_id]), []).append(_element(annotation))
        else:
            whole.append(_element(annotation))
    for chained in pieces.values():
        chained.sort(key=lambda piece: piece.order or 0)
        whole.append(replace(chained[0], content="".join(piece.content for piece in chained)))
    return whole
