"""Page programs to pages with exact targets, and the sample documents."""

from collections.abc import Sequence
from pathlib import Path

from pagemill.engine.document import Page, Reject, Split
from pagemill.engine.identity import digest, split_of
from pagemill.engine.ingest.listing import as_text
from pagemill.engine.recipe import Recipe, Synth
from pagemill.engine.s3_path import Location
from pagemill.engine.samples.labelled import Labelled, load_labels
from pagemill.engine.shards import Outcome, uncommitted
from pagemill.engine.store import Store
from pagemill.engine.synth.compile import Compiler, open_compiler, toolchain
from pagemill.engine.synth.examples import write_examples
from pagemill.engine.synth.html.files import document_keys, is_among, list_documents
from pagemill.engine.synth.html.pages import html_pages, open_reader
from pagemill.engine.synth.pages import check_settings, family_of, page_seeds, synthetic_page
from pagemill.engine.synth.sources import families_digest, split_sources
from pagemill.engine.synth.text import Corpus
from pagemill.engine.upkeep.forgotten import DETAIL, REASON, note_descent, read_forgotten
from pagemill.tasks.admit_html import admit_html
from pagemill.tasks.cluster import RAY
from pagemill.tasks.jobs import Workers
from pagemill.tasks.progress import show_progress
from pagemill.tasks.stage import Stage, StageResult, run_stage
from pagemill.tasks.task import stage_task

SHARD_SECONDS = 600  # after this, the worker is taken to have hung


@stage_task
def synthesise(
    store: Store, recipe: Recipe, labelled: Sequence[Labelled] = (), others: Sequence[Labelled] = ()
) -> StageResult:
    """`labelled` may be quoted, if the recipe says so. No split gets another's text from either."""
    labels, sources = page_sources(store, recipe, labelled, others)
    check_settings(*sources["train"])

    def work(compiler: Compiler, items: list[tuple[int, Split]]) -> list[Outcome]:
        made = (synthetic_page(compiler, seed, *sources[split], split) for seed, split in items)
        return [Outcome([each.page], {each.page.id: each.image}, each.rejects) for each in made]

    wanted = recipe.synth.model_dump(exclude={"pages", "families", "labels"})
    stage: Stage[tuple[int, Split]] = Stage(
        name="synth",
        version=3,
        settings=(wanted, families_digest(recipe.synth.families), recipe.splits, toolchain()),
        record=Page,
        workers=Workers(work, setup=open_compiler, job_seconds=SHARD_SECONDS),
    )
    items, splits = {}, recipe.splits.model_dump()
    for seed in page_seeds(recipe.seed, recipe.synth.pages):
        split = split_of(family_of(seed), **splits)
        items[digest(seed, sources[split][1].digest)] = seed, split
    for split in sources if labels else ():
        quoted = {page.id for page in labels if page.split == split and page.blocks}
        note_descent(store, quoted, [key for key, (_, own) in items.items() if own == split])
    return run_stage(RAY, store, stage, items, "synthesise")


def page_sources(
    store: Store, recipe: Recipe, labelled: Sequence[Labelled], others: Sequence[Labelled]
) -> tuple[list[Page], dict[Split, tuple[Synth, Corpus]]]:
    """The labels that are quoted, and what each split's pages are written from."""
    settings = recipe.synth
    if not settings.labels:
        labelled, others = [], [*labelled, *others] if settings.corpus else []
    labels = load_labels(store, labelled)
    return labels, split_sources(settings, recipe.splits, labels, load_labels(store, others))


@stage_task
def compile_html(store: Store, recipe: Recipe, real: Sequence[Labelled] = ()) -> StageResult:
    dpi, splits = recipe.synth.dpi, recipe.splits
    stage: Stage[Path] = Stage(
        name="html",
        version=2,
        settings=(dpi, splits, toolchain()),
        record=Page,
        workers=Workers(
            lambda reader, paths: [html_pages(reader, path, dpi, splits) for path in paths],
            setup=open_reader,
            job_seconds=SHARD_SECONDS,
        ),
        shard_size=8,  # a file may have hundreds of pages
        blame=lambda path, cause: Reject(as_text(path), None, "browser_failed", cause),
    )
    listed, contents = list_documents(recipe.synth.html), read_forgotten(store).contents
    # By content, since another browser or another dpi gives its pages other ids.
    gone = {path for path in listed if contents and is_among(path, contents)}
    paths = [path for path in listed if path not in gone]
    items = dict(zip(document_keys(paths), paths, strict=True))
    compiled = run_stage(RAY, store, stage, items, "compile HTML")
    refused = uncommitted([Reject(as_text(path), None, REASON, DETAIL) for path in sorted(gone)])
    compiled = StageResult(compiled.done | {"": refused}, compiled.computed)
    return admit_html(RAY, store, recipe, compiled, real)


@stage_task
def make_examples(store: Store) -> Location:
    """The input of a run that names none."""
    if not store.exists("examples"):
        with show_progress("make sample documents"), store.create_folder("examples") as folder:
            write_examples(folder)
    return store.locate("examples")
