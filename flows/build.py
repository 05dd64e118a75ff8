"""Files to the Stage I release."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from prefect import flow

from pagemill.engine.budget.offers import offer_to_stage_two
from pagemill.engine.document import Case
from pagemill.engine.experts import WITNESS
from pagemill.engine.ledger import Fate, caps_of, count_pages
from pagemill.engine.recipe import UNNAMED, Recipe, Source
from pagemill.engine.run import Made, Run, write_ledger
from pagemill.engine.samples.labelled import Labelled
from pagemill.engine.store import Store, prepare_store
from pagemill.engine.upkeep.journal import attended
from pagemill.flows.stages import Until, reaches
from pagemill.tasks.annotate import afford, annotate
from pagemill.tasks.degrade import degrade
from pagemill.tasks.ingest import InputPage, ingest
from pagemill.tasks.judge import judge
from pagemill.tasks.release import release_stage_one
from pagemill.tasks.review import apply_decisions, route_cases
from pagemill.tasks.samples import make_samples
from pagemill.tasks.self_judge import self_judge
from pagemill.tasks.stage import StageResult
from pagemill.tasks.synth import compile_html, make_examples, synthesise
from pagemill.tasks.vote import vote

EXAMPLES = 4  # of each kind of page, in the report


@flow(name="build")
@attended
def build(
    recipe: Recipe, until: Until = "release", latest: bool = True, new_pages: int | None = None
) -> Run:
    """The refresh moves `latest` itself, and has the experts read `new_pages` at most."""
    store = prepare_store(recipe.store, recipe.splits.model_dump())
    sources = recipe.all_sources or {UNNAMED: Source(paths=(make_examples(store),))}
    ingested = ingest(store, recipe, sources)
    # People outrank experts, so the pages that they decided cost no call.
    decided = apply_decisions(store, ingested.unlabelled)
    unread, fates = decided.rest, ingested.fates + decided.routed.fates
    run = Run(
        max_pages=recipe.ingest.max_pages, given=len(ingested.given), flagged=ingested.flagged
    )
    if reaches(until, "annotate"):
        if recipe.self_judge and calls_left(recipe, run) and reaches(until, "vote"):
            _judge_backlog(store, recipe, run, unread, decided.unsettled)
        if new_pages:
            paid = sum(each.adapter != WITNESS for each in recipe.experts.values())
            unread, waiting = afford(store, recipe.experts, unread, new_pages * paid)
            fates += [replace(fate, reason="max_pages") for fate in waiting]
        unread, unpaid = afford(store, recipe.experts, unread, calls_left(recipe, run))
        fates += unpaid
        refs = [page.ref for page in unread]
        readings = annotate(store, recipe.experts, refs)
        run.expert_calls += sum(each.computed for each in readings)
    resolved = decided.routed.resolved
    if reaches(until, "vote"):
        cases = vote(store, recipe, unread, [each.refs for each in readings])
        cases, unjudged, unpaid = hear_judges(store, recipe, run, cases, decided.unsettled)
        fates += unpaid
        routed = route_cases(store, cases, decided.unsettled, unjudged)
        pages, resolved, fates = routed.pages, resolved + routed.resolved, fates + routed.fates
    else:
        pages = [Labelled(page.ref) for page in unread]
        fates += [Fate(page.source, page.number, "pending", "not voted") for page in unread]
    run.caps = caps_of(fates)
    pages += decided.routed.pages + [Labelled(page.ref) for page in ingested.given]
    fates += [Fate(page.source, page.number, "accept", "given") for page in ingested.given]
    # Before any release: none is published while an input is unaccounted for.
    run.pages = count_pages(ingested.listed, fates)
    write_ledger(store, run, fates)
    run.examples += pages[:EXAMPLES] + resolved[:EXAMPLES]

    if reaches(until, "synth"):
        html = []
        if recipe.synth.html:
            html = _note_pages(
                run, "pages from HTML", compile_html(store, recipe, pages + resolved)
            )
        made = synthesise(store, recipe, pages, resolved + html)
        pages += _note_pages(run, "synthetic pages", made) + html
    if reaches(until, "degrade"):
        pages += _note_pages(run, "degraded views", degrade(store, recipe, pages))
        if resolved:
            resolved += _note_pages(run, "views for Stage II", degrade(store, recipe, resolved))
    if reaches(until, "release"):
        samples = make_samples(store, recipe, pages)
        run.made["samples"] = _made(samples)
        run.releases.append(release_stage_one(store, recipe, samples.done, latest))
        later = make_samples(store, recipe, resolved)
        if resolved:
            run.made["samples for Stage II"] = _made(later)
        offer_to_stage_two(store, run.releases[0], samples.done | later.done)
    return run


def hear_judges(
    store: Store, recipe: Recipe, run: Run, cases: list[Case], with_people: Collection[str] = ()
) -> tuple[list[Case], set[str], list[Fate]]:
    """The cases as both judges leave them, and the ids of those that await the stronger model.

    A page that the cap keeps from the self-judge is left out, and has a fate instead.
    """
    cases, unjudged = _escalate(store, recipe, run, cases, with_people)
    if not recipe.self_judge:
        return cases, unjudged, []
    open_cases = [case for case in cases if case.id not in with_people]
    judged = self_judge(store, recipe.self_judge, open_cases, calls_left(recipe, run))
    run.expert_calls += judged.tally.calls
    judged.tally.calls += run.self_judge.calls if run.self_judge else 0
    run.self_judge = judged.tally
    why = "max_expert_calls", "awaits the self-judge"
    return (
        judged.cases + [case for case in cases if case.id in with_people],
        unjudged - {case.id for case in judged.cases if case.judged},
        [Fate(case.source, case.number, "pending", *why) for case in judged.unpaid],
    )


def _judge_backlog(
    store: Store, recipe: Recipe, run: Run, pages: list[InputPage], with_people: Collection[str]
) -> None:
    """Before new pages are read, or under a cap they would take every call, run after run."""
    read, _ = afford(store, recipe.experts, pages, 0)
    if read:
        readings = annotate(store, recipe.experts, [page.ref for page in read])
        cases = vote(store, recipe, read, [each.refs for each in readings])
        hear_judges(store, recipe, run, cases, with_people)


def calls_left(recipe: Recipe, run: Run) -> int | None:
    cap = recipe.ingest.max_expert_calls
    return cap and cap - run.expert_calls


def _escalate(
    store: Store, recipe: Recipe, run: Run, cases: list[Case], with_people: Collection[str]
) -> tuple[list[Case], set[str]]:
    """The cases once the judge has read the three-way disputes, and those not paid for."""
    disputes = {c.id: c for c in cases if c.route == "withhold" and c.id not in with_people}
    if not recipe.judge or not disputes:
        return cases, set()
    paid, _ = afford(
        store,
        recipe.judge,
        [InputPage(case.page, case.source, case.number) for case in disputes.values()],
        calls_left(recipe, run),
    )
    (readings,) = annotate(store, recipe.judge, [page.ref for page in paid])
    run.expert_calls += readings.computed
    heard = judge(store, recipe, [disputes[page.ref.id] for page in paid], readings.refs)
    judged = {case.id: case for case in heard}
    return [judged.get(case.id, case) for case in cases], disputes.keys() - judged.keys()


def _note_pages(run: Run, name: str, result: StageResult) -> list[Labelled]:
    pages = [Labelled(ref) for ref in result.refs]
    run.made[name] = _made(result)
    run.examples += pages[:EXAMPLES]
    return pages


def _made(result: StageResult) -> Made:
    kept = sum(len(each.ids) for each in result.done.values())
    return Made(kept=kept, refused=Counter(each.reason for each in result.rejects))
