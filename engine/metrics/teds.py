"""Tree-edit-distance-based similarity of tables (Zhong et al. 2020, PubTabNet)."""

from collections.abc import Sequence
from typing import Literal

from lxml import etree

from pagemill.engine.document import Cell
from pagemill.engine.formats.tables import NoTable, check_length, grid_rows, parse_table
from pagemill.engine.metrics.teds_omnidocbench import normalise_omnidocbench_table
from pagemill.engine.metrics.teds_strict import comparable_texts
from pagemill.engine.metrics.tree_distance import Forest, forest_distance

__all__ = ["grid_teds", "normalise_omnidocbench_table", "teds"]

_PARSER = etree.HTMLParser(remove_comments=True, remove_pis=True, encoding="utf-8")


def teds(
    truth: str,
    pred: str,
    *,
    structure_only: bool = False,
    protocol: Literal["strict", "omnidocbench", "pubtabnet"] = "strict",
) -> float:
    """1 less the exact tree edit distance over the larger tree's size; 0 if a side has no table.

    `strict` compares the first HTML or pipe table of each side as `grid_teds` does. The other
    protocols reproduce OmniDocBench v1.6 and PubTabNet, which read HTML only and can go below 0.
    Where those raise, on two empty tables or a span that is not an integer, the score is 0, as
    OmniDocBench records it. Raises ValueError for tables past the limits of size.
    """
    check_length(truth)
    check_length(pred)
    match protocol:
        case "strict":
            try:
                grids = parse_table(truth), parse_table(pred)
            except NoTable:
                return 0.0
            return grid_teds(*grids, structure_only=structure_only)
        case "omnidocbench":
            truth, pred = normalise_omnidocbench_table(truth), normalise_omnidocbench_table(pred)
        case "pubtabnet":
            truth, pred = (f"<html><body>{side}</body></html>" for side in (truth, pred))
        case _:
            raise ValueError(f"protocol must be strict, omnidocbench or pubtabnet: {protocol!r}")
    return _markup_teds(truth, pred, structure_only)


def grid_teds(
    truth: Sequence[Cell], pred: Sequence[Cell], *, structure_only: bool = False
) -> float:
    """TEDS over rows, cells, spans and what the cells say, however spelt. In [0, 1]."""
    a, b = _grid_forest(truth, structure_only), _grid_forest(pred, structure_only)
    return max(0.0, 1 - forest_distance(a, b) / max(len(a.sizes), len(b.sizes), 1))


def _grid_forest(cells: Sequence[Cell], structure_only: bool) -> Forest:
    texts: list[str] = []
    forest = Forest([], [], [])
    for row in grid_rows(cells):
        texts += [cell.text for cell in row] + [""]
        forest.labels.extend([(cell.colspan, cell.rowspan) for cell in row] + ["tr"])
        forest.sizes.extend([1] * len(row) + [len(row) + 1])
    forest.contents.extend([""] * len(texts) if structure_only else comparable_texts(texts))
    return forest


def _markup_teds(truth: str, pred: str, structure_only: bool) -> float:
    forests = Forest([], [], []), Forest([], [], [])
    elements = 0
    for document, forest in zip((truth, pred), forests, strict=True):
        root = etree.fromstring(document.encode(errors="replace"), _PARSER) if document else None
        if root is None or not (tables := _FIRST_TABLE(root)):
            return 0.0
        try:
            inline = _add_children(tables[0], forest)
        except ValueError:
            return 0.0
        # Tags inside cells are not nodes, yet the references count them.
        elements = max(elements, len(forest.sizes) + inline)
        if structure_only:
            forest.contents[:] = [""] * len(forest.sizes)
    return 1 - forest_distance(*forests) / elements if elements else 0.0


_FIRST_TABLE = etree.XPath("body/table[1]")


def _add_children(parent: etree._Element, forest: Forest) -> int:
    """Returns how many elements lie inside the cells. lxml bounds the depth of this recursion."""
    labels, contents, sizes = forest
    inline = 0
    for element in parent:
        if element.tag != "td":
            first = len(sizes)
            inline += _add_children(element, forest)
            labels.append(element.tag)
            contents.append("")
            sizes.append(len(sizes) - first + 1)
            continue
        if element.keys():
            labels.append((int(element.get("colspan", 1)), int(element.get("rowspan", 1))))
        else:
            labels.append((1, 1))
        if len(element):
            inline += sum(1 for _ in element.iterdescendants())
            contents.append(_tokens(element))
        else:
            contents.append(element.text or "")
        sizes.append(1)
    return inline


def _tokens(element: etree._Element) -> list[str]:
    """One for each character and each tag. `unk` was the PubTabNet model's unknown character."""
    tokens = list(element.text or "")
    for child in element:
        tokens += f"<{child.tag}>", *_tokens(child)
        if child.tag != "unk":
            tokens.append(f"</{child.tag}>")
        if child.tag != "td":
            tokens += child.tail or ""
    return tokens
