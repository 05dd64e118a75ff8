"""Where every input went. Each listed page, and each file that gave none, is here exactly once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal, TypeVar, get_args

from pagemill.engine.document import Reject
from pagemill.engine.errors import UserError

T = TypeVar("T")
Outcome = Literal["accept", "review", "withhold", "rejected", "pending"]

# Ordinary in any folder, so they say nothing about its health.
HARMLESS = {"unsupported", "duplicate", "blank", "too_small", "excluded", "forgotten"}
_ENOUGH_TO_JUDGE = 20


@dataclass(frozen=True, slots=True)
class Fate:
    source: str
    page: int | None  # None for a whole file, or for all of its pending pages
    outcome: Outcome
    reason: str = ""
    detail: str = ""
    pages: int = 1  # a file that cannot be opened counts as one


def rejected(reject: Reject, pages: int = 1) -> Fate:
    return Fate(reject.source, reject.page, "rejected", reject.reason, reject.detail, pages)


def count_pages(listed: int, fates: Iterable[Fate]) -> dict[str, int]:
    counts: dict[str, int] = dict.fromkeys(get_args(Outcome), 0)
    for fate in fates:
        counts[fate.outcome] += fate.pages
    if listed != sum(counts.values()):
        raise AssertionError(f"{listed} pages were listed, but the ledger has {counts}")
    return {"listed": listed, **counts}


def amended(ledger: Iterable[Fate], later: Iterable[Fate]) -> list[Fate]:
    """With the `later` fates of single pages that were pending. No page is gained or lost."""
    due = {(fate.source, fate.page): fate for fate in later}
    rows = []
    for fate in ledger:
        new = due.pop((fate.source, fate.page), fate)
        rows.append(new if fate.outcome == "pending" else fate)
    # The others have no row of their own: their file's row counts them.
    undrawn = defaultdict(list)
    for fate in due.values():
        undrawn[fate.source].append(fate)
    for n, fate in enumerate(rows):
        if (fate.page, fate.outcome) == (None, "pending") and fate.source in undrawn:
            rows += (own := undrawn.pop(fate.source)[: fate.pages])
            rows[n] = replace(fate, pages=fate.pages - len(own))
    return [fate for fate in rows if fate.pages or fate.outcome != "pending"]


def pay_in_order(
    pages: Iterable[T], cost: Callable[[T], int], calls: int
) -> tuple[list[T], list[T]]:
    """The pages that so many calls pay for in full, and the others."""
    paid, unpaid = [], []
    for page in pages:
        if (price := cost(page)) <= calls:
            calls -= price
            paid.append(page)
        else:
            unpaid.append(page)
    return paid, unpaid


def caps_of(fates: Iterable[Fate]) -> list[str]:
    """The settings that left pages pending."""
    return sorted({fate.reason for fate in fates if fate.outcome == "pending"} - {"not voted"})


def check_rejects(fates: Iterable[Fate], opened: int, usable: int, max_share: float) -> None:
    """Stops a run whose input is mostly damaged. `opened` counts the files and pages tried."""
    rejects = [fate for fate in fates if fate.outcome == "rejected"]
    damaged = [fate for fate in rejects if fate.reason not in HARMLESS]
    if not usable:
        raise UserError(f"no input page is usable ({_causes(rejects)}); check the input")
    if opened >= _ENOUGH_TO_JUDGE and len(damaged) > max_share * opened:
        raise UserError(
            f"{len(damaged)} of {opened} inputs were rejected ({_causes(damaged)}); "
            "mend them, or raise ingest.max_reject_share"
        )


def _causes(rejects: list[Fate]) -> str:
    counts = Counter(fate.reason for fate in rejects).most_common()
    tally = ", ".join(f"{count} {reason}" for reason, count in counts)
    return f"{tally}; the first is {rejects[0].source}: {rejects[0].detail}"
