"""A run's ledger, reduced to what a page can show. It is read in pieces, whatever its length."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from pagemill.engine.run import Run
from pagemill.engine.store import Store
from pagemill.engine.upkeep.whereabouts import by_reason, parse_ledger

ROWS_PER_REASON = 10  # the ledger has them all
_PIECE_BYTES = 4 << 20
_FILES = "rejected", "pending", "used"  # a file counts as the best of its pages
_MOST_REASONS = 12  # of one outcome; the experts' reasons come in many combinations


@dataclass(frozen=True)
class Reason:
    name: str
    pages: int
    rows: list[dict[str, Any]]


@dataclass(frozen=True)
class Inputs:
    files: dict[str, int]
    pages: dict[str, dict[str, int]]  # by outcome, then by reason, the commonest first
    rows: pl.DataFrame  # the first of each reason

    def count(self, outcome: str) -> int:
        return sum(self.pages.get(outcome, {}).values())

    def reasons(self, outcome: str) -> list[Reason]:
        counts = list(self.pages.get(outcome, {}).items())
        shown = [
            Reason(name, pages, self.rows.filter(outcome=outcome, reason=name).to_dicts())
            for name, pages in counts[:_MOST_REASONS]
        ]
        rest = [pages for _, pages in counts[_MOST_REASONS:]]
        return shown + [Reason(f"{len(rest):,} rarer reasons", sum(rest), [])] * bool(rest)


def read_inputs(store: Store, run: Run) -> Inputs:
    rows = parse_ledger(b"")
    files, totals = [_files(rows)], [_totals(rows)]
    with store.open(run.ledger) as ledger:
        rest = b""
        while data := ledger.read(_PIECE_BYTES):
            lines, _, rest = (rest + data).rpartition(b"\n")
            piece = parse_ledger(lines)
            files.append(_files(piece))
            totals.append(_totals(piece))
            first = pl.int_range(pl.len()).over("outcome", "reason") < ROWS_PER_REASON
            rows = pl.concat([rows, piece]).filter(first)
    best = pl.concat(files).group_by("file").max()["best"]
    counts = {name: int((best == rank).sum()) for rank, name in enumerate(_FILES)}
    return Inputs(counts, by_reason(pl.concat(totals)), rows)


def _files(rows: pl.DataFrame) -> pl.DataFrame:
    ranks = {name: rank for rank, name in enumerate(_FILES)}
    best = pl.col("outcome").replace_strict(ranks, default=ranks["used"], return_dtype=pl.Int8)
    return rows.group_by(file=pl.col("source").hash()).agg(best=best.max())


def _totals(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.group_by("outcome", "reason").agg(pl.col("pages").sum())
