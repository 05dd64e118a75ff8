"""What the paths of a sheet that lies flat have in common: its place, and a machine's dirt."""

from typing import cast

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from pagemill.engine.degrade.effects import resolution, size_of
from pagemill.engine.degrade.warp import Size, Warp
from pagemill.engine.images import Pixels

Affine = NDArray[np.float64]
"""Shaped (2, 3), on points as `warp` defines them."""


def affine_warp(matrix: Affine, page_size: Size, view_size: Size) -> Warp:
    inverse = cv2.invertAffineTransform(matrix)
    return Warp(
        page_size,
        view_size,
        lambda points: points @ matrix[:, :2].T + matrix[:, 2],
        lambda points: points @ inverse[:, :2].T + inverse[:, 2],
    )


def scaled(page_size: Size, scale: float) -> tuple[Affine, Size]:
    """To whole pixels, as `cv2.resize` does it."""
    width, height = (max(1, round(side * scale)) for side in page_size)
    return np.array([[width / page_size[0], 0, 0], [0, height / page_size[1], 0]]), (width, height)


def askew(page_size: Size, degrees: float, scale: float, rng: Generator) -> tuple[Affine, Size]:
    """Turns a sheet clockwise within a frame that holds all of it."""
    matrix = np.array(cv2.getRotationMatrix2D((0, 0), -degrees, scale), float)
    corners = (np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * page_size) @ matrix[:, :2].T
    before, after = 1 + min(page_size) * rng.uniform(0, 0.008, (2, 2))
    matrix[:, 2] = before - corners.min(axis=0)
    width, height = np.ceil(np.ptp(corners, axis=0) + before + after)
    return matrix, (int(width), int(height))


def lay(sheet: Pixels, matrix: Affine, size: Size, lid: int) -> Pixels:
    # OpenCV counts from the first pixel's centre, and points from its corner.
    centred = matrix.copy()
    centred[:, 2] += matrix[:, :2].sum(axis=1) / 2 - 0.5
    return cast(Pixels, cv2.warpAffine(sheet, centred, size, borderValue=(lid,) * 3))


def resample(pixels: Pixels, size: Size) -> Pixels:
    """As a viewer does: bilinear, and by area where that would skip pixels."""
    method = cv2.INTER_LINEAR if size[0] > 0.65 * pixels.shape[1] else cv2.INTER_AREA
    return cast(Pixels, cv2.resize(pixels, size, interpolation=method))


def speckle(pixels: Pixels, rng: Generator, count: int, level: int) -> None:
    """Dust and loose toner, in place. Specks are smaller than a full stop."""
    radius = max(1, round(0.8 * resolution(pixels)))
    shades = rng.integers(level, level + 110, count).tolist()
    places = rng.integers(0, size_of(pixels), (count, 2))
    ends = places + rng.integers(-1, 2, (count, 2))
    for place, end, shade in zip(places.tolist(), ends.tolist(), shades, strict=True):
        cv2.line(pixels, place, end, (shade,) * 3, radius, cv2.LINE_AA)


def streak(pixels: Pixels, rng: Generator, count: int, depth: float) -> None:
    """Lines along the feed, from dirt on the glass or a scratched drum, in place."""
    for left in rng.integers(0, pixels.shape[1], count):
        strip = pixels[:, left : left + rng.integers(1, 3)]
        rows = np.arange(len(pixels))
        along = np.interp(rows, np.linspace(0, len(rows), 12), rng.uniform(0.3, 1, 12))
        strip[:] = (strip.T * (1 - depth * rng.uniform(0.4, 1) * along)).T
