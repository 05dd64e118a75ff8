"""Pages that have a label, wherever the label is kept."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from pagemill.engine.consensus.vote import labelled
from pagemill.engine.document import Page, Ref, Split, Verdict
from pagemill.engine.identity import digest
from pagemill.engine.samples.parts import stands_alone
from pagemill.engine.shards import column, load, load_images
from pagemill.engine.store import Store


@dataclass(frozen=True, slots=True)
class Labelled:
    page: Ref
    verdict: Ref | None = None  # None for a page that carries its own blocks
    judged: bool = False  # whether the verdict is the judge's

    @property
    def key(self) -> str:
        return digest(self.page.key, self.verdict and self.verdict.key)


def load_labelled(store: Store, items: Sequence[Labelled]) -> list[tuple[Page, bytes]]:
    images = load_images(store, [item.page for item in items])
    return list(zip(load_labels(store, items), images, strict=True))


def load_labels(store: Store, items: Sequence[Labelled]) -> list[Page]:
    refs = [item.page for item in items]
    voted = load(store, Verdict, [item.verdict for item in items if item.verdict])
    verdicts = {verdict.id: verdict for verdict in voted}
    return [
        _with_label(page, verdicts[page.id], item.judged) if item.verdict else page
        for page, item in zip(load(store, Page, refs), items, strict=True)
    ]


def labels_in(store: Store, items: Sequence[Labelled], splits: Collection[Split]) -> list[Page]:
    own = column(store, Page, [item.page for item in items], "split")
    return load_labels(
        store, [item for item, split in zip(items, own, strict=True) if split in splits]
    )


def _with_label(page: Page, verdict: Verdict, judged: bool) -> Page:
    page = labelled(page, verdict)
    blocks = page.blocks
    if not page.complete:
        # Its blocks serve only as crops. One that was not accepted is on the paper all the same.
        blocks = tuple(block for block in blocks if stands_alone(block, verdict.blocks))
    return replace(page, blocks=blocks, origin="judged" if judged else page.origin)
