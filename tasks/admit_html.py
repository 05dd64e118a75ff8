"""Places compiled HTML in families, as input pages are, and drops what would cross a split."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

from pagemill.engine.document import Page, Ref, Reject, Sheet, Split
from pagemill.engine.identity import digest
from pagemill.engine.images import decode
from pagemill.engine.ingest.families import Place
from pagemill.engine.ingest.fingerprints import fingerprint
from pagemill.engine.ingest.label_texts import LabelTexts
from pagemill.engine.overlap import texts_of
from pagemill.engine.recipe import Recipe
from pagemill.engine.samples.labelled import Labelled, labels_in
from pagemill.engine.shards import Outcome, column, load, load_images, uncommitted
from pagemill.engine.store import Store
from pagemill.engine.synth.html.overlaps import overlapping, text_signs
from pagemill.tasks.admit import exclusion_list, place_sheets
from pagemill.tasks.corpus import Corpus
from pagemill.tasks.jobs import Runner, Workers
from pagemill.tasks.stage import Stage, StageResult, run_stage

Why = tuple[str, str]

_EXCLUDED = "excluded", "it has a page or the text of the exclusion list"
_SHARED = "shared_text", "a page of another split has its text"


class _File(NamedTuple):
    refs: list[Ref]
    place: Place | None
    lost: dict[str, Why]  # by the page's id


def admit_html(
    runner: Runner, store: Store, recipe: Recipe, compiled: StageResult, real: Sequence[Labelled]
) -> StageResult:
    """A file that nothing ties to another keeps the family and the split that it was given."""
    pages = {page.id: page for page in load(store, Page, compiled.refs)}
    files = {key: [pages[r.id] for r in done.refs] for key, done in compiled.done.items()}
    files = {key: own for key, own in files.items() if own}
    sheets = {ref.id: ref.shard for ref in _fingerprint(runner, store, compiled.refs)}
    shards = {(page.id, page.family): sheets[page.id] for page in pages.values()}
    shards |= {(sign, own[0].family): "" for own in files.values() for sign in text_signs(own)}
    corpus = Corpus(runner, store, recipe.ingest, {}, texts=LabelTexts(store))
    barred = exclusion_list(corpus)
    wanted = dict.fromkeys(page.family for page in pages.values())
    placement, excluded = place_sheets(corpus, shards, wanted, barred, recipe.splits)

    refused: dict[str, Why] = {}
    placed = []
    for page in pages.values():
        if not (place := placement.places.get(page.family)):
            refused[page.id] = "quarantined", placement.quarantined[page.family]
        elif place[0] in excluded:
            refused[page.id] = _EXCLUDED
        else:
            placed.append(replace(page, split=place[1]))
    layers = column(store, Sheet, [each.ref for each in barred], "text") if barred else []
    refused |= dict.fromkeys(overlapping(placed, layers), _EXCLUDED)
    refused = dict.fromkeys(_crossing(store, placed, real), _SHARED) | refused

    decided = [
        _File(
            compiled.done[key].refs,
            placement.places.get(own[0].family),
            {page.id: refused[page.id] for page in own if page.id in refused},
        )
        for key, own in files.items()
    ]
    done = _record(runner, store, decided).done | {"": uncommitted(compiled.rejects)}
    return StageResult(done, compiled.computed)


def _fingerprint(runner: Runner, store: Store, refs: Sequence[Ref]) -> list[Ref]:
    def sheet(ref: Ref, image: bytes) -> Outcome:
        pixels = decode(image)
        size = pixels.shape[1], pixels.shape[0]
        return Outcome([Sheet(ref.id, *size, "digital", 0, "", (), (), *fingerprint(pixels))])

    workers: Workers[list[Ref]] = Workers(
        lambda _, batch: list(map(sheet, batch, load_images(store, batch)))
    )
    stage = Stage("html_sheets", 1, None, Sheet, workers, 24, reads=lambda ref: ref)
    return run_stage(runner, store, stage, {ref.id: ref for ref in refs}, "fingerprint HTML").refs


def _crossing(store: Store, pages: Sequence[Page], real: Sequence[Labelled]) -> Iterator[str]:
    """An HTML page yields to any real page, which was paid for, and to a split held further out."""
    splits: tuple[Split, ...] = get_args(Split)
    for rank, split in enumerate(splits):
        if own := [page for page in pages if page.split == split]:
            others = [page for page in pages if page.split in splits[rank + 1 :]]
            others += labels_in(store, real, set(splits) - {split})
            yield from overlapping(own, (text for page in others for text in texts_of(page)))


def _record(runner: Runner, store: Store, files: Sequence[_File]) -> StageResult:
    """All of them anew, so that whatever reads these records finds no page that was refused."""

    def outcome(file: _File) -> Outcome:
        pages = load(store, Page, file.refs)
        lost = [Reject(p.source, p.number, *file.lost[p.id]) for p in pages if p.id in file.lost]
        if not file.place:
            return Outcome(rejects=lost)
        family, split = file.place
        kept = [replace(p, family=family, split=split) for p in pages if p.id not in file.lost]
        images = dict(zip((page.id for page in pages), load_images(store, file.refs), strict=True))
        return Outcome(kept, {page.id: images[page.id] for page in kept}, lost)

    workers: Workers[list[_File]] = Workers(lambda _, batch: list(map(outcome, batch)))
    items = {digest([ref.key for ref in file.refs], file.place, file.lost): file for file in files}
    stage = Stage("html_placed", 1, None, Page, workers, shard_size=8)
    return run_stage(runner, store, stage, items, "place HTML")
