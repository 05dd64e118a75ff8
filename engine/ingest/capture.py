"""How a page became an image, judged from its paper.

Software paints paper in exactly one shade, a scanner lights it evenly, and a room does neither.
"""

from typing import cast

import cv2
import numpy as np

from pagemill.engine.document import Capture
from pagemill.engine.images import Pixels, grey

_SLOPES = np.tan(np.radians(np.arange(-12, 13) / 4))


def detect_capture(pixels: Pixels) -> Capture:
    """A scan that was both whitened and straightened passes for digital."""
    levels = _sample(pixels, 500)
    if min(levels.shape) < 16 or np.ptp(levels) < 32:
        return "unknown"
    counts = np.bincount(levels.ravel(), minlength=256)
    if counts[32:224].sum() < 0.05 * min(counts[:32].sum(), counts[224:].sum()):
        return "scan"
    commonest = int(counts.argmax())
    height, width = levels.shape
    middle = np.s_[height // 8 : -height // 8, width // 8 : -width // 8]
    rim = np.ones(levels.shape, bool)
    rim[height // 16 : -height // 16, width // 16 : -width // 16] = False
    # Glare and deep shadow also clip to one shade, but not both on the sheet and around it.
    fills_frame = np.mean(np.abs(levels[rim].astype(int) - commonest) <= 12) > 0.45
    flat = cv2.erode((levels == commonest).view(np.uint8), np.ones((3, 3), np.uint8))
    if fills_frame and flat.mean() > 0.1 and flat[middle].mean() > 0.01:
        if commonest < 128:
            return "digital" if flat[middle].mean() > 0.4 else "unknown"
        return "scan" if _is_askew(_sample(pixels, 1200)) else "digital"
    paper = cv2.dilate(cv2.medianBlur(levels, 3), np.ones((19, 19), np.uint8))
    shade = np.median(paper)
    even = np.mean(np.abs(paper - shade) <= 6)
    if fills_frame and even > 0.75 and shade > 200:
        return "scan"
    # Bright margins around uneven content are those of a page of pictures.
    if fills_frame and commonest > 235:
        return "unknown"
    return "photo" if even < 0.75 and flat[middle].mean() < 0.3 else "unknown"


def _sample(pixels: Pixels, longest_side: int) -> Pixels:
    """Picks pixels and does not average them, which would hide noise and invent greys."""
    height, width = pixels.shape[:2]
    step = -(-max(height, width) // longest_side)
    size = max(1, width // step), max(1, height // step)
    return grey(cast(Pixels, cv2.resize(pixels, size, interpolation=cv2.INTER_NEAREST)))


def _is_askew(levels: Pixels) -> bool:
    """Whether ink falls into rows or columns more sharply at a slight slope than at none."""
    ink = cv2.morphologyEx(levels, cv2.MORPH_BLACKHAT, np.ones((7, 7), np.uint8)) > 48
    spots = np.flatnonzero(ink)
    if len(spots) < 500:
        return False
    y, x = np.divmod(spots[:: len(spots) // 20_000 + 1], levels.shape[1])
    sharpness = np.zeros(len(_SLOPES))
    # Strips are counted apart, or a slope could line up the baselines of two columns.
    apart = 2 * max(levels.shape)
    rows, columns = y + x // 300 * apart, x + y // 300 * apart
    for n, slope in enumerate(_SLOPES):
        for across in (rows + slope * x, columns - slope * y):
            profile = np.bincount((across - across.min()).astype(int))
            sharpness[n] += np.square(np.diff(profile)).sum()
    return bool(sharpness.max() > 1.2 * sharpness[len(_SLOPES) // 2])
