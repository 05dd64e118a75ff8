"""Files to the Stage I release."""

from collections import Counter

from prefect import flow

from pagemill.engine.ledger import Fate, count_pages
from pagemill.engine.recipe import UNNAMED, Recipe, Source
from pagemill.engine.run import Made, Run, write_ledger
from pagemill.engine.samples.labelled import Labelled
from pagemill.engine.store import prepare_store
from pagemill.flows.stages import Until, reaches
from pagemill.tasks.annotate import afford, annotate
from pagemill.tasks.degrade import degrade
from pagemill.tasks.ingest import ingest
from pagemill.tasks.release import release_stage_one
from pagemill.tasks.samples import make_samples
from pagemill.tasks.stage import StageResult
from pagemill.tasks.synth import make_examples, synthesise
from pagemill.tasks.vote import vote

EXAMPLES = 4  # of each kind of page, in the report


@flow(name="build")
def build(recipe: Recipe, until: Until = "release") -> Run:
    store = prepare_store(recipe.store, recipe.splits.model_dump())
    sources = recipe.all_sources or {UNNAMED: Source(paths=(make_examples(store),))}
    ingested = ingest(store, recipe, sources)
    unread, fates = ingested.unlabelled, ingested.fates
    run = Run(
        max_pages=recipe.ingest.max_pages, given=len(ingested.given), flagged=ingested.flagged
    )
    if reaches(until, "annotate"):
        unread, unpaid = afford(store, recipe, unread)
        fates += unpaid
        refs = [page.ref for page in unread]
        readings = annotate(store, recipe.experts, refs)
        run.expert_calls = sum(each.computed for each in readings)
    run.caps = sorted({fate.reason for fate in fates if fate.outcome == "pending"})
    if reaches(until, "vote"):
        voted = vote(store, recipe, unread, [each.refs for each in readings])
        pages, fates = voted.pages, fates + voted.fates
    else:
        pages = [Labelled(page.ref) for page in unread]
        fates += [Fate(page.source, page.number, "pending", "not voted") for page in unread]
    pages += [Labelled(page.ref) for page in ingested.given]
    fates += [Fate(page.source, page.number, "accept", "given") for page in ingested.given]
    # Before any release: none is published while an input is unaccounted for.
    run.pages = count_pages(ingested.listed, fates)
    write_ledger(store, run, fates)
    run.examples += pages[:EXAMPLES]

    if reaches(until, "synth"):
        pages += _note_pages(run, "synthetic pages", synthesise(store, recipe))
    if reaches(until, "degrade"):
        pages += _note_pages(run, "degraded views", degrade(store, recipe, pages))
    if reaches(until, "release"):
        samples = make_samples(store, recipe, pages)
        run.made["samples"] = _made(samples)
        run.releases.append(release_stage_one(store, recipe, samples.refs))
    return run


def _note_pages(run: Run, name: str, result: StageResult) -> list[Labelled]:
    pages = [Labelled(ref) for ref in result.refs]
    run.made[name] = _made(result)
    run.examples += pages[:EXAMPLES]
    return pages


def _made(result: StageResult) -> Made:
    return Made(kept=len(result.refs), refused=Counter(each.reason for each in result.rejects))
