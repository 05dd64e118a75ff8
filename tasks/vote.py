"""Readings to verdicts."""

from operator import itemgetter

from pagemill.engine.consensus.vote import vote as decide
from pagemill.engine.document import Case, Page, Ref, Verdict, Voter
from pagemill.engine.identity import digest
from pagemill.engine.recipe import Recipe
from pagemill.engine.review.cases import load_ballots
from pagemill.engine.shards import Outcome, column, load
from pagemill.engine.store import Store
from pagemill.tasks.cluster import RAY
from pagemill.tasks.ingest import InputPage
from pagemill.tasks.jobs import Workers
from pagemill.tasks.stage import Stage, run_stage
from pagemill.tasks.task import stage_task

VERSION = 3  # of all that turns replies into verdicts, here and for the judge


@stage_task
def vote(
    store: Store, recipe: Recipe, pages: list[InputPage], readings: list[list[Ref]]
) -> list[Case]:
    """`readings` has a list for each of the recipe's experts, in the order of the pages."""
    experts = [(name, expert.adapter) for name, expert in recipe.experts.items()]
    rules = recipe.vote

    def work(_: None, batch: list[tuple[Ref, tuple[Voter, ...]]]) -> list[Outcome]:
        loaded = load(store, Page, [page for page, _ in batch])
        ballots = load_ballots(store, loaded, [voters for _, voters in batch])
        return [Outcome([decide(p.id, own, rules)]) for p, own in zip(loaded, ballots, strict=True)]

    items = {}
    for page, *own in zip([page.ref for page in pages], *readings, strict=True):
        voters = tuple(Voter(*expert, ref) for expert, ref in zip(experts, own, strict=True))
        items[digest([ref.key for ref in (page, *own)])] = page, voters
    stage = Stage(
        "vote", VERSION, (experts, rules), Verdict, Workers(work), 256, reads=itemgetter(0)
    )
    verdicts = run_stage(RAY, store, stage, items, "vote").refs
    routes = column(store, Verdict, verdicts, "route")
    return [
        Case(ref.id, page.source, page.number, ref, verdict, voters, route)
        for page, (ref, voters), verdict, route in zip(
            pages, items.values(), verdicts, routes, strict=True
        )
    ]
