"""What the pixels of a page or a crop say of its type and its capture."""

import math
from typing import NamedTuple, cast

import cv2
import numpy as np

from pagemill.engine.images import Pixels, grey, shrink

_WINDOW = 640  # pixels; type and noise are judged in the middle, at full size
_SKEWS = np.radians([0, -1, 1, -2, 2, -4, 4, -7, 7])
_SLANTS = np.radians([0, 6, 12, 18])
_SPOTS = 4000  # of ink, which are enough to find its direction


class Appearance(NamedTuple):
    stroke: float  # width in pixels
    slant: float  # degrees by which the stems lean to the right
    noise: float  # in grey levels
    lighting: float  # the range of the paper's shade, as a share of black to white
    skew: float  # degrees, either way
    colour: float  # mean saturation, from 0 to 1


def appearance(pixels: Pixels, glyph_height: float) -> Appearance:
    levels = grey(pixels)
    top, left = (max(0, (side - _WINDOW) // 2) for side in levels.shape)
    middle = _dark_on_light(levels[top : top + _WINDOW, left : left + _WINDOW])
    reach = min(max(9, int(glyph_height)), 41) | 1
    ink = _ink(middle, reach)
    spots = np.flatnonzero(ink.view(bool))
    y, x = np.divmod(spots[:: len(spots) // _SPOTS + 1], ink.shape[1])
    rim = np.count_nonzero(ink[1:] != ink[:-1]) + np.count_nonzero(ink[:, 1:] != ink[:, :-1])
    skew = _sharpest(y, x, _SKEWS)
    small = shrink(pixels[:: len(pixels) // 512 + 1, :: pixels.shape[1] // 512 + 1], 128)
    paper = cv2.dilate(_dark_on_light(grey(small)), np.ones((11, 11), np.uint8))
    darkest, lightest = np.quantile(paper, [0.1, 0.9])
    return Appearance(
        stroke=2 * len(spots) / max(int(rim), 1),
        slant=_slant(ink, glyph_height),
        noise=_noise(middle, ink),
        lighting=float(lightest - darkest) / 255,
        skew=abs(skew),
        colour=_saturation(small),
    )


def columns_of(pixels: Pixels, glyph_height: float) -> float:
    """Runs of text that gutters keep apart, averaged over bands of the page by their ink."""
    if not glyph_height or len(pixels) < 24 * glyph_height:
        return 1.0
    # At this scale a letter is four pixels high, a space under four wide and a gutter over five.
    side = round(max(pixels.shape[:2]) * 4 / glyph_height)
    ink = _ink(_dark_on_light(shrink(grey(pixels), side)), 9)
    counts, weights = [], []
    for band in np.array_split(ink, max(1, len(ink) // 72)):
        inked = np.flatnonzero(band.sum(axis=0) > 1)
        runs = np.split(inked, np.flatnonzero(np.diff(inked) > 4) + 1)
        # A table's columns and a list's numbers are narrow, and a column of prose is full.
        full = [run for run in runs if len(run) > ink.shape[1] / 7 and band[:, run].mean() > 0.1]
        counts.append(max(1, len(full)))
        weights.append(int(band.sum()) + 1)
    return float(np.average(counts, weights=weights))


def without_mask(pixels: Pixels) -> Pixels:
    """With paper in place of the black around a tilted crop, which would pass for the page."""
    levels = grey(pixels)
    if levels[[0, 0, -1, -1], [0, -1, 0, -1]].all() or not levels.any():
        return pixels
    inside = np.zeros_like(levels)
    cv2.fillConvexPoly(inside, cv2.convexHull(cv2.findNonZero(levels)), 1)
    if np.count_nonzero(levels) < 0.7 * np.count_nonzero(inside):  # light print on black
        return pixels
    inside = cast(Pixels, cv2.erode(inside, np.ones((3, 3), np.uint8)))
    filled = pixels.copy()
    filled[inside == 0] = np.median(pixels[levels > 0], axis=0)
    return filled


def _saturation(pixels: Pixels) -> float:
    if pixels.ndim == 2:
        return 0.0
    return float(np.ptp(np.array(cv2.split(pixels)), axis=0).mean()) / 255


def _dark_on_light(levels: Pixels) -> Pixels:
    some = levels[::2, ::2]
    return ~levels if np.median(some) < min(some.mean() - 1, 128) else levels


def _ink(levels: Pixels, reach: int) -> Pixels:
    depth = cv2.morphologyEx(levels, cv2.MORPH_BLACKHAT, np.ones((reach, reach), np.uint8))
    split, _ = cv2.threshold(depth, 0, 1, cv2.THRESH_OTSU)
    return cast(Pixels, (depth > max(split, 12)).view(np.uint8))


def _noise(levels: Pixels, ink: Pixels) -> float:
    bare = cv2.dilate(ink, np.ones((5, 5), np.uint8)) == 0
    grain = cv2.absdiff(levels, cv2.medianBlur(levels, 3))
    return float(grain[bare].mean() if bare.any() else grain.mean())


def _slant(ink: Pixels, glyph_height: float) -> float:
    """The shear under which most ink lies on upright runs as long as a small letter."""
    ink, stem = ink[:256, :320], np.ones((max(3, int(0.8 * glyph_height)), 1), np.uint8)
    runs = []
    for angle in _SLANTS:
        shear = np.array([[1, math.tan(angle), 0], [0, 1, 0]])
        size = ink.shape[1] + len(ink) // 3, len(ink)
        runs.append(cv2.erode(cv2.warpAffine(ink, shear, size), stem).sum())
    return math.degrees(_SLANTS[int(np.argmax(runs))])


def _sharpest(across: np.ndarray, along: np.ndarray, angles: np.ndarray) -> float:
    """The angle, in degrees, at which spots fall most sharply into lines."""
    if len(across) < 50:
        return 0.0
    lines = np.rint(across + np.tan(angles)[:, None] * along).astype(int)
    scores = [np.square(np.bincount(each - each.min())).sum() for each in lines]
    return math.degrees(angles[int(np.argmax(scores))])
