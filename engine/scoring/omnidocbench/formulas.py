"""Matches formulas again on their own, in several ways, and keeps the closest result."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, compress, pairwise, product

import numpy as np
from rapidfuzz.distance import Levenshtein

from pagemill.engine.scoring.omnidocbench.distances import Costs, assign, ned_matrix
from pagemill.engine.scoring.omnidocbench.in_order import match_in_order
from pagemill.engine.scoring.omnidocbench.items import (
    Found,
    Sample,
    Wanted,
    drop_empty_preds,
    inline_last,
)
from pagemill.engine.scoring.omnidocbench.latex import stack
from pagemill.engine.scoring.omnidocbench.normalise import formula_key
from pagemill.engine.scoring.omnidocbench.quick import quick_match
from pagemill.engine.scoring.omnidocbench.rows import pred_rows

_CANDIDATES = 300  # of a reply with more, only the closest to some truth are matched

Matching = tuple[list[Sample], Sequence[Found]]
"""Samples, and the predictions that their indices are looked up in."""


def match_formulas(
    truths: Sequence[Wanted], preds: Sequence[Found], mixed: list[Sample]
) -> list[Sample]:
    """One sample for each truth. `mixed` has their samples from the matching beside text."""
    if not truths:
        return []
    pool = sorted(_closest(truths, preds), key=lambda p: (p.start, p.kind == "inline", p.end))
    pool = [replace(pred, source=n) for n, pred in enumerate(pool)]
    complete = (
        (samples, among)
        for samples, among in _matchings(truths, pool, mixed)
        if len(samples) == len(truths)
        and all(
            len(s.truth.orders) == 1 and not (s.pred and s.pred.kind == "text") for s in samples
        )
    )
    return min(complete, key=_rank)[0]


def _closest(truths: Sequence[Wanted], preds: Sequence[Found]) -> Sequence[Found]:
    if len(preds) <= _CANDIDATES:
        return preds
    costs = ned_matrix([truth.key for truth in truths], [pred.key for pred in preds])
    # By rank, so that many copies of one formula do not crowd out the others.
    ranks = costs.argsort(axis=1, kind="stable").argsort(axis=1).min(axis=0)
    return [preds[n] for n in sorted(ranks.argsort(kind="stable")[:_CANDIDATES])]


def _matchings(
    truths: Sequence[Wanted], pool: list[Found], mixed: list[Sample]
) -> Iterator[Matching]:
    yield mixed, pool
    yield quick_match(truths, drop_empty_preds(inline_last(pool))), pool

    rows = [pred_rows(pred) for pred in pool]
    regrouped = _regroupings(pool, rows)
    keys = list(dict.fromkeys(pred.key for preds in [pool, *regrouped] for pred in preds))
    columns = {key: n for n, key in enumerate(keys)}
    costs = ned_matrix([truth.key for truth in truths], keys)

    def one_to_one(preds: list[Found]) -> Matching:
        kept = drop_empty_preds(preds)
        return _assigned(truths, kept, costs[:, [columns[pred.key] for pred in kept]]), preds

    yield one_to_one(pool)
    yield match_in_order(truths, drop_empty_preds(pool), gaps=False), pool
    yield from map(one_to_one, regrouped)
    split = [row for formula in rows for row in formula]
    if len(split) > len(pool):
        for gaps in (False, True):
            yield match_in_order(truths, drop_empty_preds(split), gaps=gaps), split


def _assigned(truths: Sequence[Wanted], preds: list[Found], costs: Costs) -> list[Sample]:
    # Padding to a square changes no total, but ties then fall as they do in v1.6.
    padded = np.ones((len(truths) + len(preds),) * 2)
    padded[: len(truths), : len(preds)] = costs
    padded[len(truths) :, len(preds) :] = 0
    columns = assign(padded)
    return [
        Sample(truth, preds[j], (j,), costs[i, j])
        if (j := columns[i]) < len(preds)
        else Sample(truth)
        for i, truth in enumerate(truths)
    ]


def _regroupings(pool: list[Found], rows: list[list[Found]]) -> list[list[Found]]:
    """Every way to cut the formulas of 2 to 8 rows between rows, if there are at most 128."""
    cuttable = [1 < len(formula) <= 8 for formula in rows]
    breaks = sum(len(formula) - 1 for formula in compress(rows, cuttable))
    if not 1 < 2**breaks <= 128:
        return []
    ways = [
        list(_cuts(formula)) if cut else [[whole]]
        for whole, formula, cut in zip(pool, rows, cuttable, strict=True)
    ]
    return [
        sorted((part for parts in choice for part in parts), key=lambda part: part.start)
        for choice in product(*ways)
    ]


def _cuts(rows: list[Found]) -> Iterator[list[Found]]:
    size = len(rows)
    parts = {(a, b): _stacked(rows[a:b]) for a, b in combinations(range(size + 1), 2)}
    for mask in range(2 ** (size - 1)):
        cuts = [n for n in range(1, size) if mask >> (n - 1) & 1]
        yield [parts[span] for span in pairwise([0, *cuts, size])]


def _stacked(rows: list[Found]) -> Found:
    if len(rows) == 1:
        return rows[0]
    content = stack([row.content for row in rows])
    return replace(rows[0], kind="display", content=content, key=formula_key(content))


def _rank(matching: Matching) -> tuple[float, float, int, int]:
    """Summed distance; then pooled distance, more formulas used and fewer truths missed."""
    samples, among = matching
    pairs = [(sample.truth.key, sample.pred.key) for sample in samples if sample.pred]
    length = sum(max(map(len, pair)) for pair in pairs)
    return (
        round(sum(sample.cost for sample in samples), 10),
        sum(Levenshtein.distance(*pair) for pair in pairs) / max(length, 1),
        -len({among[n].source for sample in samples for n in sample.members if n < len(among)}),
        -len(pairs),
    )
