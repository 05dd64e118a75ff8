"""What paper, lenses and sensors do to an image, on whichever path it takes."""

from statistics import NormalDist
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pagemill.engine.degrade.warp import Size
from pagemill.engine.images import Pixels

Field = NDArray[np.float64]
"""A smooth quantity, held at low resolution and stretched over the image when it is used."""

# Random bytes looked up in this table are normal, at a fraction of the cost of drawing floats.
_DEVIATION = 40
_NORMAL = np.array(
    [round(NormalDist(128, _DEVIATION).inv_cdf((level + 0.5) / 256)) for level in range(256)],
    np.uint8,
)
FIELD_SIZE: Size = (96, 96)


def size_of(pixels: Pixels) -> Size:
    return pixels.shape[1], pixels.shape[0]


def clouds(rng: Generator, cells: Size, size: Size = FIELD_SIZE) -> Field:
    """Smooth noise within about [-1, 1], with so many bumps across and down."""
    knots = rng.uniform(-1, 1, cells[::-1])
    return cast(Field, cv2.resize(knots, size, interpolation=cv2.INTER_CUBIC))


def stretch(colours: Field, size: Size) -> Pixels:
    """An image from a field of BGR colours in [0, 1]."""
    return cast(Pixels, cv2.resize(np.rint(colours.clip(0, 1) * 255).astype(np.uint8), size))


def shade(pixels: Pixels, gain: Field) -> Pixels:
    return cast(Pixels, cv2.multiply(pixels, stretch(gain, size_of(pixels)), scale=1 / 255))


def add_noise(pixels: Pixels, rng: Generator, deviation: float, grain: int = 1) -> Pixels:
    """Adds noise to the brightness, in specks that are `grain` pixels wide."""
    width, height = size_of(pixels)
    draws = rng.integers(0, 256, (height // grain + 1, width // grain + 1), np.uint8)
    noise = cv2.cvtColor(cv2.resize(cv2.LUT(draws, _NORMAL), (width, height)), cv2.COLOR_GRAY2BGR)
    weight = deviation / _DEVIATION
    return cast(Pixels, cv2.addWeighted(pixels, 1, noise, weight, -128 * weight))


def blur(pixels: Pixels, sigma: float) -> Pixels:
    """`sigma` is in pixels of an A4 page at 150 dpi, so that any resolution suffers alike."""
    return cast(Pixels, cv2.GaussianBlur(pixels, (0, 0), sigma * _resolution(pixels)))


def print_on_paper(page: Pixels, rng: Generator, severity: float) -> Pixels:
    """Ink that spreads or thins and is never quite black, on tinted, mottled, grainy paper."""
    spread = severity * rng.uniform(-0.35, 0.5) * min(1.0, _resolution(page))
    # A centred kernel, since an even one would move the ink by half a pixel.
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    changed = cv2.erode(page, cross) if spread > 0 else cv2.dilate(page, cross)
    fade = 0.04 + severity * rng.uniform(0, 0.2)
    weight = abs(spread)
    inked = cv2.addWeighted(
        page, (1 - weight) * (1 - fade), changed, weight * (1 - fade), 255 * fade
    )
    yellowing = rng.uniform(0, 0.3 + 0.7 * severity) ** 2
    tone = rng.uniform(0.95, 0.99) - yellowing * np.array([0.18, 0.07, 0.02])
    mottle = 1 + (0.003 + 0.012 * severity) * (clouds(rng, (5, 7)) + clouds(rng, (30, 40)) / 2)
    paper = shade(cast(Pixels, inked), tone * mottle[..., None])
    return add_noise(paper, rng, 1 + 3 * severity * rng.random(), grain=2)


def _resolution(pixels: Pixels) -> float:
    # By area, or a long receipt would count as a finely sampled page.
    return float(np.sqrt(pixels.shape[0] * pixels.shape[1] / (1240 * 1754)))
