"""Scores one page."""

from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from pagemill.engine.formats.omnidocbench import Element
from pagemill.engine.metrics.cdm import cdm_batch
from pagemill.engine.metrics.ned import ned
from pagemill.engine.metrics.teds import normalise_omnidocbench_table, teds
from pagemill.engine.scoring.omnidocbench.distances import assign, ned_matrix
from pagemill.engine.scoring.omnidocbench.extract import Table, extract
from pagemill.engine.scoring.omnidocbench.formulas import match_formulas
from pagemill.engine.scoring.omnidocbench.items import (
    FORMULA,
    IGNORED,
    TEXT,
    Found,
    Sample,
    drop_empty_preds,
    drop_empty_truths,
    inline_last,
    wanted,
)
from pagemill.engine.scoring.omnidocbench.quick import quick_match
from pagemill.engine.scoring.omnidocbench.repair import compare_as_text, search_nearby
from pagemill.engine.scoring.omnidocbench.rows import pred_rows, truth_rows
from pagemill.engine.scoring.pages import PageScore

Placed = tuple[tuple[float, ...], int | None]
"""The orders of a sample's truths, and the offset of its prediction."""


def score_page(elements: Sequence[Element], markdown: str) -> PageScore:
    preds, pred_tables = extract(markdown)
    texts, formulas = _match_text_and_formulas(elements, preds)
    truth_tables = _in_order(elements, ("table",))
    tables = _match_tables(truth_tables, pred_tables)

    placed: list[Placed] = [
        (s.truth.orders, s.pred.start if s.pred else None) for s in texts + formulas
    ]
    # v1.6 mistakes index 0 for no match here, so the first predicted table is always out of order.
    placed += [((t.order or 0,), pred_tables[n].start if n else None) for t, n in tables]
    pairs = [(t.content, pred_tables[n].html) for t, n in tables if n is not None]

    def mean_teds(*, structure_only: bool) -> float | None:
        scores = (_teds(truth, pred, structure_only=structure_only) for truth, pred in pairs)
        return sum(scores) / max(len(tables), 1) if truth_tables else None

    return PageScore(
        text_edit=_text_edit(texts),
        formula_cdm=_mean_cdm(formulas) if _in_order(elements, (FORMULA,)) else None,
        table_teds=mean_teds(structure_only=False),
        table_teds_s=mean_teds(structure_only=True),
        order_edit=_order_edit(placed),
    )


def _in_order(elements: Sequence[Element], categories: Sequence[str]) -> list[Element]:
    return sorted(
        (element for element in elements if element.category in categories),
        key=lambda element: (element.order or 0, categories.index(element.category)),
    )


def _match_text_and_formulas(
    elements: Sequence[Element], preds: list[Found]
) -> tuple[list[Sample], list[Sample]]:
    chosen = _in_order(elements, (*TEXT, *IGNORED, FORMULA))
    truths = truth_rows([wanted(e.category, e.content, e.order or 0) for e in chosen])
    offered = inline_last([pred for pred in preds if pred.kind != "guess"])
    rows = [row for pred in offered for row in pred_rows(pred)]
    samples = quick_match(drop_empty_truths(truths), drop_empty_preds(rows))
    samples = search_nearby([compare_as_text(sample) for sample in samples], offered)
    formulas = match_formulas(
        drop_empty_truths([truth for truth in truths if truth.category == FORMULA]),
        [pred for pred in preds if pred.kind != "text"],
        [sample for sample in samples if sample.truth.category == FORMULA],
    )
    return [sample for sample in samples if sample.truth.category in TEXT], formulas


def _match_tables(truths: list[Element], preds: list[Table]) -> list[tuple[Element, int | None]]:
    truths = [truth for truth in truths if truth.content]
    columns = {}
    if len(truths) == len(preds) == 1:
        columns = {0: 0}
    elif truths and preds:
        keys = {html: _table_key(html) for html in {pred.html for pred in preds}}
        truth_keys = [_table_key(truth.content) for truth in truths]
        columns = assign(ned_matrix(truth_keys, [keys[pred.html] for pred in preds]))
    return [(truth, columns.get(n)) for n, truth in enumerate(truths)]


def _table_key(html: str) -> str:
    try:
        return normalise_omnidocbench_table(html)
    except ValueError:  # too large, so it is paired last
        return ""


def _teds(truth: str, pred: str, *, structure_only: bool) -> float:
    try:
        return teds(truth, pred, structure_only=structure_only, protocol="omnidocbench")
    except ValueError:  # too large: v1.6 times out and records 0, and the rest of the page counts
        return 0.0


def _text_edit(samples: list[Sample]) -> float | None:
    # A key that became empty when a formula was read as text gives way to the raw content.
    pairs = [
        (s.truth.key or s.truth.content, s.pred.key or s.pred.content if s.pred else "")
        for s in samples
    ]
    length = sum(max(map(len, pair)) for pair in pairs)
    return sum(Levenshtein.distance(*pair) for pair in pairs) / length if length else None


def _mean_cdm(samples: list[Sample]) -> float:
    pairs = [(sample.truth.content, sample.pred.content) for sample in samples if sample.pred]
    return sum(cdm_batch(pairs)) / len(samples) if pairs else 0.0


def _order_edit(placed: list[Placed]) -> float | None:
    truth = sorted(order for orders, _ in placed for order in orders if order)
    matched = sorted(((at, n) for n, (_, at) in enumerate(placed) if at is not None))
    pred = [order for _, n in matched for order in placed[n][0] if order]
    return ned(truth, pred) if truth else None
