"""Real pages to labels: people's decisions, the experts, the vote, and then the two judges."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pagemill.engine.document import Case, Ref
from pagemill.engine.experts import Expert
from pagemill.engine.judging.tally import Tally
from pagemill.engine.ledger import Fate, Outcome
from pagemill.engine.recipe import Recipe
from pagemill.engine.samples.labelled import Labelled
from pagemill.engine.store import Store
from pagemill.flows.stages import Until, reaches
from pagemill.tasks.annotate import afford, annotate
from pagemill.tasks.ingest import InputPage
from pagemill.tasks.judge import judge
from pagemill.tasks.review import Routed, apply_decisions, route_cases
from pagemill.tasks.self_judge import self_judge
from pagemill.tasks.vote import vote


@dataclass
class Spending:
    """The calls that one run has made, against `ingest.max_expert_calls`."""

    cap: int | None
    calls: int = 0
    self_judge: Tally | None = None

    @property
    def left(self) -> int | None:
        return None if self.cap is None else self.cap - self.calls


def label(
    store: Store,
    recipe: Recipe,
    spending: Spending,
    pages: list[InputPage],
    given: list[InputPage],
    *,
    until: Until = "vote",
    new_pages: int | None = None,
    queue: bool = True,
) -> Routed:
    """Each of `pages`, and of those whose labels are `given`, leaves with one fate.

    The experts read `new_pages` at most. With `queue`, the disputes replace people's last ones.
    """
    # People outrank experts, so the pages that they decided cost no call.
    decided = apply_decisions(store, pages)
    settled = decided.routed + _unvoted(given, "accept", "given")
    unread, with_people = decided.rest, decided.unsettled
    if until == "ingest":
        return _unvoted(unread, "pending", "not voted") + settled

    if recipe.self_judge and spending.left and reaches(until, "vote"):
        _judge_backlog(store, recipe, spending, unread, with_people)
    paid, unpaid = _within_caps(store, recipe, spending, unread, new_pages)
    readings = _read(store, recipe.experts, spending, paid)
    if until == "annotate":
        return _unvoted(paid, "pending", "not voted") + settled + Routed(fates=unpaid)

    cases = vote(store, recipe, paid, readings)
    verdicts = [case.verdict for case in cases]
    cases, unjudged, unheard = _hear_judges(store, recipe, spending, cases, with_people)
    voted = route_cases(store, cases, with_people, unjudged, queue)
    return voted + settled + Routed(fates=unpaid + unheard, voted=verdicts)


def _unvoted(pages: Sequence[InputPage], outcome: Outcome, reason: str) -> Routed:
    fates = [Fate(page.source, page.number, outcome, reason) for page in pages]
    return Routed([Labelled(page.ref) for page in pages], fates=fates)


def _within_caps(
    store: Store, recipe: Recipe, spending: Spending, pages: list[InputPage], new_pages: int | None
) -> tuple[list[InputPage], list[Fate]]:
    calls = new_pages * recipe.calls_per_page if new_pages else None
    pages, over = afford(store, recipe.experts, pages, calls, "max_pages")
    pages, unpaid = afford(store, recipe.experts, pages, spending.left)
    return pages, over + unpaid


def _read(
    store: Store, experts: dict[str, Expert], spending: Spending, pages: Sequence[InputPage]
) -> list[list[Ref]]:
    results = annotate(store, experts, [page.ref for page in pages])
    spending.calls += sum(each.computed for each in results)
    return [each.refs for each in results]


def _judge_backlog(
    store: Store,
    recipe: Recipe,
    spending: Spending,
    pages: list[InputPage],
    with_people: Collection[str],
) -> None:
    """Before new pages are read, or under a cap they would take every call, run after run."""
    read, _ = afford(store, recipe.experts, pages, 0)
    if read:
        cases = vote(store, recipe, read, _read(store, recipe.experts, spending, read))
        _hear_judges(store, recipe, spending, cases, with_people)


def _hear_judges(
    store: Store,
    recipe: Recipe,
    spending: Spending,
    cases: list[Case],
    with_people: Collection[str],
) -> tuple[list[Case], set[str], list[Fate]]:
    """The cases as both judges leave them, and the ids of those that await the stronger model.

    A page that the cap keeps from the self-judge is left out, and has a fate instead.
    """
    cases, unjudged = _escalate(store, recipe, spending, cases, with_people)
    if not recipe.self_judge:
        return cases, unjudged, []
    open_cases = [case for case in cases if case.id not in with_people]
    judged = self_judge(store, recipe.self_judge, open_cases, spending.left)
    spending.calls += judged.tally.calls
    judged.tally.calls += spending.self_judge.calls if spending.self_judge else 0
    spending.self_judge = judged.tally
    why = "max_expert_calls", "awaits the self-judge"
    return (
        judged.cases + [case for case in cases if case.id in with_people],
        unjudged - {case.id for case in judged.cases if case.judged},
        [Fate(case.source, case.number, "pending", *why) for case in judged.unpaid],
    )


def _escalate(
    store: Store,
    recipe: Recipe,
    spending: Spending,
    cases: list[Case],
    with_people: Collection[str],
) -> tuple[list[Case], set[str]]:
    """The cases once the judge has read the three-way disputes, and those not paid for."""
    disputes = {c.id: c for c in cases if c.route == "withhold" and c.id not in with_people}
    if not recipe.judge or not disputes:
        return cases, set()
    pages = [InputPage(case.page, case.source, case.number) for case in disputes.values()]
    paid, _ = afford(store, recipe.judge, pages, spending.left)
    (readings,) = _read(store, recipe.judge, spending, paid)
    heard = judge(store, recipe, [disputes[page.ref.id] for page in paid], readings)
    judged = {case.id: case for case in heard}
    return [judged.get(case.id, case) for case in cases], disputes.keys() - judged.keys()
