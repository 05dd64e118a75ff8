"""OmniDocBench's JSON, as truth to score against and as labels to train on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath
from typing import Any

from pagemill.engine.document import Kind, Outline
from pagemill.engine.formats.latex import strip_delimiters
from pagemill.engine.s3_path import Location
from pagemill.engine.textfiles import Json, Printed, parse_records, read_text

KINDS: dict[str, Kind] = {
    "header": "header",
    "footer": "footer",
    "abandon": "footer",
    "page_number": "page_number",
    "figure": "figure",
}


@dataclass(frozen=True)
class Element:
    category: str
    content: str  # text, LaTeX with its delimiters, or HTML
    order: int | None
    outline: Outline = ()

    @property
    def kind(self) -> Kind | None:
        """Where its Markdown would not tell."""
        if self.category.endswith("_caption"):
            return "caption"
        return "footnote" if self.category.endswith("_footnote") else KINDS.get(self.category)

    @property
    def markdown(self) -> str:
        content = self.content.strip()
        if self.category == "title" and content:
            return "# " + " ".join(content.lstrip("# ").split())
        if self.category == "equation_isolated" and content:
            return f"$$\n{strip_delimiters(content)}\n$$"
        return content


class _Annotation(Json):
    category_type: str
    anno_id: str | None = None
    order: int | None = None
    ignore: bool | None = False
    poly: list[float] | None = None
    text: Printed | None = None
    latex: str | None = None
    html: str | None = None

    @property
    def element(self) -> Element:
        by_category = {"table": self.html, "equation_isolated": self.latex}
        content = by_category.get(self.category_type) or self.text or ""
        poly = self.poly or []
        outline = tuple(zip(poly[::2], poly[1::2], strict=False)) if len(poly) >= 6 else ()
        return Element(self.category_type, content, self.order, outline)


class _Relation(Json):
    source_anno_id: str
    target_anno_id: str
    relation_type: str = ""


class _Extra(Json):
    relation: list[_Relation] = []


class _PageInfo(Json):
    image_path: str
    width: float | None = None
    height: float | None = None
    page_attribute: dict[str, Any] = {}


class Annotated(Json):
    page_info: _PageInfo
    layout_dets: list[_Annotation]
    extra: _Extra = _Extra()

    @property
    def image(self) -> PureWindowsPath:
        return PureWindowsPath(self.page_info.image_path)  # takes either kind of separator

    @property
    def id(self) -> str:
        return self.image.stem

    @property
    def ignored(self) -> list[Element]:
        return [each.element for each in self.layout_dets if each.ignore]

    @property
    def elements(self) -> list[Element]:
        """A paragraph that a column or a figure cuts in pieces is one element, listed last."""
        chains: dict[str | None, set[str]] = {}
        for relation in self.extra.relation:
            if relation.relation_type == "truncated":
                ends = relation.source_anno_id, relation.target_anno_id
                chain = set(ends).union(*(chains.get(end, ()) for end in ends))
                chains.update(dict.fromkeys(chain, chain))
        pieces: dict[str, list[Element]] = {}
        whole = []
        for each in self.layout_dets:
            if not each.ignore and each.anno_id in chains:
                pieces.setdefault(min(chains[each.anno_id]), []).append(each.element)
            elif not each.ignore:
                whole.append(each.element)
        for chained in pieces.values():
            chained.sort(key=lambda piece: piece.order or 0)
            content = "".join(piece.content for piece in chained)
            whole.append(replace(chained[0], content=content, outline=()))
        return whole


def read_annotations(
    path: Location, read: Callable[[Location], str] = read_text
) -> list[Annotated]:
    return list(parse_records(Annotated, read(path), path, "a page of OmniDocBench JSON"))
