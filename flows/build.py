"""Files to the Stage I release."""

from collections import Counter

from prefect import flow

from pagemill.engine.ledger import Fate, count_pages
from pagemill.engine.recipe import Recipe
from pagemill.engine.run import Made, Run, write_ledger
from pagemill.engine.samples.labelled import Labelled
from pagemill.engine.store import prepare_store
from pagemill.flows.stages import Until, reaches
from pagemill.tasks.annotate import annotate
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
    inputs = [str(path) for path in recipe.inputs] or [make_examples(store)]
    ingested = ingest(store, recipe, inputs)
    run = Run(max_pages=recipe.ingest.max_pages)
    run.capped = any(fate.outcome == "pending" for fate in ingested.fates)

    pages = [Labelled(page.ref) for page in ingested.pages]
    fates = [Fate(page.source, page.number, "pending", "not voted") for page in ingested.pages]
    if reaches(until, "annotate"):
        refs = [page.ref for page in ingested.pages]
        readings = [annotate(store, name, expert, refs) for name, expert in recipe.experts.items()]
        run.expert_calls = sum(each.computed for each in readings)
    if reaches(until, "vote"):
        voted = vote(store, recipe, ingested.pages, [each.refs for each in readings])
        pages, fates = voted.pages, voted.fates
    # Before any release: none is published while an input is unaccounted for.
    run.pages = count_pages(ingested.listed, ingested.fates + fates)
    write_ledger(store, run, ingested.fates + fates)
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
