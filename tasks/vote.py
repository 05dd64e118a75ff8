"""Readings to verdicts."""

from dataclasses import dataclass

from pagemill.engine.consensus.ballots import cast_ballot
from pagemill.engine.consensus.vote import vote as decide
from pagemill.engine.document import Page, Reading, Ref, Verdict
from pagemill.engine.identity import digest
from pagemill.engine.ledger import Fate
from pagemill.engine.recipe import Recipe
from pagemill.engine.samples.labelled import Labelled
from pagemill.engine.shards import Outcome, load, scan
from pagemill.engine.store import Store
from pagemill.tasks.cluster import RAY
from pagemill.tasks.ingest import InputPage
from pagemill.tasks.jobs import Workers
from pagemill.tasks.stage import Stage, run_stage
from pagemill.tasks.task import stage_task


@dataclass(frozen=True)
class Voted:
    pages: list[Labelled]
    fates: list[Fate]


@stage_task
def vote(store: Store, recipe: Recipe, pages: list[InputPage], readings: list[list[Ref]]) -> Voted:
    """`readings` has a list for each of the recipe's experts, in the order of the pages."""
    experts = [(name, expert.adapter) for name, expert in recipe.experts.items()]
    rules = recipe.vote

    def work(_: None, rows: list[tuple[Ref, ...]]) -> list[Outcome]:
        page_refs, *columns = zip(*rows, strict=True)
        replies = zip(*(load(store, Reading, column) for column in columns), strict=True)
        outcomes = []
        for page, own in zip(load(store, Page, page_refs), replies, strict=True):
            ballots = [
                cast_ballot(*expert, reading.reply, reading.stop, (page.width, page.height))
                for expert, reading in zip(experts, own, strict=True)
            ]
            outcomes.append(Outcome([decide(page.id, ballots, rules)]))
        return outcomes

    rows = zip([page.ref for page in pages], *readings, strict=True)
    items = {digest([ref.key for ref in row]): row for row in rows}
    stage = Stage("vote", 1, (experts, rules), Verdict, Workers(work), shard_size=256)
    verdicts = run_stage(RAY, store, stage, items, "vote").refs
    routes = scan(store, Verdict, verdicts, "route", "reason").to_pylist()
    return Voted(
        [Labelled(page.ref, verdict) for page, verdict in zip(pages, verdicts, strict=True)],
        [
            Fate(page.source, page.number, row["route"], row["reason"])
            for page, row in zip(pages, routes, strict=True)
        ],
    )
