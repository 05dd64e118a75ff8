"""A few unlike pages of a run, each with a degraded view and its label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from pagemill.engine.document import Block, Cell, Page, Ref, Verdict
from pagemill.engine.formats.cell_text import CELL_MATHS
from pagemill.engine.formats.markdown import write_markdown
from pagemill.engine.images import decode
from pagemill.engine.report.maths import Formula
from pagemill.engine.report.pages import jpeg
from pagemill.engine.samples.labelled import Labelled
from pagemill.engine.shards import load, load_images
from pagemill.engine.store import Store

CARDS = 4  # of the user's pages, and as many of those that were compiled
MOST_BLOCKS, MOST_CELLS, MOST_CHARACTERS = 150, 600, 3_000
_SIDE = 1200


@dataclass(frozen=True)
class Picture:
    page: Page
    ref: Ref
    jpeg: str = ""


@dataclass(frozen=True)
class Card:
    pictures: list[Picture]  # the page, then its view
    verdict: Verdict | None
    judged: bool

    @property
    def page(self) -> Page:
        return self.pictures[0].page

    @property
    def label(self) -> list[tuple[Block, bool]]:
        """Each block with whether it is trained on."""
        if self.verdict:
            return list(zip(self.verdict.blocks, self.verdict.accepted, strict=True))
        return [(block, True) for block in self.page.blocks]

    @property
    def shown(self) -> list[tuple[Block, bool]]:
        return [(_cut(block), accepted) for block, accepted in self.label[:MOST_BLOCKS]]

    def outlined(self, page: Page) -> list[tuple[int, Block, bool]]:
        """The blocks of the page or of its view, each with its number in the label."""
        label = [(n, *each) for n, each in enumerate(self.label[:MOST_BLOCKS], 1)]
        if page is not self.page:
            moved = {block.id: block for block in page.blocks}
            label = [(n, moved[each.id], used) for n, each, used in label if each.id in moved]
        return [each for each in label if each[1].outline]

    @property
    def target(self) -> str:
        """Empty for a page that serves only as crops."""
        whole = self.verdict.route == "accept" if self.verdict else self.page.complete
        return write_markdown([block for block, accepted in self.label if accepted and whole])

    @property
    def traits(self) -> set[object]:
        outcome = self.verdict.route if self.verdict else self.page.origin
        captures = {each.page.capture for each in self.pictures}
        return {outcome, self.page.collection, *captures, *(block.kind for block, _ in self.label)}


def choose_cards(store: Store, examples: Sequence[Labelled]) -> list[Card]:
    kept = [each for each in examples if is_kept(store, each.page, each.verdict)]
    pages = load(store, Page, [each.page for each in kept])
    verdicts = iter(load(store, Verdict, [each.verdict for each in kept if each.verdict]))
    cards: dict[str, Card] = {}
    for item, page in zip(kept, pages, strict=True):
        picture, verdict = Picture(page, item.page), next(verdicts) if item.verdict else None
        if page.parent not in cards:
            cards[page.id] = Card([picture], verdict, item.judged)
        elif len(cards[page.parent].pictures) == 1:
            cards[page.parent].pictures.append(picture)
    return [
        replace(card, pictures=[_with_image(store, each) for each in card.pictures])
        for exact in (False, True)
        for card in _varied([c for c in cards.values() if (c.page.origin == "exact") is exact])
    ]


def is_kept(store: Store, *refs: Ref | None) -> bool:
    """`pagemill collect` may have taken the shards of an older run."""
    shards = {shard for ref in refs if ref for shard in (ref.shard, ref.images) if shard}
    return all(store.exists(f"{shard}/index.parquet") for shard in shards)


def pieces(text: str) -> Iterator[tuple[str, Formula | None]]:
    """Runs of plain text and of inline maths, each as it is written."""
    end = 0
    for maths in CELL_MATHS.finditer(text):
        yield text[end : maths.start()], None
        yield maths[0], (maths[2] or maths[3] or maths[4], False)
        end = maths.end()
    yield text[end:], None


def formulas_of(cards: Sequence[Card]) -> Iterator[Formula]:
    for block in (block for card in cards for block, _ in card.shown):
        if block.kind == "formula":
            yield block.text, True
        elif block.kind != "code":
            for text in (block.text, *(cell.text for cell in block.cells)):
                yield from (formula for _, formula in pieces(text) if formula)


def table_rows(cells: Sequence[Cell]) -> list[list[Cell]]:
    """With the empty rows that lie wholly under cells from above."""
    ordered = sorted(cells, key=lambda cell: (cell.row, cell.column))
    rows = {row: list(own) for row, own in groupby(ordered, key=lambda cell: cell.row)}
    return [rows.get(row, []) for row in range(min(max(rows) + 1, MOST_CELLS))]


def _varied(cards: list[Card]) -> Iterator[Card]:
    """Each next card is the one that adds most, and an outcome not yet seen outweighs the rest."""
    seen: set[object] = set()
    for _ in range(min(CARDS, len(cards))):
        best = max(cards, key=lambda card: _novelty(card.traits - seen))
        cards.remove(best)
        seen |= best.traits
        yield best


def _novelty(traits: set[object]) -> tuple[bool, bool, int]:
    return "accept" in traits, not traits.isdisjoint({"review", "withhold"}), len(traits)


def _with_image(store: Store, picture: Picture) -> Picture:
    return replace(picture, jpeg=jpeg(decode(load_images(store, [picture.ref])[0]), _SIDE, 72))


def _cut(block: Block) -> Block:
    cells = [replace(cell, text=_short(cell.text)) for cell in block.cells[:MOST_CELLS]]
    if len(block.cells) > MOST_CELLS:
        cells.append(Cell(cells[-1].row + 1, 0, "…"))
    return replace(block, text=_short(block.text), cells=tuple(cells))


def _short(text: str) -> str:
    return text if len(text) <= MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]} …"
