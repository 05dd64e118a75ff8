"""Cuts one block out of a page image."""

import math

import cv2
import numpy as np

from pagemill.engine.document import Outline
from pagemill.engine.geometry import bounds
from pagemill.engine.images import Pixels

MARGIN = 3


def crop(pixels: Pixels, outline: Outline) -> Pixels:
    """Black outside the outline, as in NaviDC A.3: a tilted block's box shows its neighbours."""
    box = bounds(outline)
    left, top = max(0, math.floor(box.left) - MARGIN), max(0, math.floor(box.top) - MARGIN)
    cut = pixels[top : math.ceil(box.bottom) + MARGIN, left : math.ceil(box.right) + MARGIN].copy()
    if outline != box.outline:
        polygon = [np.round(np.array(outline) - (left, top)).astype(np.int32)]
        inside = np.zeros(cut.shape[:2], np.uint8)
        cv2.fillPoly(inside, polygon, (1,))
        cv2.polylines(inside, polygon, True, (1,), 2 * MARGIN)
        cut[inside == 0] = 0
    return cut
