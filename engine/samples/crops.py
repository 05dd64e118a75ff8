"""Cuts one block out of a page image."""

import math
from typing import cast

import cv2
import numpy as np

from pagemill.engine.document import Outline
from pagemill.engine.errors import Rejected
from pagemill.engine.geometry import bounds
from pagemill.engine.images import Pixels

MARGIN = 3
_OVERHANG = 4  # pixels past the edge that may be bare paper or rounding


def pad(pixels: Pixels, max_aspect: int) -> Pixels:
    """Adds paper around a thin strip, which a processor would otherwise stretch past reading."""
    height, width = pixels.shape[:2]
    least = math.ceil(max(height, width) / max_aspect)
    down, across = max(0, least - height), max(0, least - width)
    if not (down or across):
        return pixels
    edge = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    sides = down // 2, down - down // 2, across // 2, across - across // 2
    paper = _median(edge[None], None)
    return cast(Pixels, cv2.copyMakeBorder(pixels, *sides, cv2.BORDER_CONSTANT, value=paper))


def crop(pixels: Pixels, outline: Outline, on_paper: bool = False) -> Pixels:
    """Black outside the outline, as in NaviDC A.3: a tilted block's box shows its neighbours.

    `on_paper` puts the block's own paper there instead, for measuring how it looks.
    """
    box, (height, width) = bounds(outline), pixels.shape[:2]
    if max(-box.left, -box.top, box.right - width, box.bottom - height) > _OVERHANG or (
        min(box.right, box.bottom, width - box.left, height - box.top) <= 0
    ):
        raise Rejected("bad_label", "its outline is off the page, so its crop would lack some text")
    left, top = max(0, math.floor(box.left) - MARGIN), max(0, math.floor(box.top) - MARGIN)
    cut = pixels[top : math.ceil(box.bottom) + MARGIN, left : math.ceil(box.right) + MARGIN]
    if outline != box.outline:
        polygon = [np.round(np.array(outline) - (left, top)).astype(np.int32)]
        inside = np.zeros(cut.shape[:2], np.uint8)
        cv2.fillPoly(inside, polygon, (1,))
        cv2.polylines(inside, polygon, True, (1,), 2 * MARGIN)
        around = np.zeros_like(cut)
        if on_paper and inside.any():
            cv2.rectangle(around, (0, 0), inside.shape[::-1], _median(cut, inside), cv2.FILLED)
        return cast(Pixels, cv2.copyTo(cut, inside, around))
    return cut.copy()


def _median(pixels: Pixels, mask: Pixels | None) -> list[int]:
    """Of each channel, rounded down. Counting shades is many times as fast as sorting them."""
    colour = []
    for channel in cv2.split(pixels):
        below = cv2.calcHist([channel], [0], mask, [256], [0, 256]).cumsum(dtype=np.int64)
        middle = np.searchsorted(below, [(below[-1] - 1) // 2, below[-1] // 2], "right")
        colour.append(int(middle.sum()) // 2)
    return colour
