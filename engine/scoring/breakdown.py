"""A parser's faults by kind of element, and which of them the pages suffice to show."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from scipy.special import betaincinv

from pagemill.engine.scoring.conventions import Excuse
from pagemill.engine.scoring.faults import Component, Element, Fault
from pagemill.engine.scoring.marks import Mark

WORST_PAGES = 3
_FEW_DOCUMENTS = 10  # too few to tell how alike one document's elements are
_HABIT_SHARE, _HABIT_COUNT = 0.8, 5


@dataclass(frozen=True)
class Tally:
    """One page's faults, without its text."""

    id: str
    family: str
    elements: tuple[Element, ...]
    characters: int
    edits: Counter[Mark]
    excused: Counter[Excuse]


@dataclass(frozen=True)
class Row:
    component: Component
    count: int  # in the truth
    documents: int
    faults: dict[Fault, int]
    wrong: float | None  # the share of `count`
    interval: tuple[float, float] | None  # 95%
    error: float | None  # the mean over `count`
    seconded: int  # faults that a second parser shares, and that may be the truth's
    faulty_pages: int
    faulty_documents: int
    worst: list[str]
    habit: Fault | None  # the one fault of nearly all
    weak: bool = False  # whether its interval lies above that of running text


@dataclass(frozen=True)
class Breakdown:
    pages: int
    documents: int
    rows: list[Row]
    characters: int
    edits: dict[Mark, int]
    excused: dict[Excuse, int]


def break_down(tallies: Sequence[Tally]) -> Breakdown:
    rows = [row for component in get_args(Component) if (row := _row(component, tallies))]
    ceiling = next((r.interval[1] for r in rows if r.component == "text" and r.interval), 1.0)
    return Breakdown(
        pages=len(tallies),
        documents=len({each.family for each in tallies}),
        rows=[replace(row, weak=bool(row.interval and row.interval[0] > ceiling)) for row in rows],
        characters=sum(each.characters for each in tallies),
        edits=dict(sum((each.edits for each in tallies), Counter())),
        excused=dict(sum((each.excused for each in tallies), Counter())),
    )


def _row(component: Component, tallies: Sequence[Tally]) -> Row | None:
    found = [(page, e) for page in tallies for e in page.elements if e.component == component]
    if not found:
        return None
    true = [(page, e) for page, e in found if e.fault != "inserted"]
    wrong = [(page, e) for page, e in found if e.fault != "right"]
    documents: dict[str, list[bool]] = defaultdict(list)
    for page, element in true:
        documents[page.family].append(element.fault != "right")
    harm: dict[str, float] = defaultdict(float)
    for page, element in wrong:
        harm[page.id] += element.error * element.size
    faults = Counter(element.fault for _, element in wrong)
    usual = max(_HABIT_COUNT, _HABIT_SHARE * len(true))
    return Row(
        component,
        len(true),
        len(documents),
        dict(faults),
        wrong=sum(map(sum, documents.values())) / len(true) if true else None,
        interval=_interval(list(documents.values())) if true else None,
        error=sum(element.error for _, element in true) / len(true) if true else None,
        seconded=sum(element.seconded for _, element in wrong),
        faulty_pages=len(harm),
        faulty_documents=len({page.family for page, _ in wrong}),
        worst=_worst(harm, {page.id: page.family for page, _ in wrong}),
        habit="omitted"
        if faults["omitted"] >= usual
        else "as text"
        if faults["as text"] >= usual
        else None,
    )


def _worst(harm: dict[str, float], family_of: dict[str, str]) -> list[str]:
    """Each document's worst page comes before any document's second."""
    seen: Counter[str] = Counter()
    ranked: list[tuple[int, int, str]] = []
    for id in sorted(harm, key=lambda id: (-harm[id], id)):
        ranked.append((seen[family_of[id]], len(ranked), id))
        seen[family_of[id]] += 1
    return [id for _, _, id in heapq.nsmallest(WORST_PAGES, ranked)]


def _interval(documents: Sequence[Sequence[bool]]) -> tuple[float, float]:
    """Korn and Graubard's: Clopper-Pearson at the effective size, as a document fails as one."""
    count, many = sum(map(len, documents)), len(documents)
    share, effective = sum(map(sum, documents)) / count, float(many)
    spread = sum((sum(each) - share * len(each)) ** 2 for each in documents) / count**2
    if many >= _FEW_DOCUMENTS and spread:
        effective = min(count, share * (1 - share) / (spread * many / (many - 1)))
    wrong, right = share * effective, (1 - share) * effective
    low = float(betaincinv(wrong, right + 1, 0.025)) if wrong else 0.0
    return low, float(betaincinv(wrong + 1, right, 0.975)) if right else 1.0
