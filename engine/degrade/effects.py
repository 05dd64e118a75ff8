"""What ink, lenses and sensors do to a flat page, in grey or in colour."""

from functools import cache
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from pagemill.engine.degrade.warp import Size
from pagemill.engine.images import Pixels, grey

_DEVIATION = 40  # of the stock of noise, about 128
_STOCK = 1 << 18


def size_of(pixels: Pixels) -> Size:
    return pixels.shape[1], pixels.shape[0]


def fewest_channels(page: Pixels) -> Pixels:
    """One channel for a page without colour, which is then three times as quick to move."""
    if page.ndim == 2:
        return page
    size = [-(-side // 7) for side in size_of(page)]
    blue, green, red = cv2.split(cv2.resize(page, size, interpolation=cv2.INTER_NEAREST))
    coloured = max(cv2.norm(green, other, cv2.NORM_INF) for other in (blue, red)) > 12
    return page if coloured else grey(page)


def add_noise(pixels: Pixels, rng: Generator, deviation: float) -> Pixels:
    """Adds noise to the brightness."""
    noisy, weight = np.empty_like(pixels), deviation / _DEVIATION
    stock, rows = _stock(pixels.ndim), max(1, _STOCK // 2 // pixels.shape[1])
    for top in range(0, len(pixels), rows):
        band = pixels[top : top + rows]
        noise = stock[rng.integers(_STOCK // 2) :][: band.shape[0] * band.shape[1]]
        cv2.addWeighted(
            band, 1, noise.reshape(band.shape), weight, -128 * weight, noisy[top:][:rows]
        )
    return noisy


@cache
def _stock(dimensions: int) -> Pixels:
    """Runs are cut from it at random, for a fraction of the cost of drawing them."""
    noise = np.random.default_rng(0).normal(128.5, _DEVIATION, (_STOCK, 1)).clip(0, 255)
    return noise.astype(np.uint8).repeat(3 if dimensions == 3 else 1, axis=1)


def blur(pixels: Pixels, sigma: float) -> Pixels:
    """`sigma` is in pixels of an A4 page at 150 dpi, so that any resolution suffers alike."""
    sigma *= resolution(pixels)
    side = 2 * max(1, round(2 * sigma)) + 1  # OpenCV's own choice is wider, for no visible gain
    return cast(Pixels, cv2.GaussianBlur(pixels, (side, side), sigma))


def spread_ink(page: Pixels, spread: float, fade: float) -> Pixels:
    """Ink that swells, or thins if `spread` is negative, and is never quite black."""
    # A centred kernel, since an even one would move the ink by half a pixel.
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    changed = cv2.erode(page, cross) if spread > 0 else cv2.dilate(page, cross)
    weight, kept = abs(spread) * min(1.0, resolution(page)), 1 - fade
    inked = cv2.addWeighted(page, (1 - weight) * kept, changed, weight * kept, 255 * fade)
    return cast(Pixels, inked)


def resolution(pixels: Pixels) -> float:
    """Against A4 at 150 dpi. By area, or a long receipt would count as a finely sampled page."""
    return float(np.sqrt(pixels.shape[0] * pixels.shape[1] / (1240 * 1754)))
