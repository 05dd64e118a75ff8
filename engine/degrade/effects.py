"""What ink, lenses and sensors do to a flat page, in grey or in colour."""

from statistics import NormalDist
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from pagemill.engine.degrade.warp import Size
from pagemill.engine.images import Pixels

# Random bytes looked up in this table are normal, at a fraction of the cost of drawing floats.
_DEVIATION = 40
_NORMAL = np.array(
    [round(NormalDist(128, _DEVIATION).inv_cdf((level + 0.5) / 256)) for level in range(256)],
    np.uint8,
)


def size_of(pixels: Pixels) -> Size:
    return pixels.shape[1], pixels.shape[0]


def add_noise(pixels: Pixels, rng: Generator, deviation: float) -> Pixels:
    """Adds noise to the brightness."""
    rows, columns = pixels.shape[:2]
    draws = rng.bit_generator.random_raw(rows * columns // 8 + 1).view(np.uint8)
    noise = cv2.LUT(draws[: rows * columns].reshape(rows, columns), _NORMAL)
    noise = cv2.cvtColor(noise, cv2.COLOR_GRAY2BGR) if pixels.ndim == 3 else noise
    weight = deviation / _DEVIATION
    return cast(Pixels, cv2.addWeighted(pixels, 1, noise, weight, -128 * weight))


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
