"""A run's ledger, reduced to what a page can show. It is read in pieces, whatever its length."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import polars as pl

from pagemill.engine.ledger import Fate, Outcome
from pagemill.engine.report.pages import many
from pagemill.engine.run import Run
from pagemill.engine.store import Store
from pagemill.engine.upkeep.whereabouts import parse_ledger

ROWS_PER_REASON = 10  # the ledger has them all
_PIECE_BYTES = 4 << 20
_FILES = "taken", "pending", "rejected"  # a file counts as the first that any of its pages is
_MOST_REASONS = 12  # of one outcome; the experts' reasons come in many combinations


@dataclass(frozen=True)
class Reason:
    name: str
    pages: int
    rows: list[Fate]


@dataclass(frozen=True)
class Inputs:
    files: dict[str, int]
    pages: dict[str, Counter[str]]  # by outcome, then by reason
    rows: dict[tuple[str, str], list[Fate]]  # the first of each outcome and reason

    def count(self, *outcomes: str) -> int:
        return sum(self.pages[each].total() for each in outcomes)

    def reasons(self, outcome: str) -> list[Reason]:
        """The commonest first."""
        counts = sorted(self.pages[outcome].items(), key=lambda each: (-each[1], each[0]))
        shown = [Reason(name, n, self.rows[outcome, name]) for name, n in counts[:_MOST_REASONS]]
        rest = [pages for _, pages in counts[_MOST_REASONS:]]
        return shown + [Reason(many(len(rest), "rarer reason"), sum(rest), [])] * bool(rest)


def read_inputs(store: Store, run: Run) -> Inputs:
    pages: dict[str, Counter[str]] = {outcome: Counter() for outcome in get_args(Outcome)}
    rows: dict[tuple[str, str], list[Fate]] = defaultdict(list)
    files = {name: pl.Series(dtype=pl.UInt64) for name in _FILES}  # as hashes, which are small
    for piece in _pieces(store, run.ledger):
        for (outcome, reason), own in piece.group_by("outcome", "reason"):
            pages[outcome][reason] += int(own["pages"].sum())
            files[outcome if outcome in files else "taken"].append(own["source"].hash())
            first = rows[outcome, reason]
            first += [Fate(**row) for row in own.head(ROWS_PER_REASON - len(first)).to_dicts()]
    counts, seen = {}, pl.Series(dtype=pl.UInt64)
    for name, hashes in files.items():
        before, seen = len(seen), pl.concat([seen, hashes]).sort().unique()
        counts[name] = len(seen) - before
    return Inputs(counts, pages, rows)


def _pieces(store: Store, name: str) -> Iterator[pl.DataFrame]:
    with store.open(name) as ledger:
        rest = b""
        while data := ledger.read(_PIECE_BYTES):
            lines, _, rest = (rest + data).rpartition(b"\n")
            yield parse_ledger(lines)
