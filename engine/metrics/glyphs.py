"""The glyphs that a formula draws, and where: measured in one warm browser for each process."""

import atexit
import json
import os
import threading
import unicodedata
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pagemill.engine.devtools import PipedPage
from pagemill.engine.errors import Outage
from pagemill.engine.metrics.commands import MACROS
from pagemill.engine.metrics.repair import repair

MAX_GLYPHS = 2_500
CACHE_BYTES = 32 << 20
# 12 pt at 200 dpi, the scale at which the reference's thresholds are in pixels.
_STYLE = (
    ".katex{font-size:33.2px}.katex-display>.katex{text-align:left}"
    # All in one place: further down, boxes round otherwise and a score would depend on its batch.
    ".katex-display{position:absolute;top:0;left:8px;right:8px}"
)
_MARGIN = 8
_CHARACTERS_A_CALL = 4_000
# A browser's memory creeps up for as long as it lives.
_CHARACTERS_A_BROWSER = 2_000_000
_NEGATION = "\ue020"


@dataclass(frozen=True)
class Glyphs:
    """In reading order. A box is left, top, right, bottom, in an image cropped to the ink."""

    names: tuple[str, ...]
    boxes: NDArray[np.float64]
    size: tuple[float, float]


_lock = threading.Lock()
_cache: OrderedDict[str, Glyphs | None] = OrderedDict()
_cached_bytes = 0
_page: PipedPage | None = None
_served = 0


def find_glyphs(formulas: Iterable[str]) -> list[Glyphs | None]:
    """None for a formula that does not render, draws nothing or is over a limit."""
    formulas = list(formulas)
    sources = {latex: repair(latex) for latex in set(formulas)}
    wanted = dict.fromkeys(source for latex in formulas if (source := sources[latex]))
    with _lock:
        found = {source: _cache[source] for source in wanted if source in _cache}
        for source in found:
            _cache.move_to_end(source)
        for batch in _batches([source for source in wanted if source not in found]):
            for source, measured in zip(batch, _measure(batch), strict=True):
                found[source] = _glyphs(measured) if measured else None
                _remember(source, found[source])
    return [found.get(sources[latex]) for latex in formulas]


def _batches(sources: list[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for source in sources:
        if batch and size + len(source) > _CHARACTERS_A_CALL:
            yield batch
            batch, size = [], 0
        batch.append(source)
        size += len(source)
    if batch:
        yield batch


def _glyphs(measured: list[list[Any]]) -> Glyphs:
    names: list[str] = []
    boxes = []
    negated = False
    for name, *box in measured:
        # KaTeX draws `\neq` as a stroke and then `=`. It is one symbol, in the place of the second.
        if name == _NEGATION and len(names) + 1 < len(measured) and not negated:
            negated = True
            continue
        names.append(unicodedata.normalize("NFC", name + "\u0338") if negated else name)
        boxes.append(box)
        negated = False
    edges = np.array(boxes, float)
    corner = edges[:, :2].min(axis=0) - _MARGIN
    width, height = edges[:, 2:].max(axis=0) + _MARGIN - corner
    placed = (edges - np.tile(corner, 2) + (-1, -1, 1, 1)).round(2)
    return Glyphs(tuple(names), placed, (round(width, 2), round(height, 2)))


def _remember(source: str, glyphs: Glyphs | None) -> None:
    global _cached_bytes
    _cache[source] = glyphs
    _cached_bytes += _footprint(source, glyphs)
    while _cached_bytes > CACHE_BYTES:
        _cached_bytes -= _footprint(*_cache.popitem(last=False))


def _footprint(source: str, glyphs: Glyphs | None) -> int:
    return 600 + 4 * len(source) + (120 * len(glyphs.names) if glyphs else 0)


def _measure(sources: list[str]) -> Any:
    try:
        return _ask(sources)
    except Outage:
        # A second failure is raised: as a score of 0 it would pass for the model's fault.
        return _ask(sources)


def _ask(sources: list[str]) -> Any:
    global _page, _served
    if _served >= _CHARACTERS_A_BROWSER:
        _close()
    try:
        if _page is None:
            _page, _served = PipedPage(_STYLE), 0
            script = (files("pagemill.engine.metrics") / "templates/glyphs.js").read_text("utf-8")
            settings = json.dumps({"macros": MACROS, "maxGlyphs": MAX_GLYPHS})
            _page.evaluate(f"({script})({settings})")
        _served += sum(map(len, sources))
        return json.loads(_page.evaluate(f"measure({json.dumps(sources)})"))
    except BaseException:  # after Ctrl-C too, or the next call would read this one's reply
        _close()
        raise


@atexit.register
def _close() -> None:
    global _page
    page, _page = _page, None
    if page:
        page.close()


def _leave_to_parent() -> None:
    global _page
    if _page:
        _page.release()
    _page = None
    _lock.release()


# A fork waits for the call in progress, so the child inherits no half-made browser or cache.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_leave_to_parent
)
