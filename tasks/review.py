"""People's decisions to labelled pages, and voted pages to the queue for people."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from operator import itemgetter

from pagemill.engine.document import Block, Case, Decision, Page, Ref, Verdict
from pagemill.engine.identity import digest
from pagemill.engine.ledger import Fate
from pagemill.engine.review.cases import write_cases
from pagemill.engine.review.decisions import in_force, read_history
from pagemill.engine.samples.labelled import Labelled
from pagemill.engine.shards import Outcome, column, load
from pagemill.engine.store import Store
from pagemill.tasks.cluster import RAY
from pagemill.tasks.ingest import InputPage
from pagemill.tasks.jobs import Workers
from pagemill.tasks.stage import Stage, run_stage
from pagemill.tasks.task import stage_task


@dataclass(frozen=True)
class Routed:
    pages: list[Labelled] = field(default_factory=list)  # for both stages
    # Three-way disputes, for Stage II only (WeVisDoc 3.2).
    resolved: list[Labelled] = field(default_factory=list)
    fates: list[Fate] = field(default_factory=list)
    voted: list[Ref] = field(default_factory=list)  # the experts' verdicts, before any judge's

    def __add__(self, more: "Routed") -> "Routed":
        pages, resolved = self.pages + more.pages, self.resolved + more.resolved
        return Routed(pages, resolved, self.fates + more.fates, self.voted + more.voted)


@dataclass(frozen=True)
class Decided:
    routed: Routed
    rest: list[InputPage]  # for the experts
    unsettled: dict[str, str]  # those of the rest that people doubt, each with why


@stage_task
def apply_decisions(store: Store, pages: list[InputPage]) -> Decided:
    decisions = in_force(read_history(store))
    reviewed, rest, fates, unsettled = [], [], [], {}
    for page in pages:
        match decisions.get(page.ref.id):
            case Decision(ruling="labelled") as decision:
                reviewed.append((page.ref, decision))
                fates.append(Fate(page.source, page.number, "accept", "reviewed"))
            case Decision(ruling="unusable", note=note):
                fates.append(Fate(page.source, page.number, "rejected", "unusable", note))
            case Decision(note=note):
                unsettled[page.ref.id] = note
                rest.append(page)
            case None:
                rest.append(page)
    routed = Routed(fates=fates)
    for ref, (_, decision) in zip(_record(store, reviewed), reviewed, strict=True):
        (routed.resolved if decision.route == "withhold" else routed.pages).append(Labelled(ref))
    return Decided(routed, rest, unsettled)


@stage_task
def route_cases(
    store: Store,
    cases: list[Case],
    unsettled: Mapping[str, str],
    unjudged: set[str],
    queue: bool = True,
) -> Routed:
    """`unjudged` are the pages that wait for the judge, and so do not go to people yet.

    With `queue`, these cases replace the ones that people are given to review.
    """
    if queue:
        write_cases(store, [case for case in cases if case.id not in unjudged])
    routed = Routed()
    reasons = column(store, Verdict, [case.verdict for case in cases], "reason")
    for case, reason in zip(cases, reasons, strict=True):
        where, label = (case.source, case.number), Labelled(case.page, case.verdict, case.judged)
        if case.id in unsettled:
            routed.fates.append(Fate(*where, "review", "unsettled", unsettled[case.id]))
        elif case.judged or case.doubted:
            (routed.resolved if case.route == "withhold" else routed.pages).append(label)
            doubt = Fate(*where, "review", reason, next(iter(case.findings), ""))
            routed.fates.append(doubt if case.doubted else Fate(*where, "accept", "judged"))
        elif case.id in unjudged:
            routed.pages.append(label)
            routed.fates.append(Fate(*where, "pending", "max_expert_calls", "awaits the judge"))
        else:
            routed.pages.append(label)
            routed.fates.append(Fate(*where, case.route, reason))
    return routed


def _record(store: Store, reviewed: list[tuple[Ref, Decision]]) -> list[Ref]:
    """Page records that carry their own blocks, and share the images of the unlabelled ones."""

    def work(_: None, batch: list[tuple[Ref, tuple[Block, ...]]]) -> list[Outcome]:
        pages = load(store, Page, [ref for ref, _ in batch])
        return [
            Outcome([replace(page, origin="reviewed", blocks=blocks, complete=True)])
            for page, (_, blocks) in zip(pages, batch, strict=True)
        ]

    items = {digest(ref.key, each.blocks): (ref, each.blocks) for ref, each in reviewed}
    stage = Stage("reviewed", 1, None, Page, Workers(work, most=4), 512, reads=itemgetter(0))
    refs = run_stage(RAY, store, stage, items, "apply decisions").refs
    return [replace(ref, images=old.home) for ref, (old, _) in zip(refs, reviewed, strict=True)]
