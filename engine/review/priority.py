"""Which pages are worth a person's time."""

from collections import Counter
from collections.abc import Sequence

from pagemill.engine.document import Case, Page, Split, Verdict
from pagemill.engine.identity import seed_of
from pagemill.engine.metrics.text import plain_text
from pagemill.engine.shards import load, scan
from pagemill.engine.store import Store

# Tables and formulas are what experts agree on least, so the data is shortest of them.
_SCARCE = {"table": 3, "formula": 3}
# A probe of agreed pages alone leaves out the hard ones, and rewards copying the experts.
_HELD_OUT = 2
_BATCH = 4096


def value(verdict: Verdict, split: Split) -> float:
    """The characters that a whole label brings, for each block that must be checked."""
    gain = sum(len(plain_text(block)) * _SCARCE.get(block.kind, 1) for block in verdict.blocks)
    return gain * (1 if split == "train" else _HELD_OUT) / (1 + verdict.accepted.count(False))


def most_valuable_first(store: Store, cases: Sequence[Case]) -> list[Case]:
    """Every family's best page comes before any family's second."""
    valued: list[tuple[float, str, Case]] = []
    for start in range(0, len(cases), _BATCH):
        batch = cases[start : start + _BATCH]
        pages = scan(store, Page, [case.page for case in batch], "family", "split").to_pylist()
        verdicts = load(store, Verdict, [case.verdict for case in batch])
        for case, page, verdict in zip(batch, pages, verdicts, strict=True):
            valued.append((value(verdict, page["split"]), page["family"], case))
    visits: Counter[str] = Counter()
    turns = []
    for _, family, case in sorted(valued, key=lambda each: (-each[0], each[2].id)):
        visits[family] += 1
        turns.append((visits[family], case))
    return [case for _, case in sorted(turns, key=lambda each: each[0])]


def in_random_order(cases: Sequence[Case], seed: int) -> list[Case]:
    """By a hash of each page, so that a sample keeps its pages as the corpus grows."""
    return sorted(cases, key=lambda case: seed_of("audit", seed, case.id))
