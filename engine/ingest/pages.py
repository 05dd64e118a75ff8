"""Documents, their pages, and the drawing of those pages."""

import errno
import heapq
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from random import Random

import cv2
import numpy as np

from pagemill.engine.document import File, Reject, Sheet
from pagemill.engine.errors import Rejected
from pagemill.engine.identity import digest, seed_of, sheet_id
from pagemill.engine.images import Pixels, encode_png, grey, shrink
from pagemill.engine.ingest.capture import detect_capture
from pagemill.engine.ingest.decode import open_document, survey
from pagemill.engine.ingest.drawn import Drawn
from pagemill.engine.ingest.fingerprints import fingerprint
from pagemill.engine.ingest.labels import Label
from pagemill.engine.ingest.listing import Listed, changed, on_disk, stamp
from pagemill.engine.legibility import is_blank
from pagemill.engine.s3_path import Location
from pagemill.engine.shards import Outcome

SHORTEST_SIDE = 16
# The fault of a mount or of the machine, which says nothing of the file.
_PASSING = errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ENOTCONN, errno.EMFILE, errno.ENFILE

Upright = Callable[[Pixels], int]


@dataclass(frozen=True, slots=True)
class Document:
    listed: Listed
    file: File
    collection: str  # the name of its source in the recipe
    top: Location  # the file that the user named: itself, or the archive that holds it
    label: Label | None = None


@dataclass(frozen=True, slots=True)
class Leaf:
    """One page of a document, not yet drawn."""

    document: Document
    number: int

    @property
    def may_turn(self) -> bool:
        """Given outlines hold only for the page as it lies."""
        return not (self.document.label and self.document.label.has_outlines)

    @property
    def id(self) -> str:
        return digest(self.document.file.content, self.number, self.may_turn)

    @property
    def is_given(self) -> bool:
        return bool(self.document.label and self.document.label.has_text)

    def reject(self, reason: str, detail: str) -> Reject:
        return Reject(self.document.listed.source, self.number, reason, detail)


def survey_file(listed: Listed, passwords: Sequence[str]) -> Outcome:
    try:
        return Outcome([survey(listed, passwords)])
    except Rejected as why:
        return _refusal(Reject(listed.source, None, why.reason, why.detail), why)


def draw_leaves(
    leaves: Sequence[Leaf], dpi: int, passwords: Sequence[str], upright: Upright | None
) -> Iterator[Outcome]:
    """With no `upright`, every page is kept as it is, and nothing is measured."""
    for _, run in groupby(leaves, key=lambda leaf: leaf.document.listed):
        pages = list(run)
        listed, format = pages[0].document.listed, pages[0].document.file.format
        is_local, unpacked = isinstance(listed.path, Path), listed.path != pages[0].document.top
        before = stamp(listed.path) if is_local and unpacked else listed.stamp
        with on_disk(listed) as path, ExitStack() as stack:
            draw = None
            for leaf in pages:
                try:
                    draw = draw or stack.enter_context(open_document(path, format, passwords))
                    yield _sheet(draw(leaf.number, dpi), leaf.may_turn, upright)
                except Rejected as why:
                    yield _refusal(leaf.reject(why.reason, why.detail), why)
        if is_local and stamp(listed.path) != before:
            raise changed(listed)


def _refusal(reject: Reject, why: Rejected) -> Outcome:
    may_pass = why.reason == "password_required" or getattr(why.__cause__, "errno", 0) in _PASSING
    return Outcome(rejects=[reject], final=not may_pass)


def _sheet(drawn: Drawn, may_turn: bool, upright: Upright | None) -> Outcome:
    pixels = righted = drawn.pixels
    turn = 0
    if upright:
        if min(pixels.shape[:2]) < SHORTEST_SIDE:
            raise Rejected("too_small", f"{pixels.shape[1]} x {pixels.shape[0]} pixels")
        if is_blank(pixels):
            lost = "missing_fonts" in drawn.flags
            raise Rejected(*_NO_FONTS) if lost else Rejected("blank", "nothing is on the page")
        needed = upright(pixels) if drawn.text_rotation is None else drawn.text_rotation
        righted = np.ascontiguousarray(np.rot90(pixels, -needed // 90))
        if may_turn:
            pixels, turn = righted, needed
    image, (height, width) = encode_png(pixels), pixels.shape[:2]
    id = sheet_id(image, turn)
    sheet = Sheet(id, width, height, drawn.capture, turn, drawn.text, drawn.flags)
    if upright:
        capture = detect_capture(pixels) if drawn.capture == "unknown" else drawn.capture
        sketch, detail = fingerprint(righted)
        sheet = replace(sheet, capture=capture, look=_look(pixels), sketch=sketch, detail=detail)
    return Outcome([sheet], {sheet.id: image})


_NO_FONTS = "missing_fonts", "its fonts are neither in the file nor on this machine; install them"


def _look(pixels: Pixels) -> tuple[float, ...]:
    """Shape, tone and colour, and how much print and how many rules lie where."""
    small = shrink(pixels, 512)
    tones = grey(small)
    across, down = (np.abs(each).astype(np.float32) for each in cv2.spatialGradient(tones))
    layout = cv2.resize(across + down, (3, 3), interpolation=cv2.INTER_AREA).ravel()
    colour = cv2.cvtColor(small, cv2.COLOR_BGR2HSV)[..., 1].mean()
    whole = np.log(tones.shape[1] / tones.shape[0]), np.median(tones), tones.std(), colour
    ruled = down.mean(axis=1).max(), across.mean(axis=0).max()
    return tuple(map(float, (*whole, *ruled, *layout)))


def in_turn(documents: Sequence[Document], most: int | None) -> Iterator[Leaf]:
    """Up to `most` pages of each document, one from each before a second from any.

    The order comes from content alone, so a cap takes the same pages on every run.
    """
    queue = [(0, document.file.content, index) for index, document in enumerate(documents)]
    heapq.heapify(queue)
    orders: dict[int, list[int]] = {}
    while queue:
        turn, content, index = heapq.heappop(queue)
        if turn == 0:
            pages = documents[index].file.pages
            orders[index] = Random(seed_of(content)).sample(range(1, pages + 1), pages)[:most]
        yield Leaf(documents[index], orders[index][turn])
        if turn + 1 < len(orders[index]):
            heapq.heappush(queue, (turn + 1, content, index))
