"""Pages that have a label, wherever the label is kept."""

from collections.abc import Sequence
from dataclasses import dataclass

from pagemill.engine.consensus.vote import labelled
from pagemill.engine.document import Page, Ref, Verdict
from pagemill.engine.identity import digest
from pagemill.engine.shards import load, load_images
from pagemill.engine.store import Store


@dataclass(frozen=True, slots=True)
class Labelled:
    page: Ref
    verdict: Ref | None = None  # None for a page that carries its own blocks

    @property
    def key(self) -> str:
        return digest(self.page.key, self.verdict and self.verdict.key)


def load_labelled(store: Store, items: Sequence[Labelled]) -> list[tuple[Page, bytes]]:
    refs = [item.page for item in items]
    voted = load(store, Verdict, [item.verdict for item in items if item.verdict])
    verdicts = {verdict.id: verdict for verdict in voted}
    pages = [
        labelled(page, verdicts[page.id]) if page.id in verdicts else page
        for page in load(store, Page, refs)
    ]
    return list(zip(pages, load_images(store, refs), strict=True))
