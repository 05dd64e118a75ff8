"""Sources to distinct documents and usable pages, for the flows and for `pagemill ingest`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pagemill.engine.document import Reject, Sheet
from pagemill.engine.errors import Rejected
from pagemill.engine.ingest.admitted import has_readable_label
from pagemill.engine.ingest.given import (
    check_against_layer,
    check_undamaged,
    given_blocks,
    given_markdown,
)
from pagemill.engine.ingest.label_texts import LabelTexts
from pagemill.engine.ingest.listing import Listed, list_files
from pagemill.engine.ingest.pages import Document, Leaf
from pagemill.engine.ledger import Fate, rejected
from pagemill.engine.recipe import Ingest, Source
from pagemill.engine.shards import scan
from pagemill.engine.store import Store
from pagemill.engine.upkeep.forgotten import DETAIL, REASON, read_forgotten
from pagemill.tasks.draw import Care, Drawing, draw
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
    texts: LabelTexts = field(default_factory=LabelTexts)
    listed: int = 0
    fates: list[Fate] = field(default_factory=list)
    # Rejected for their labels, but still to be placed: their copies must not change sides.
    mislabelled: list[Drawing] = field(default_factory=list)

    unpacked_again: bool = False  # whether an archive has put a forgotten file back in the store

    def holds_out(self, document: Document) -> bool:
        return self.sources[document.collection].split in ("eval", "probe")

    def reject(self, rejects: Iterable[Reject]) -> None:
        self.fates += map(rejected, rejects)


def list_sources(sources: Mapping[str, Source]) -> dict[str, list[Listed]]:
    with show_progress("list files") as progress:

        def note(count: int) -> None:
            progress.note = f"{count:,} so far"

        listings = {name: list_files(source.paths, note) for name, source in sources.items()}
        progress.note = f"{sum(map(len, listings.values()))} found"
    return listings


def survey_documents(corpus: Corpus, listings: Mapping[str, Sequence[Listed]]) -> list[Document]:
    documents = []
    for name, listing in listings.items():
        labels = corpus.sources[name].labels
        found = survey_source(
            corpus.runner, corpus.store, corpus.settings, name, listing, labels, corpus.texts
        )
        documents += found.documents
        corpus.reject(found.rejects)
        corpus.listed += len(found.rejects) + sum(each.file.pages for each in found.documents)
    return _unforgotten(corpus, documents)


def precedence(corpus: Corpus, document: Document, labelled: bool) -> tuple[bool, bool, str]:
    """Of two copies, the one that is held out or labelled stays."""
    return not corpus.holds_out(document), not labelled, document.listed.source


def distinct_documents(corpus: Corpus, documents: Sequence[Document]) -> list[Document]:
    firsts: dict[str, Document] = {}
    alike: dict[str, list[Document]] = {}
    for document in documents:
        if (first := firsts.setdefault(document.file.content, document)) is not document:
            alike.setdefault(document.file.content, [first]).append(document)
    for content, copies in alike.items():
        copies.sort(
            key=lambda each: precedence(corpus, each, has_readable_label(each, corpus.texts.read))
        )
        firsts[content] = copies[0]
        for copy in copies[1:]:
            detail = f"the same as {copies[0].listed.source}"
            reject = Reject(copy.listed.source, None, "duplicate", detail)
            corpus.fates.append(rejected(reject, copy.file.pages))
    return list(firsts.values())


def _unforgotten(corpus: Corpus, documents: list[Document]) -> list[Document]:
    if not (contents := read_forgotten(corpus.store).contents):
        return documents
    gone = [each for each in documents if each.file.content in contents]
    for each in gone:
        corpus.fates.append(
            rejected(Reject(each.listed.source, None, REASON, DETAIL), each.file.pages)
        )
        corpus.unpacked_again |= each.listed.path != each.top
    return [each for each in documents if each.file.content not in contents]


def draw_usable(corpus: Corpus, leaves: Sequence[Leaf]) -> list[Drawing]:
    """The pages that can be drawn and, if they come with a label, whose label can be read."""
    drawings, rejects = draw(corpus.runner, corpus.store, corpus.settings, leaves, corpus.care)
    given, bad = [each for each in drawings if each.leaf.is_given], set()
    given.sort(key=lambda each: each.leaf.document.listed.source)  # to read each label once
    for start in range(0, len(given), _BATCH):
        batch = given[start : start + _BATCH]
        sheets = scan(corpus.store, Sheet, [each.ref for each in batch], "width", "height", "text")
        for drawing, sheet in zip(batch, sheets.to_pylist(), strict=True):
            leaf, label = drawing.leaf, drawing.leaf.document.label
            assert label
            try:
                markdown = given_markdown(
                    label, leaf.number, leaf.document.file.pages, corpus.texts.read
                )
                if corpus.care != "keep":  # a benchmark's truth stays whole, flaws and all
                    check_undamaged(label, markdown)
                blocks = given_blocks(label, markdown, sheet["width"], sheet["height"])
                check_against_layer(label, blocks, sheet["text"])
            except Rejected as why:
                rejects.append(leaf.reject(why.reason, why.detail))
                bad.add(id(drawing))
                corpus.mislabelled.append(drawing)
    corpus.reject(rejects)
    return [each for each in drawings if id(each) not in bad]
