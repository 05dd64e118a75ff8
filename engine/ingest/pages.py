"""Turns listed files into page records, and chooses which pages a run pays for."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from pagemill.engine.document import File, Page, Reject
from pagemill.engine.errors import Outage, Rejected
from pagemill.engine.identity import digest, image_digest, seed_of, split_of
from pagemill.engine.images import encode_png
from pagemill.engine.ingest.decode import read_page, survey
from pagemill.engine.ingest.listing import Listed, stamp
from pagemill.engine.legibility import is_blank
from pagemill.engine.recipe import Splits
from pagemill.engine.shards import Outcome

SHORTEST_SIDE = 16


@dataclass(frozen=True, slots=True)
class Leaf:
    """One page of a file, not yet drawn."""

    listed: Listed
    file: File
    number: int

    @property
    def id(self) -> str:
        return digest(self.file.content, self.number)


def survey_file(listed: Listed) -> Outcome:
    try:
        return Outcome([survey(listed)])
    except Rejected as why:
        return Outcome(rejects=[Reject(listed.source, None, why.reason, why.detail)])


def ingest_page(leaf: Leaf, dpi: int, splits: Splits) -> Outcome:
    try:
        pixels, capture = read_page(leaf.listed.path, leaf.file.format, leaf.number, dpi)
        height, width = pixels.shape[:2]
        if min(width, height) < SHORTEST_SIDE:
            raise Rejected("too_small", f"{width} x {height} pixels")
        if is_blank(pixels):
            raise Rejected("blank", "nothing is on the page")
    except Rejected as why:
        return Outcome(rejects=[Reject(leaf.listed.source, leaf.number, why.reason, why.detail)])
    finally:
        # Whatever was read would be filed under the digest of other bytes.
        if stamp(leaf.listed.path) != leaf.listed.stamp:
            raise Outage(f"{leaf.listed.source} changed while it was being read; run again")
    image, family = encode_png(pixels), leaf.file.content
    drawn = image_digest(image)
    page = Page(
        id=digest(leaf.id, drawn),
        family=family,
        split=split_of(family, **splits.model_dump()),
        source=leaf.listed.source,
        number=leaf.number,
        capture=capture,
        width=width,
        height=height,
        pixels=drawn,
    )
    return Outcome([page], {page.id: image})


def in_turn(files: Sequence[tuple[Listed, File]]) -> Iterator[Leaf]:
    """Every page, one from each document before a second from any.

    The order comes from content alone, so a cap takes the same pages on every run.
    """
    queue = [(0, file.content, index) for index, (_, file) in enumerate(files)]
    heapq.heapify(queue)
    orders: dict[int, list[int]] = {}
    while queue:
        turn, content, index = heapq.heappop(queue)
        listed, file = files[index]
        if turn == 0:
            orders[index] = Random(seed_of(content)).sample(range(1, file.pages + 1), file.pages)
        yield Leaf(listed, file, orders[index][turn])
        if turn + 1 < file.pages:
            heapq.heappush(queue, (turn + 1, content, index))
