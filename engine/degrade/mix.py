"""Which views a page gets: the paths open to it, their severities, and another try if refused."""

from collections.abc import Iterator
from typing import get_args

import numpy as np

from pagemill.engine.degrade.views import Original, Rig, View, make_view
from pagemill.engine.document import Capture, ViewCapture
from pagemill.engine.errors import Rejected
from pagemill.engine.identity import seed_of
from pagemill.engine.recipe import Degrade

_ALL: tuple[ViewCapture, ...] = get_args(ViewCapture)
_PRINTED: tuple[ViewCapture, ...] = ("copy", "transmit", "screenshot", "photo", "screen")
_SUITED: dict[Capture, tuple[ViewCapture, ...]] = {
    "digital": _ALL,
    "scan": _PRINTED,
    "copy": _PRINTED,
    "screenshot": ("transmit", "screen"),
    # It may be a photograph already, and these add no second desk or perspective.
    "unknown": ("scan", "copy", "transmit", "screenshot"),
    "photo": ("transmit",),
    "screen": ("transmit",),
    "transmit": ("transmit",),  # of what, nothing records
}
_FLAT: set[Capture] = {"digital", "scan", "copy", "unknown"}
_EASING = 0.75  # of the range of severities that is left after each refusal


def captures_for(capture: Capture, asked: bool = False) -> tuple[ViewCapture, ...]:
    """The paths open to a page captured in the given way. A flat page takes any that is `asked`."""
    return _ALL if asked and capture in _FLAT else _SUITED[capture]


def draw_views(
    page: Original, captures: tuple[ViewCapture, ...], seed: int, settings: Degrade, rig: Rig
) -> Iterator[tuple[int, View | Rejected]]:
    """Every try at each of the page's views, by its number. `captures` must have weights."""
    weights = np.array([settings.weights[capture] for capture in captures])
    for number in range(settings.views):
        rng = np.random.default_rng(seed_of(seed, number))
        for attempt in range(settings.tries):
            # A path keeps its turn for half the tries, or the mix would drift to the mild paths.
            if attempt == 0 or attempt >= settings.tries / 2:
                capture = captures[rng.choice(len(captures), p=weights / weights.sum())]
            low, high = settings.severity.get(capture, (0, 1))
            severity = low + round((high - low) * _EASING**attempt * rng.random(), 3)
            own = int(rng.integers(2**53))  # which every reader of JSON holds exactly
            try:
                view = make_view(page, capture, own, min(severity, high), rig)
            except Rejected as why:
                detail = f"{capture} at severity {severity:g}, seed {own}: {why.detail}"
                yield number, Rejected(why.reason, detail)
            else:
                yield number, view
                break
