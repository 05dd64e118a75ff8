"""Tree-edit-distance-based similarity of tables (Zhong et al. 2020, PubTabNet)."""

from collections.abc import Hashable, Sequence
from typing import Literal

from pagemill.engine.document import Cell
from pagemill.engine.formats.tables import NoTable, Rows, check_length, grid_rows, read_rows
from pagemill.engine.metrics.spellings import comparable_texts
from pagemill.engine.metrics.teds_markup import markup_forest
from pagemill.engine.metrics.teds_omnidocbench import normalise_omnidocbench_table
from pagemill.engine.metrics.tree_distance import Forest, forest_distance

__all__ = ["grid_teds", "normalise_omnidocbench_table", "teds"]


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
                return _strict_teds(read_rows(truth), read_rows(pred), structure_only)
            except NoTable:
                return 0.0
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
    return _strict_teds(grid_rows(truth), grid_rows(pred), structure_only)


def _strict_teds(truth: Rows, pred: Rows, structure_only: bool) -> float:
    a, b = _strict_forest(truth, structure_only), _strict_forest(pred, structure_only)
    return max(0.0, 1 - forest_distance(a, b) / max(len(a.sizes), len(b.sizes), 1))


def _strict_forest(rows: Rows, structure_only: bool) -> Forest:
    nodes: list[tuple[str, Hashable]] = []
    sizes: list[int] = []
    for row in rows:
        nodes += *row, ("", "tr")
        sizes += *[1] * len(row), len(row) + 1
    texts = [""] * len(nodes) if structure_only else comparable_texts([text for text, _ in nodes])
    return Forest([label for _, label in nodes], [*texts], sizes)


def _markup_teds(truth: str, pred: str, structure_only: bool) -> float:
    try:
        (a, a_elements), (b, b_elements) = markup_forest(truth), markup_forest(pred)
    except ValueError:
        return 0.0
    if structure_only:
        a, b = (forest._replace(contents=[""] * len(forest.sizes)) for forest in (a, b))
    # Tags inside cells are not nodes, yet the references count them in the size.
    size = max(a_elements, b_elements)
    return 1 - forest_distance(a, b) / size if size else 0.0
