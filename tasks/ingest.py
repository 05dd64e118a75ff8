"""Sources to the pages that this run will use."""

import gc
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, count, islice

from pagemill.engine.document import Page, Ref, Sheet
from pagemill.engine.identity import digest
from pagemill.engine.ingest.admitted import as_page, markdown_of
from pagemill.engine.ingest.families import Place, admitted_contents
from pagemill.engine.ingest.label_texts import LabelTexts
from pagemill.engine.ingest.pages import Document, in_turn
from pagemill.engine.ingest.selection import chosen_before, nearest, remember_chosen, varied_order
from pagemill.engine.ledger import Fate, check_rejects
from pagemill.engine.recipe import Recipe, Source
from pagemill.engine.shards import Outcome, column, load
from pagemill.engine.store import Store
from pagemill.engine.upkeep.forget_files import unpacked_copies
from pagemill.engine.upkeep.forgotten import read_forgotten
from pagemill.engine.upkeep.journal import note_stage
from pagemill.engine.upkeep.whereabouts import note_files, note_pages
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

_LABEL_VERSION = 2  # of all that turns a given label into blocks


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
    nearest: list[str]  # the ids of the pages taken for their likeness


@stage_task
def ingest(
    store: Store,
    recipe: Recipe,
    sources: Mapping[str, Source],
    like: Sequence[str] = (),
    more: int = 0,
) -> Ingested:
    """Over the cap, up to `more` pending training pages are taken that look `like` these ids."""
    corpus = Corpus(RAY, store, recipe.ingest, sources, texts=LabelTexts(store))
    pages: list[InputPage] = []
    accounts = not like  # a second reading in one run leaves the account to the first
    with _without_cycle_collection():
        note_stage(store, "list files")
        try:
            documents = survey_documents(corpus, list_sources(sources))
            if accounts:
                note_files(store, documents)
                note_pages(store, corpus.fates, [])
            ingested = _take(corpus, distinct_documents(corpus, documents), recipe, like, more)
            pages = ingested.unlabelled + ingested.given
            corpus.texts.keep(corpus.fates)
            return ingested
        finally:
            if accounts and corpus.listed:
                note_pages(store, corpus.fates, [(p.source, p.number, p.ref.id) for p in pages])
            if corpus.unpacked_again:
                store.delete(unpacked_copies(store, read_forgotten(store).contents))


def with_room(store: Store, recipe: Recipe, pages: int) -> Recipe:
    """For so many `pages` beyond all that were chosen before."""
    settings = recipe.ingest.model_copy(update={"max_pages": len(chosen_before(store)) + pages})
    return recipe.model_copy(update={"ingest": settings})


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """Millions of records are made here, and Python would search them all again and again."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000, 100, 1000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _take(
    corpus: Corpus, documents: list[Document], recipe: Recipe, like: Sequence[str], more: int
) -> Ingested:
    store = corpus.store
    opened, before = len(corpus.fates), chosen_before(store)
    # A held-out source is drawn whole, whatever the caps, or copies of it could go to training.
    leaves = [*in_turn([each for each in documents if corpus.holds_out(each)], None)]
    drawn = Counter(leaf.document.file.content for leaf in leaves)
    candidates = draw_usable(corpus, leaves)
    others = [each for each in documents if not corpus.holds_out(each)]
    # Given labels cost no expert call, so they do not compete for the other pages' places.
    for wanted in (False, True):
        group = [each for each in others if bool(each.label and each.label.has_text) is wanted]
        candidates += _candidates(corpus, group, before, drawn)
    placed = admit(corpus, candidates, recipe.splits)
    check_rejects(corpus.fates, opened + drawn.total(), len(placed), recipe.ingest.max_reject_share)

    chosen: list[Placed] = []
    waiting: list[tuple[Placed, str]] = []
    for wanted in (False, True):
        kind = [each for each in placed if each[0].leaf.is_given is wanted]
        taken, left = _choose(corpus, kind, before, closed=bool(like))
        chosen, waiting = chosen + taken, waiting + left
    remember_chosen(store, {drawing.leaf.id for drawing, _ in chosen} - before)
    # These are not remembered, or they would take the places of others in the next run.
    alike = _alike(corpus, placed, waiting, set(like), more)
    chosen += alike.values()
    corpus.fates += [
        Fate(drawing.leaf.document.listed.source, drawing.leaf.number, "pending", cap)
        for (drawing, _), cap in waiting
        if drawing.ref.id not in alike
    ]
    corpus.fates += _undrawn(corpus, others, drawn)
    pages = _record(corpus, chosen)
    flags = column(store, Page, [page.ref for page in pages], "flags")
    flagged = Counter(flag for each in flags for flag in each if flag == "missing_fonts")
    unlabelled, given = (
        [page for page, (d, _) in zip(pages, chosen, strict=True) if d.leaf.is_given is wanted]
        for wanted in (False, True)
    )
    return Ingested(corpus.listed, unlabelled, given, corpus.fates, flagged, list(alike))


def _alike(
    corpus: Corpus,
    placed: list[Placed],
    waiting: list[tuple[Placed, str]],
    like: set[str],
    more: int,
) -> dict[str, Placed]:
    models = [drawing.ref for drawing, _ in placed if drawing.ref.id in like]
    if not models or not more:
        return {}
    offered = [each for each, cap in waiting if cap == "max_pages" and each[1][1] == "train"]
    looks = column(corpus.store, Sheet, [drawing.ref for drawing, _ in offered], "look")
    order = nearest(looks, column(corpus.store, Sheet, models, "look"), more)
    return {offered[n][0].ref.id: offered[n] for n in order}


def _candidates(
    corpus: Corpus, documents: list[Document], before: set[str], drawn: Counter[str]
) -> list[Drawing]:
    """A few times as many pages as the cap allows, to choose among."""
    most = corpus.settings.max_pages_per_document
    # Only an admitted document can have a chosen page, so the others' pages need no names.
    admitted = admitted_contents(corpus.store) if before and documents else set()
    known = [each for each in documents if each.file.content in admitted]
    queue = chain(
        islice((leaf for leaf in in_turn(known, most) if leaf.id in before), len(before)),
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


def _choose(
    corpus: Corpus, placed: list[Placed], before: set[str], closed: bool
) -> tuple[list[Placed], list[tuple[Placed, str]]]:
    """The pages that have a place, and the others, each with the cap that keeps it waiting.

    If it is `closed`, no new page gets one.
    """
    old = [each for each in placed if each[0].leaf.id in before]
    cap = min(corpus.settings.max_pages, len(old)) if closed else corpus.settings.max_pages
    new = [each for each in placed if each[0].leaf.id not in before]
    room = max(0, cap - len(old))
    looks = column(corpus.store, Sheet, [d.ref for d, _ in new], "look") if room else []
    ids, families = [drawing.ref.id for drawing, _ in new], [family for _, (family, _) in new]
    ranked = old + [new[n] for n in varied_order(ids, families, looks, room)]
    chosen: list[Placed] = []
    waiting: list[tuple[Placed, str]] = []
    taken: Counter[str] = Counter()
    for drawing, place in ranked:
        document = drawing.leaf.document
        full = taken[document.file.content] >= corpus.settings.max_pages_per_document
        if full or len(chosen) >= cap:
            waiting.append(((drawing, place), "max_pages_per_document" if full else "max_pages"))
        else:
            taken[document.file.content] += 1
            chosen.append((drawing, place))
    return chosen, waiting


def _undrawn(corpus: Corpus, documents: list[Document], drawn: Counter[str]) -> Iterator[Fate]:
    most = corpus.settings.max_pages_per_document
    for document in documents:
        source, pages = document.listed.source, document.file.pages
        if left := min(pages, most) - drawn.get(document.file.content, 0):
            yield Fate(source, None, "pending", "max_pages", "", left)
        if pages > most:
            yield Fate(source, None, "pending", "max_pages_per_document", "", pages - most)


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
    labels = {
        drawing.ref.id: markdown_of(drawing.leaf, corpus.texts.read) for drawing, _ in by_file
    }
    items = {}
    for drawing, place in placed:
        document, markdown = drawing.leaf.document, labels[drawing.ref.id]
        label = document.label and replace(document.label, source="", path=None, kin=None)
        about = document.collection, sources[document.collection], label, markdown
        version = [_LABEL_VERSION] if label else []
        items[digest(drawing.ref.key, place, about, *version)] = drawing, place, markdown
    stage = Stage(
        "pages", 1, None, Page, Workers(work, most=4), 512, reads=lambda each: each[0].ref
    )
    refs = run_stage(corpus.runner, store, stage, items, "record pages").refs
    return [
        InputPage(replace(ref, images=d.ref.shard), d.leaf.document.listed.source, d.leaf.number)
        for ref, (d, _) in zip(refs, placed, strict=True)
    ]
