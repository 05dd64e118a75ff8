"""The default protocol: all that the prediction lacks or invents is charged, and nothing else."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from pagemill.engine.document import FURNITURE, PICTURES, Block, Cell
from pagemill.engine.formats.inline import INLINE_MATHS
from pagemill.engine.metrics.align import Match, align
from pagemill.engine.metrics.cdm import cdm_batch
from pagemill.engine.metrics.ned import ned
from pagemill.engine.metrics.teds import grid_teds
from pagemill.engine.metrics.text import printed
from pagemill.engine.scoring.pages import PageScore

Sides = tuple[list[Block], list[Block]]
"""True blocks, and the predicted ones that stand for them."""


class Part(NamedTuple):
    """One match, sorted by the metric that judges each of its blocks."""

    match: Match
    text: Sides
    tables: Sides | None
    formulas: Sides | None


def score_blocks(
    truth: Sequence[Block], pred: Sequence[Block], unordered: Collection[str] = ()
) -> PageScore:
    """`unordered` has the ids of true blocks that may come anywhere."""
    truth, pred = content(truth), content(pred)
    parts = pair_up(truth, pred)
    texts = [_text_edits(*part.text) for part in parts]
    edits, length = sum(each for each, _ in texts), sum(each for _, each in texts)
    tables = [part.tables for part in parts if part.tables]
    return PageScore(
        text_edit=edits / length if length else None,
        formula_cdm=_mean(formula_scores([part.formulas for part in parts if part.formulas])),
        table_teds=_mean(table_scores(tables, structure_only=False)),
        table_teds_s=_mean(table_scores(tables, structure_only=True)),
        order_edit=order_edit([p.match for p in parts if has_a_place(p.match, truth, unordered)]),
    )


def pair_up(truth: Sequence[Block], pred: Sequence[Block]) -> list[Part]:
    """Of two readings' `content`."""
    parts = []
    for match in align(truth, pred):
        ours, theirs = [truth[n] for n in match.first], [pred[n] for n in match.second]
        apart: dict[str, Sides] = {}
        for kind in ("table", "formula"):
            wanted = [block for block in ours if block.kind == kind]
            given = [block for block in theirs if block.kind == kind]
            invented = bool(given) and not match.first
            if wanted or invented:
                apart[kind] = wanted, given
            # Content in the wrong form stays, to be compared as text.
            if (wanted and given) or invented or not match.second:
                ours = [block for block in ours if block.kind != kind]
                theirs = [block for block in theirs if block.kind != kind]
        parts.append(Part(match, (ours, theirs), apart.get("table"), apart.get("formula")))
    return parts


def _mean(scores: Sequence[float]) -> float | None:
    return fmean(scores) if scores else None


def order_edit(matches: Sequence[Match]) -> float | None:
    """NED between the true order of the matches and the order in which the prediction has them."""
    found = sorted((match for match in matches if match.second), key=lambda match: match.second)
    return ned(matches, found) if matches else None


def has_a_place(match: Match, truth: Sequence[Block], unordered: Collection[str]) -> bool:
    return any(truth[n].kind not in FURNITURE and truth[n].id not in unordered for n in match.first)


def content(blocks: Sequence[Block]) -> list[Block]:
    """Without pictures. A paragraph that is one formula and nothing else is a display formula."""
    return [
        replace(block, kind="formula", text=maths[1])
        if block.kind == "text" and (maths := INLINE_MATHS.fullmatch(block.text))
        else block
        for block in blocks
        if block.kind not in PICTURES and (block.cells or printed([block]))
    ]


def _text_edits(truth: list[Block], pred: list[Block]) -> tuple[int, int]:
    """Edits and the longer length. Furniture may be read or left out, and earns nothing alone."""
    body = [block for block in truth if block.kind not in FURNITURE]
    given = printed(pred)
    if truth and not body:
        excess = max(0, len(given) - len(printed(truth)))
        return excess, excess
    return min(
        (Levenshtein.distance(wanted, given), max(len(wanted), len(given)))
        for wanted in {printed(truth), printed(body)}
    )


def table_scores(pairs: Sequence[Sides], *, structure_only: bool) -> list[float]:
    """One for each true table, and for each invented one."""
    scores = []
    for wanted, given in pairs:
        if len(wanted) == len(given):
            grids = [(a.cells, b.cells) for a, b in zip(wanted, given, strict=True)]
        else:
            grids = [(_stacked(wanted), _stacked(given))] * max(1, len(wanted))
        scores += [
            grid_teds(a, b, structure_only=structure_only) if a and b else 0.0 for a, b in grids
        ]
    return scores


def _stacked(tables: list[Block]) -> tuple[Cell, ...]:
    cells: list[Cell] = []
    top = 0
    for table in tables:
        cells += [replace(cell, row=cell.row + top) for cell in table.cells]
        top += max((cell.row + cell.rowspan for cell in table.cells), default=0)
    return tuple(cells)


def formula_scores(pairs: Sequence[Sides]) -> list[float]:
    latex = [(_joined(wanted), _joined(given)) for wanted, given in pairs]
    # The same source is right even where KaTeX cannot draw it.
    unlike = [(a, b) for a, b in latex if a and b and a != b]
    drawn = dict(zip(unlike, cdm_batch(unlike), strict=True))
    return [drawn.get((a, b), float(a == b)) for a, b in latex]


def _joined(formulas: list[Block]) -> str:
    rows = r" \\ ".join(" ".join(formula.text.split()) for formula in formulas)
    return rows if len(formulas) < 2 else rf"\begin{{gathered}} {rows} \end{{gathered}}"
