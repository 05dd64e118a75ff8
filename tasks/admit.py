"""Places drawn pages in families, and drops copies, bridges and what the exclusion list has."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

from pagemill.engine.document import Member, Ref, Split
from pagemill.engine.errors import UserError
from pagemill.engine.identity import digest
from pagemill.engine.ingest.families import (
    Place,
    Placement,
    add_members,
    group_twins,
    place_documents,
    read_members,
)
from pagemill.engine.ingest.pages import in_turn
from pagemill.engine.recipe import Source, Splits
from pagemill.tasks.corpus import Corpus, draw_usable, list_sources, precedence, survey_documents
from pagemill.tasks.draw import Drawing, near_duplicates

Placed = tuple[Drawing, Place]


def admit(corpus: Corpus, drawings: Sequence[Drawing], splits: Splits) -> list[Placed]:
    everything = [*drawings, *corpus.mislabelled]
    placement, excluded = _place(corpus, everything, exclusion_list(corpus), splits)
    kept: dict[str, Drawing] = {}
    for drawing in sorted(
        drawings, key=lambda d: precedence(corpus, d.leaf.document, d.leaf.is_given)
    ):
        leaf, document = drawing.leaf, drawing.leaf.document
        for_eval = corpus.sources[document.collection].split == "eval"
        if why := placement.quarantined.get(document.file.content):
            corpus.reject([leaf.reject("quarantined", why)])
        elif placement.places[document.file.content][0] in excluded and not for_eval:
            corpus.reject([leaf.reject("excluded", "its family has a page of the exclusion list")])
        elif (first := kept.setdefault(drawing.ref.id, drawing).leaf) is not leaf:
            detail = f"the same as page {first.number} of {first.document.listed.source}"
            corpus.reject([leaf.reject("duplicate", detail)])
    return [
        (each, placement.places[each.leaf.document.file.content])
        for each in drawings
        if kept.get(each.ref.id) is each
    ]


def exclusion_list(corpus: Corpus) -> list[Drawing]:
    """What cannot be read stops the run, since it would silently not be excluded."""
    if not corpus.settings.exclude:
        return []
    sources = {str(path): Source(paths=(path,)) for path in corpus.settings.exclude}
    other = Corpus(corpus.runner, corpus.store, corpus.settings, sources, corpus.care, corpus.texts)
    documents = [
        replace(each, label=None) for each in survey_documents(other, list_sources(sources))
    ]
    drawings = draw_usable(other, [*in_turn(documents, None)])
    for fate in other.fates:
        if fate.reason not in ("unsupported", "blank", "too_small", "duplicate"):
            raise UserError(f"cannot exclude {fate.source} ({fate.detail}); mend or remove it")
    if empty := sources.keys() - {each.leaf.document.collection for each in drawings}:
        raise UserError(f"ingest.exclude finds no page in {min(empty)}; give it PDFs or images")
    return drawings


def _place(
    corpus: Corpus, drawings: Sequence[Drawing], barred: Sequence[Drawing], splits: Splits
) -> tuple[Placement, set[str]]:
    documents = {each.leaf.document.file.content: each.leaf.document for each in drawings}
    # What a page folder calls one document is tied as if by a shared page, which has no shard.
    shards = {
        (digest(each.label.kin), content): ""
        for content, each in documents.items()
        if each.label and each.label.kin
    }
    shards |= {(each.ref.id, each.leaf.document.file.content): each.ref.shard for each in drawings}
    wanted = {content: corpus.sources[each.collection].split for content, each in documents.items()}
    return place_sheets(corpus, shards, wanted, barred, splits)


def place_sheets(
    corpus: Corpus,
    shards: Mapping[tuple[str, str], str],
    wanted: Mapping[str, Split | None],
    barred: Sequence[Drawing],
    splits: Splits,
) -> tuple[Placement, set[str]]:
    """Where each document goes, and the families that hold a barred page.

    `shards` is keyed by a sheet and its document's content.
    """
    members, batch = read_members(corpus.store)
    old = {(member.sheet, member.content): member.shard for member in members}
    new = {key: shard for key, shard in shards.items() if key not in old}
    fresh = {sheet for sheet, _ in new} | {each.ref.id for each in barred}
    owners: dict[str, set[str]] = defaultdict(set)
    for sheet, content in chain(old, new) if fresh else ():
        owners[sheet].add(content)

    def may_matter(a: str, b: str) -> bool:
        return (a in fresh or b in fresh) and (a not in owners or owners[a] != owners.get(b))

    sheets = chain(
        (Ref(sheet, shard, "") for (sheet, _), shard in chain(old.items(), new.items()) if shard),
        (each.ref for each in barred),
    )
    page_of = group_twins(
        near_duplicates(corpus.runner, corpus.store, sheets, may_matter) if fresh else ()
    )
    pages: dict[str, set[str]] = defaultdict(set)
    for sheet, content in new:
        pages[content].add(page_of(sheet))
    placement = place_documents(
        wanted,
        pages,
        ((page_of(each.sheet), each.content, (each.family, each.split)) for each in members),
        splits,
    )
    joining = [
        Member(sheet, shard, content, *placement.places[content])
        for (sheet, content), shard in new.items()
        if content in placement.places
    ]
    if joining and not add_members(corpus.store, joining, batch):
        return place_sheets(corpus, shards, wanted, barred, splits)
    barred_pages = {page_of(each.ref.id) for each in barred}
    barred_files = {each.leaf.document.file.content for each in barred}
    return placement, {
        each.family
        for each in members + joining
        if page_of(each.sheet) in barred_pages or each.content in barred_files
    }
