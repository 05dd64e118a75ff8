"""Readings to verdicts."""

from pagemill.engine.consensus.ballots import cast_ballot
from pagemill.engine.consensus.vote import vote as decide
from pagemill.engine.document import Case, Page, Reading, Ref, Verdict, Voter
from pagemill.engine.identity import digest
from pagemill.engine.recipe import Recipe
from pagemill.engine.shards import Outcome, column, load
from pagemill.engine.store import Store
from pagemill.tasks.cluster import RAY
from pagemill.tasks.ingest import InputPage
from pagemill.tasks.jobs import Workers
from pagemill.tasks.stage import Stage, run_stage
from pagemill.tasks.task import stage_task

VERSION = 2  # of all that turns replies into verdicts, here and for the judge


@stage_task
def vote(
    store: Store, recipe: Recipe, pages: list[InputPage], readings: list[list[Ref]]
) -> list[Case]:
    """`readings` has a list for each of the recipe's experts, in the order of the pages."""
    experts = [(name, expert.adapter) for name, expert in recipe.experts.items()]
    rules = recipe.vote

    def work(_: None, rows: list[tuple[Ref, ...]]) -> list[Outcome]:
        page_refs, *columns = zip(*rows, strict=True)
        replies = zip(*(load(store, Reading, refs) for refs in columns), strict=True)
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
    stage = Stage("vote", VERSION, (experts, rules), Verdict, Workers(work), shard_size=256)
    verdicts = run_stage(RAY, store, stage, items, "vote").refs
    routes = column(store, Verdict, verdicts, "route")
    cases = []
    for page, verdict, route, (_, *own) in zip(
        pages, verdicts, routes, items.values(), strict=True
    ):
        voters = tuple(Voter(*expert, ref) for expert, ref in zip(experts, own, strict=True))
        cases.append(Case(page.ref.id, page.source, page.number, page.ref, verdict, voters, route))
    return cases
