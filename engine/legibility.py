"""How readable an image is, judged from its pixels and never from a model's errors."""

import math
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.document import Outline
from pagemill.engine.geometry import bounds
from pagemill.engine.images import Pixels, grey, shrink

MIN_GLYPH_HEIGHT = 6  # pixels; below this Tesseract starts to misread clean print

_PADDING = 8  # pixels; a tight box around bold type holds more ink than paper
_FAINTEST_INK = 16  # of 255
_PRINT_SLOPE = 100  # Sobel's response to the edge of grey print
_DUST = 6  # pixels across, on a page 1,600 long


class Legibility(NamedTuple):
    glyph_height: float  # pixels; about the x-height, for Latin text in lower case
    contrast: float  # ink against the paper around it, as a share of the range from black to white
    sharpness: float  # the share of that contrast that an edge crosses in one pixel


class Heights(NamedTuple):
    """Of the marks that could be letters, in pixels; 0 if there are none."""

    typical: float
    tall: float  # a whole Chinese character, where the typical mark is one of its parts


_NO_INK = Legibility(0.0, 0.0, 0.0)


def measure(pixels: Pixels, outline: Outline = ()) -> Legibility:
    """Describes the typical letter within `outline`, or in the whole image."""
    region, inside = _region(pixels, outline)
    if not inside.any():
        return _NO_INK
    window = max(31, max(pixels.shape[:2]) // 50) | 1  # wider than any stroke
    if _is_light_on_dark(region, window):
        region = ~region
    paper = cv2.morphologyEx(region, cv2.MORPH_CLOSE, np.ones((window, window), np.uint8))
    depth = cast(Pixels, cv2.subtract(paper, region))  # of dark marks below the paper
    # Bare paper lies about 2.5 deviations of noise below its local maximum at this quantile.
    bare = _quantile(depth, 0.25, inside)
    ink = _ink(depth, cast(Pixels, paper), inside, bare)
    labels, stats = _components(ink)
    is_letter, heights = _letters(stats)
    if not (glyph_height := heights.typical):
        return _NO_INK
    inked = np.flatnonzero(ink > 0)  # a small part of the region
    letters = inked[is_letter.take(labels.take(inked))]
    edges = cv2.morphologyEx(region, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    contrast = _quantile(depth.take(letters), 0.9) - bare
    if contrast <= 0:
        return _NO_INK
    sharpness = _quantile(cast(Pixels, edges).take(letters), 0.9) / contrast
    return Legibility(glyph_height, contrast / 255, min(1.0, sharpness))


def ink_of(text: Pixels) -> Pixels:
    """Of a grey cutting from within some text, so small that its paper is its middle shade."""
    shades = np.sort(text[::4, ::4], axis=None, kind="stable")
    depth = cast(Pixels, cv2.absdiff(text, np.full_like(text, shades[len(shades) // 2])))
    ink = cast(Pixels, cv2.threshold(depth, 0, 1, cv2.THRESH_OTSU)[1])
    return _without_halo(depth, ink)


def glyph_heights(ink: Pixels, tallest: float = math.inf) -> Heights:
    stats = _components(ink)[1]
    stats[stats[:, 3] > tallest, 4] = 0  # as if it were a speck
    return _letters(stats)[1]


def has_many_strokes(ink: Pixels, height: float) -> bool:
    """A line down a Latin letter crosses three strokes at most, and down a Chinese one more."""
    starts = cv2.subtract(ink[1:], ink[:-1])
    crossed = cv2.boxFilter(
        starts, -1, (1, int(height)), normalize=False, borderType=cv2.BORDER_CONSTANT
    )
    return bool(np.count_nonzero(crossed > 3) > 0.015 * np.count_nonzero(crossed))


def is_blank(pixels: Pixels) -> bool:
    """Whether the image holds nothing but noise, shading, dust and the edge of the sheet.

    Any other mark counts as content, a boldly patterned desk included: dropping a page loses it
    for good, while keeping an empty one costs one reading.
    """
    smooth = cv2.GaussianBlur(shrink(grey(pixels), 1600), (0, 0), 1)
    dx, dy = cv2.spatialGradient(smooth)
    slope = np.hypot(dx, dy)
    noise = float(np.quantile(slope[::4, ::4], 0.25))
    # Capped, or a page that is busy everywhere would pass for noise.
    steep = min(max(10 * noise, 20), _PRINT_SLOPE)
    edges = cv2.Canny(dx, dy, steep / 2, steep, L2gradient=True)
    labels, stats = _components(edges)
    height, width = edges.shape
    marks = stats[:, 2:4].max(axis=1) > _DUST
    spanning = (stats[:, 2] > width / 2) | (stats[:, 3] > height / 2)
    central = np.zeros(len(stats), bool)
    central[labels[height // 5 : -height // 5, width // 5 : -width // 5]] = True
    border = spanning & ~central
    # Off the sheet, only what is as steep as print counts: the rest is wood grain and shadow.
    traced = edges > 0
    counted = np.bincount(labels[traced], slope[traced], len(stats)) > _PRINT_SLOPE * stats[:, 4]
    counted[labels[_sheet(border.take(labels) & traced & (slope > _PRINT_SLOPE))]] = True
    return not (marks & counted & ~border)[1:].any()


def _sheet(border: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """What lies within the sheet's edge if it shows, and clear of the image's own rim."""
    sheet = np.ones(border.shape, np.uint8)
    if border.any():
        hull = cv2.convexHull(np.argwhere(border)[:, ::-1].astype(np.int32))
        if cv2.contourArea(hull) > border.size / 2:
            sheet[:] = 0
            cv2.fillConvexPoly(sheet, hull, 1)
    rim = np.ones((min(border.shape) // 15 | 1,) * 2, np.uint8)
    return cv2.erode(sheet, rim, borderType=cv2.BORDER_CONSTANT, borderValue=0).astype(bool)


def _region(pixels: Pixels, outline: Outline) -> tuple[Pixels, Pixels]:
    """The grey pixels around an outline, and the mask of those within it."""
    if not outline:
        return grey(pixels), np.full(pixels.shape[:2], 255, np.uint8)
    box = bounds(outline)
    left, top = (max(0, math.floor(edge) - _PADDING) for edge in (box.left, box.top))
    right, bottom = (max(0, math.ceil(edge) + _PADDING) for edge in (box.right, box.bottom))
    crop = pixels[top:bottom, left:right]
    inside = np.zeros(crop.shape[:2], np.uint8)
    if not crop.size:
        return inside, inside
    cv2.fillPoly(inside, [np.rint(np.subtract(outline, (left, top))).astype(np.int32)], 255)
    return grey(crop), inside


def _is_light_on_dark(region: Pixels, window: int) -> bool:
    """Ink is the minority, so it skews the levels away from their local median."""
    step = max(1, min(window, *region.shape) // 8)
    sample = np.ascontiguousarray(region[::step, ::step])
    offset = sample.astype(np.float32) - cv2.medianBlur(sample, 15)
    return bool((offset * np.abs(offset)).sum() > 0)


def _ink(depth: Pixels, paper: Pixels, inside: Pixels, bare: int) -> Pixels:
    # Shade dims ink and paper alike, so their ratio takes one threshold. The floor on the paper
    # keeps the noise of near-black areas from being magnified.
    ratio = cast(Pixels, cv2.divide(depth, np.clip(paper, 96, 255), scale=255))
    split, _ = cv2.threshold(ratio & inside, 0, 255, cv2.THRESH_OTSU)
    ink = ((ratio > int(split)) & (depth > max(3 * bare, bare + _FAINTEST_INK))) * inside
    return _without_halo(ratio, ink)


def _without_halo(depth: Pixels, ink: Pixels) -> Pixels:
    """Blur joins letters into taller marks, so they are cut at about half the ink's depth."""
    return (depth > int(0.55 * _quantile(depth, 0.9, ink))) * ink


def _letters(stats: NDArray[np.int32]) -> tuple[NDArray[np.bool_], Heights]:
    """Which marks could be letters or words, and their heights."""
    width, height, area = stats[:, 2], stats[:, 3], stats[:, 4]
    rule = (width > 20 * height) | (height > 20 * width)
    grid = area < 0.12 * width * height
    is_letter: NDArray[np.bool_] = (area > 2) & (height > 1) & ~rule & ~grid
    is_letter[0] = False
    if not is_letter.any():
        return is_letter, Heights(0, 0)
    # Weighing by ink lets letters outvote specks; the cap stops a picture outvoting them.
    weights = np.minimum(
        area[is_letter], np.sort(area[is_letter])[int(0.95 * (is_letter.sum() - 1))]
    )
    # Letters that have run together are as tall as a whole line, and taller still on a slant.
    weights = weights * np.minimum(1, height[is_letter] / width[is_letter]) ** 2
    # A row of leaders can hold more ink than the words that it follows.
    dot = (area > 0.7 * width * height) & (height < 2 * width)
    weights[dot[is_letter]] /= 10
    below = np.bincount(height[is_letter], weights).cumsum()
    return is_letter, Heights(
        *map(float, np.searchsorted(below, below[-1] * np.array([0.5, 0.85])))
    )


def _quantile(levels: Pixels, share: float, mask: Pixels | None = None) -> int:
    counts = cv2.calcHist([levels], [0], mask, [256], [0, 256]).cumsum(dtype=np.float64)
    return int(np.searchsorted(counts, share * counts[-1]))


def _components(mask: Any) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    # With statistics, this algorithm takes under half the time of the default one.
    _, labels, stats, _ = cv2.connectedComponentsWithStatsWithAlgorithm(
        mask, 8, cv2.CV_32S, cv2.CCL_BBDT
    )
    return cast(NDArray[np.int32], labels), cast(NDArray[np.int32], stats)
