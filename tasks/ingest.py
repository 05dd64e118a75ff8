"""Sources to the pages that this run will use."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, count, islice

from pagemill.engine.document import Page, Ref, Sheet
from pagemill.engine.identity import digest
from pagemill.engine.ingest.admitted import as_page, markdown_of
from pagemill.engine.ingest.families import Place
from pagemill.engine.ingest.pages import Document, Leaf, in_turn
from pagemill.engine.ingest.selection import chosen_before, remember_chosen, varied_order
from pagemill.engine.ledger import Fate, check_rejects
from pagemill.engine.recipe import Recipe, Source
from pagemill.engine.shards import Outcome, column, load
from pagemill.engine.store import Store
from pagemill.tasks.admit import Placed, admit
from pagemill.tasks.cluster import RAY
from pagemill.tasks.corpus import (
    Corpus,
    distinct_documents,
    draw_usable,
    list_sources,
    survey_documents,
)
from pagemill.tasks.draw import Drawing
from pagemill.tasks.jobs import Workers
from pagemill.tasks.stage import Stage, run_stage
from pagemill.tasks.task import stage_task


@dataclass(frozen=True)
class InputPage:
    ref: Ref
    source: str  # where the file is now, which may not be where it was first seen
    number: int


@dataclass(frozen=True)
class Ingested:
    listed: int
    unlabelled: list[InputPage]  # the most wanted first
    given: list[InputPage]
    fates: list[Fate]  # of all other pages
    flagged: dict[str, int]


@stage_task
def ingest(store: Store, recipe: Recipe, sources: Mapping[str, Source]) -> Ingested:
    corpus = Corpus(RAY, store, recipe.ingest, sources)
    documents = distinct_documents(corpus, survey_documents(corpus, list_sources(sources)))
    opened, before = len(corpus.fates), chosen_before(store)
    # A held-out source is drawn whole, whatever the caps, or copies of it could go to training.
    leaves = [*in_turn([each for each in documents if corpus.holds_out(each)], None)]
    drawn = Counter(leaf.document.file.content for leaf in leaves)
    candidates = draw_usable(corpus, leaves)
    others = [each for each in documents if not corpus.holds_out(each)]
    # Given labels cost no expert call, so they do not compete for the other pages' places.
    for wanted in (False, True):
        group = [each for each in others if Leaf(each, 1).is_given is wanted]
        candidates += _candidates(corpus, group, before, drawn)
    placed = admit(corpus, candidates, recipe.splits)
    check_rejects(corpus.fates, opened + drawn.total(), len(placed), recipe.ingest.max_reject_share)

    unlabelled, given = (
        _choose(corpus, [each for each in placed if each[0].leaf.is_given is wanted], before)
        for wanted in (False, True)
    )
    remember_chosen(store, {drawing.leaf.id for drawing, _ in unlabelled + given} - before)
    corpus.fates += _undrawn(corpus, others, drawn)
    pages = _record(corpus, unlabelled + given)
    flags = column(store, Page, [page.ref for page in pages], "flags")
    flagged = Counter(flag for each in flags for flag in each if flag == "missing_fonts")
    return Ingested(
        corpus.listed, pages[: len(unlabelled)], pages[len(unlabelled) :], corpus.fates, flagged
    )


def _candidates(
    corpus: Corpus, documents: list[Document], before: set[str], drawn: Counter[str]
) -> list[Drawing]:
    """A few times as many pages as the cap allows, to choose among."""
    most = corpus.settings.max_pages_per_document
    queue = chain(
        (leaf for leaf in in_turn(documents, most) if leaf.id in before) if before else (),
        (leaf for leaf in in_turn(documents, most) if leaf.id not in before),
    )
    wanted = corpus.settings.max_pages * corpus.settings.candidates_per_page
    drawings: list[Drawing] = []
    # A page that is unusable or a copy gives up its place. Rounds grow, so that they are few.
    for round in count():
        missing = wanted - len({each.ref.id for each in drawings})
        if missing <= 0 or not (leaves := list(islice(queue, max(missing, 2**round)))):
            break
        drawn.update(leaf.document.file.content for leaf in leaves)
        drawings += draw_usable(corpus, leaves)
    return drawings


def _choose(corpus: Corpus, placed: list[Placed], before: set[str]) -> list[Placed]:
    cap = corpus.settings.max_pages
    old = [each for each in placed if each[0].leaf.id in before]
    new = [each for each in placed if each[0].leaf.id not in before]
    looks = column(corpus.store, Sheet, [drawing.ref for drawing, _ in new], "look")
    ids, families = [drawing.ref.id for drawing, _ in new], [family for _, (family, _) in new]
    ranked = old + [new[n] for n in varied_order(ids, families, looks, max(0, cap - len(old)))]
    chosen: list[Placed] = []
    taken: Counter[str] = Counter()
    for drawing, place in ranked:
        document = drawing.leaf.document
        full = taken[document.file.content] >= corpus.settings.max_pages_per_document
        if full or len(chosen) >= cap:
            reason = "max_pages_per_document" if full else "max_pages"
            corpus.fates.append(
                Fate(document.listed.source, drawing.leaf.number, "pending", reason)
            )
        else:
            taken[document.file.content] += 1
            chosen.append((drawing, place))
    return chosen


def _undrawn(corpus: Corpus, documents: list[Document], drawn: Counter[str]) -> Iterator[Fate]:
    for document in documents:
        allowed = min(document.file.pages, corpus.settings.max_pages_per_document)
        left = {
            "max_pages": allowed - drawn[document.file.content],
            "max_pages_per_document": document.file.pages - allowed,
        }
        for cap, pages in left.items():
            if pages:
                yield Fate(document.listed.source, None, "pending", cap, pages=pages)


def _record(corpus: Corpus, placed: list[Placed]) -> list[InputPage]:
    """Page records, which share their sheets' images."""
    store, sources = (
        corpus.store,
        {n: s.model_copy(update={"paths": ()}) for n, s in corpus.sources.items()},
    )

    def work(_: None, batch: list[tuple[Drawing, Place, str | None]]) -> list[Outcome]:
        sheets = load(store, Sheet, [drawing.ref for drawing, _, _ in batch])
        return [
            Outcome([as_page(d.leaf, sheet, place, sources[d.leaf.document.collection], markdown)])
            for (d, place, markdown), sheet in zip(batch, sheets, strict=True)
        ]

    by_file = sorted(placed, key=lambda each: each[0].leaf.document.listed.source)
    labels = {drawing.ref.id: markdown_of(drawing.leaf) for drawing, _ in by_file}
    items = {}
    for drawing, place in placed:
        document, markdown = drawing.leaf.document, labels[drawing.ref.id]
        label = document.label and replace(document.label, source="", path=None, kin=None)
        about = document.collection, sources[document.collection], label, markdown
        items[digest(drawing.ref.key, place, about)] = drawing, place, markdown
    stage = Stage("pages", 1, None, Page, Workers(work, most=4), shard_size=512)
    refs = run_stage(corpus.runner, store, stage, items, "record pages").refs
    return [
        InputPage(replace(ref, images=d.ref.shard), d.leaf.document.listed.source, d.leaf.number)
        for ref, (d, _) in zip(refs, placed, strict=True)
    ]
