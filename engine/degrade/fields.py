"""Smooth quantities, such as heights and light, held on grids far coarser than the picture."""

from functools import lru_cache
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from pagemill.engine.degrade.warp import Size
from pagemill.engine.images import Pixels

Field = NDArray[np.float32]


def grid_size(width: float, height: float, longest: int) -> Size:
    scale = longest / max(width, height)
    return max(4, round(width * scale)), max(4, round(height * scale))


def axes(size: Size) -> tuple[Field, Field]:
    """A row of x and a column of y, from the middle and in units of the longer side."""
    x, y = ((np.arange(side, dtype=np.float32) - (side - 1) / 2) / max(size) for side in size)
    return x[None], y[:, None]


def along(size: Size, heading: float) -> Field:
    """The distance from the middle in one direction."""
    x, y = axes(size)
    return x * np.float32(np.cos(heading)) + y * np.float32(np.sin(heading))


def bumps(rng: Generator, cells: Size, size: Size) -> Field:
    """Smooth noise within about [-1, 1], with so many bumps across and down."""
    knots = rng.random(cells[::-1], np.float32) * 2 - 1
    return _spread(cells[1], size[1]) @ knots @ _spread(cells[0], size[0]).T


@lru_cache(maxsize=256)
def _spread(knots: int, length: int) -> Field:
    """A cubic resize along one axis, as a matrix: a product is far quicker from so few knots."""
    unit = np.eye(knots, dtype=np.float32)
    return cast(Field, cv2.resize(unit, (knots, length), interpolation=cv2.INTER_CUBIC))


def rough(rng: Generator, cells: int, size: Size, gain: float = 0.6) -> Field:
    """Bumps of every size from `cells` across down to a pixel, each octave `gain` as strong."""
    field, strength = bumps(rng, (cells, cells), (cells, cells)), 1.0
    while 2 * len(field) <= max(size):
        field, strength = cast(Field, cv2.pyrUp(field)), strength * gain
        field += (rng.random(field.shape, np.float32) - 0.5) * (2 * strength)
    return resized(field, size)


def resized(field: Field, size: Size) -> Field:
    return cast(Field, cv2.resize(field, size))


def soften(field: Field, sigma: float) -> Field:
    return cast(Field, cv2.GaussianBlur(field, (0, 0), sigma))


def slopes(heights: Field) -> tuple[Field, Field]:
    """Across and down, for heights in units of the longer side."""
    scale = max(heights.shape) / 8
    across, down = (
        cast(Field, cv2.Sobel(heights, -1, dx, dy, scale=scale, borderType=cv2.BORDER_REPLICATE))
        for dx, dy in ((1, 0), (0, 1))
    )
    return across, down


def to_pixels(field: Field) -> Pixels:
    """From [0, 1], saturating at both ends."""
    return cast(Pixels, cv2.convertScaleAbs(np.maximum(field, 0), alpha=255))


def tint(brightness: Pixels, colour: ArrayLike) -> Pixels:
    """One channel, times a BGR colour in which 1 changes nothing."""
    channels = [cv2.convertScaleAbs(brightness, alpha=float(gain)) for gain in np.asarray(colour)]
    return cast(Pixels, cv2.merge(channels))


def times(pixels: Pixels, gain: Pixels) -> Pixels:
    """Multiplies by a gain of any size, with one channel or three, in which 255 is 1."""
    if gain.shape[:2] != pixels.shape[:2]:
        gain = cast(Pixels, cv2.resize(gain, pixels.shape[1::-1]))
    if gain.ndim < pixels.ndim:
        gain = cast(Pixels, cv2.cvtColor(gain, cv2.COLOR_GRAY2BGR))
    return cast(Pixels, cv2.multiply(pixels, gain, scale=1 / 255))


def cover(outline: ArrayLike, size: Size) -> Pixels:
    """255 inside a polygon, with a smooth edge."""
    # Drawn large and shrunk, since OpenCV's own smooth edges leave steps that show when enlarged.
    mask = np.zeros((4 * size[1], 4 * size[0]), np.uint8)
    cv2.fillPoly(mask, [(np.asarray(outline) * 4).astype(np.int32)], 255)
    half = cv2.resize(mask, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cast(Pixels, cv2.resize(half, size, interpolation=cv2.INTER_AREA))


def lay_over(under: Pixels, over: Pixels, mask: Pixels) -> Pixels:
    share = cast(Pixels, cv2.cvtColor(mask, cv2.COLOR_GRAY2BGR))
    return cast(Pixels, cv2.add(times(under, ~share), times(over, share)))
