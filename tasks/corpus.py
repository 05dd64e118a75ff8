"""Sources to distinct pages with families and splits, for the flows and for `pagemill ingest`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pagemill.engine.document import Member, Ref, Reject, Sheet
from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.ingest.families import (
    Place,
    Placement,
    add_members,
    place_documents,
    read_members,
)
from pagemill.engine.ingest.given import check_against_layer, given_blocks, given_markdown
from pagemill.engine.ingest.listing import Listed, list_files
from pagemill.engine.ingest.pages import Document, Leaf, in_turn
from pagemill.engine.ledger import Fate, rejected
from pagemill.engine.recipe import Ingest, Source, Splits
from pagemill.engine.shards import scan
from pagemill.engine.store import Store
from pagemill.tasks.draw import Care, Drawing, draw, near_duplicates
from pagemill.tasks.jobs import Runner
from pagemill.tasks.progress import show_progress
from pagemill.tasks.survey import survey_source

_BATCH = 500  # of text layers in memory at once


@dataclass
class Corpus:
    """The state of one reading of the user's files. Every page that drops out leaves a fate."""

    runner: Runner
    store: Store
    settings: Ingest
    sources: Mapping[str, Source]
    care: Care = "turn"
    listed: int = 0
    fates: list[Fate] = field(default_factory=list)

    def reject(self, rejects: Iterable[Reject]) -> None:
        self.fates += map(rejected, rejects)


def list_sources(sources: Mapping[str, Source]) -> dict[str, list[Listed]]:
    with show_progress("list files") as progress:
        listings = {name: list_files(source.paths) for name, source in sources.items()}
        progress.note = f"{sum(map(len, listings.values()))} found"
    return listings


def survey_documents(corpus: Corpus, listings: Mapping[str, Sequence[Listed]]) -> list[Document]:
    documents = []
    for name, listing in listings.items():
        labels = corpus.sources[name].labels
        found = survey_source(corpus.runner, corpus.store, corpus.settings, name, listing, labels)
        documents += found.documents
        corpus.reject(found.rejects)
        corpus.listed += len(found.rejects) + sum(each.file.pages for each in found.documents)
    return documents


def distinct_documents(corpus: Corpus, documents: Sequence[Document]) -> list[Document]:
    kept: dict[str, Document] = {}
    for document in sorted(documents, key=lambda each: _precedence(corpus, each)):
        if (first := kept.setdefault(document.file.content, document)) is not document:
            detail = f"the same as {first.listed.source}"
            copy = Reject(document.listed.source, None, "duplicate", detail)
            corpus.fates.append(rejected(copy, document.file.pages))
    return list(kept.values())


def draw_usable(corpus: Corpus, leaves: Sequence[Leaf]) -> list[Drawing]:
    """The pages that can be drawn and, if they come with a label, whose label can be read."""
    drawings, rejects = draw(corpus.runner, corpus.store, corpus.settings, leaves, corpus.care)
    given, bad = [each for each in drawings if each.leaf.is_given], set()
    for start in range(0, len(given), _BATCH):
        batch = given[start : start + _BATCH]
        sheets = scan(corpus.store, Sheet, [each.ref for each in batch], "width", "height", "text")
        for drawing, sheet in zip(batch, sheets.to_pylist(), strict=True):
            leaf, label = drawing.leaf, drawing.leaf.document.label
            assert label
            try:
                markdown = given_markdown(label, leaf.number, leaf.document.file.pages)
                blocks = given_blocks(label, markdown, sheet["width"], sheet["height"])
                check_against_layer(label, blocks, sheet["text"])
            except Rejected as why:
                rejects.append(leaf.reject(why.reason, why.detail))
                bad.add(id(drawing))
    corpus.reject(rejects)
    return [each for each in drawings if id(each) not in bad]


def admit(
    corpus: Corpus, drawings: Sequence[Drawing], splits: Splits
) -> list[tuple[Drawing, Place]]:
    """Places each page in its family, and drops copies, bridges and what the exclusion list has."""
    barred = _exclusion_list(corpus)
    placement, twins = _place(corpus, drawings, barred, splits)
    barred_ids = {ref.id for ref in barred}
    on_list = barred_ids | {b for pair in twins for a, b in (pair, pair[::-1]) if a in barred_ids}
    contents = (each.leaf.document.file.content for each in drawings if each.ref.id in on_list)
    excluded = {placement.places[each][0] for each in contents if each in placement.places}

    kept: dict[str, Drawing] = {}
    for drawing in sorted(drawings, key=lambda each: _precedence(corpus, each.leaf.document)):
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


def _precedence(corpus: Corpus, document: Document) -> tuple[bool, bool, str]:
    """Of two copies, the one that is held out or labelled stays."""
    held_out = corpus.sources[document.collection].split in ("eval", "probe")
    labelled = bool(document.label and document.label.has_text)
    return not held_out, not labelled, document.listed.source


def _exclusion_list(corpus: Corpus) -> list[Ref]:
    if not corpus.settings.exclude:
        return []
    sources = {"exclude": Source(paths=corpus.settings.exclude)}
    other = Corpus(corpus.runner, corpus.store, corpus.settings, sources, corpus.care)
    documents = survey_documents(other, list_sources(sources))
    leaves = [*in_turn([replace(each, label=None) for each in documents], None)]
    drawings = draw_usable(other, leaves)
    # A page that could not be read would silently not be excluded.
    for fate in other.fates:
        if fate.reason not in ("unsupported", "blank", "too_small", "duplicate"):
            raise UserError(f"cannot exclude {fate.source} ({fate.detail}); mend or remove it")
    return [each.ref for each in drawings]


def _place(
    corpus: Corpus, drawings: Sequence[Drawing], barred: Sequence[Ref], splits: Splits
) -> tuple[Placement, list[tuple[str, str]]]:
    members, batch = read_members(corpus.store)
    seen = {(member.sheet, member.content) for member in members}
    new = {
        (each.ref.id, each.leaf.document.file.content): each.ref
        for each in drawings
        if (each.ref.id, each.leaf.document.file.content) not in seen
    }
    owners: dict[str, list[str]] = defaultdict(list)
    for sheet, content in [*sorted(seen), *new]:
        owners[sheet].append(content)
    fresh = {sheet for sheet, _ in new} | {ref.id for ref in barred}

    def may_matter(a: str, b: str) -> bool:
        return (a in fresh or b in fresh) and owners.get(a) != owners.get(b)

    everything = [*(Ref(m.sheet, m.shard, "") for m in members), *new.values(), *barred]
    twins = near_duplicates(corpus.runner, corpus.store, everything, may_matter) if fresh else []
    alike: dict[str, list[str]] = defaultdict(list)
    for a, b in twins:
        alike[a].append(b)
        alike[b].append(a)
    # Each sheet's first owner stands for all, or a common page would tie every pair of documents.
    ties = [
        (content, owners[other][0])
        for sheet, content in new
        for other in (sheet, *alike[sheet])
        if other in owners
    ]
    documents = {each.leaf.document.file.content: each.leaf.document for each in drawings}
    kin: dict[str, str] = {}
    for content, document in documents.items():
        if document.label and document.label.kin:
            ties.append((content, kin.setdefault(document.label.kin, content)))

    wanted = {content: corpus.sources[each.collection].split for content, each in documents.items()}
    known = {member.content: (member.family, member.split) for member in members}
    placement = place_documents(wanted, known, ties, splits)
    joining = [
        Member(sheet, ref.shard, content, *placement.places[content])
        for (sheet, content), ref in new.items()
        if content in placement.places
    ]
    if joining and not add_members(corpus.store, joining, batch):
        return _place(corpus, drawings, barred, splits)
    return placement, twins
