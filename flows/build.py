"""Files to the Stage I release."""

from collections import Counter

from prefect import flow

from pagemill.engine.budget.offers import offer_to_stage_two
from pagemill.engine.ledger import caps_of, count_pages
from pagemill.engine.recipe import UNNAMED, Recipe, Source
from pagemill.engine.report.agreement import measure_agreement
from pagemill.engine.run import Made, Run, write_ledger
from pagemill.engine.samples.labelled import Labelled
from pagemill.engine.store import Store, prepare_store
from pagemill.engine.upkeep.journal import attended
from pagemill.flows.label import Spending, label
from pagemill.flows.stages import Until, reaches
from pagemill.tasks.degrade import degrade
from pagemill.tasks.ingest import ingest
from pagemill.tasks.release import release_stage_one
from pagemill.tasks.samples import make_samples
from pagemill.tasks.stage import StageResult
from pagemill.tasks.synth import compile_html, make_examples, synthesise


@flow(name="build")
@attended
def build(
    recipe: Recipe, until: Until = "release", latest: bool = True, new_pages: int | None = None
) -> Run:
    """The refresh moves `latest` itself, and has the experts read `new_pages` at most."""
    store = prepare_store(recipe.store, recipe.splits.model_dump())
    run = Run(max_pages=recipe.ingest.max_pages)
    pages, resolved = _real_pages(store, recipe, run, until, new_pages)

    if reaches(until, "synth"):
        html = []
        if recipe.synth.html:
            html = _pages(run, "pages from HTML", compile_html(store, recipe, pages + resolved))
        pages += _pages(run, "synthetic pages", synthesise(store, recipe, pages, resolved + html))
        pages += html

    if reaches(until, "degrade"):
        pages += _views(run, "degraded views", degrade(store, recipe, pages))
        if resolved:
            resolved += _views(run, "views for Stage II", degrade(store, recipe, resolved))

    if reaches(until, "release"):
        samples = _counted(run, "samples", make_samples(store, recipe, pages)).done
        run.releases.append(release_stage_one(store, recipe, samples, latest))
        if resolved:
            later = make_samples(store, recipe, resolved)
            samples |= _counted(run, "samples for Stage II", later).done
        offer_to_stage_two(store, run.releases[0], samples)
    return run


def _real_pages(
    store: Store, recipe: Recipe, run: Run, until: Until, new_pages: int | None
) -> tuple[list[Labelled], list[Labelled]]:
    """Those for both stages, and the resolved disputes, which are for Stage II only."""
    sources = recipe.all_sources or {UNNAMED: Source(paths=(make_examples(store),))}
    found = ingest(store, recipe, sources)
    spending = Spending(recipe.ingest.max_expert_calls)
    real = label(
        store, recipe, spending, found.unlabelled, found.given, until=until, new_pages=new_pages
    )

    # Before any release: none is published while an input is unaccounted for.
    fates = found.fates + real.fates
    run.pages, run.caps = count_pages(found.listed, fates), caps_of(fates)
    write_ledger(store, run, fates)
    run.given, run.flagged = len(found.given), found.flagged
    run.expert_calls, run.self_judge = spending.calls, spending.self_judge
    run.agreement = measure_agreement(store, real.voted)
    run.add_examples(real.pages + real.resolved)
    return real.pages, real.resolved


def _pages(run: Run, name: str, result: StageResult) -> list[Labelled]:
    pages = [Labelled(ref) for ref in _counted(run, name, result).refs]
    run.add_examples(pages)
    return pages


def _views(run: Run, name: str, result: StageResult) -> list[Labelled]:
    """The report shows a view beside its page."""
    shown = [result.done[each.key] for each in run.examples if each.key in result.done]
    run.examples += [Labelled(ref) for each in shown for ref in each.refs[:1]]
    return [Labelled(ref) for ref in _counted(run, name, result).refs]


def _counted(run: Run, name: str, result: StageResult) -> StageResult:
    kept = sum(len(each.ids) for each in result.done.values())
    run.made[name] = Made(kept=kept, refused=Counter(each.reason for each in result.rejects))
    return result
