"""The judge's readings of three-way disputes, to the verdicts that resolve some of them."""

from dataclasses import replace

from pagemill.engine.document import Case, Page, Ref, Verdict, Voter
from pagemill.engine.identity import digest
from pagemill.engine.recipe import Recipe
from pagemill.engine.review.cases import load_ballots
from pagemill.engine.review.judge import settle
from pagemill.engine.shards import Outcome, load
from pagemill.engine.store import Store
from pagemill.tasks.cluster import RAY
from pagemill.tasks.jobs import Workers
from pagemill.tasks.stage import Stage, run_stage
from pagemill.tasks.task import stage_task
from pagemill.tasks.vote import VERSION


@stage_task
def judge(store: Store, recipe: Recipe, cases: list[Case], readings: list[Ref]) -> list[Case]:
    """The same cases, with the judge among their voters. `readings` has one for each."""
    ((name, model),), rules = recipe.judge.items(), recipe.vote
    heard = [
        replace(case, voters=(Voter(name, model.adapter, reading), *case.voters))
        for case, reading in zip(cases, readings, strict=True)
    ]

    def work(_: None, batch: list[Case]) -> list[Outcome]:
        pages = load(store, Page, [case.page for case in batch])
        ballots = load_ballots(store, pages, [case.voters for case in batch])
        verdicts = [
            settle(page.id, own, others, rules)
            for page, (own, *others) in zip(pages, ballots, strict=True)
        ]
        return [Outcome([verdict] if verdict else []) for verdict in verdicts]

    items = {digest(case.verdict.key, case.voters[0].reading.key): case for case in heard}
    settings = VERSION, name, model.adapter, rules
    stage = Stage("judge", 1, settings, Verdict, Workers(work), 256, reads=lambda case: case.page)
    resolved = {ref.id: ref for ref in run_stage(RAY, store, stage, items, "judge").refs}
    return [
        replace(case, verdict=resolved[case.id], judged=True) if case.id in resolved else case
        for case in heard
    ]
