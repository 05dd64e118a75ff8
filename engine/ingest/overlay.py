"""Lays one page's ink over another's, and looks for a word that differs.

A copy is a little unlike its source everywhere. Another page of the same template is alike almost
everywhere and unlike in a few places, so the worst place decides, against the pair's usual level.
Unlikeness is the squared difference over the sum of squares: 0 when equal, near 1 when unrelated.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pagemill.engine.images import Pixels
from pagemill.engine.ingest.landmarks import Plane

_RIM = 0.03  # of each side, where scanners leave shadows and edges
_LEAST_SHARED = 0.75  # of each page's ink; a cutting is not the page
_LID = 0.1  # of each side, where a scanner's lid or punched holes may show
_SHADED, _SOLID, _SOLID_IF_BILEVEL, _BARE = 75, 60, 40, 85  # percent of the paper's brightness
_SMALLEST_SHAPE = 21  # pixels
_FINEST_GRAIN = 1.2  # pixels; a coarser source is compared at its own resolution
_WORD = 30, 14  # width and height in pixels
_GLYPH = 7, 9
_DUST = 0.6  # added to every sum of squares, where that of ordinary text is 2
_WELL_FITTED, _MOST_USUAL = 0.03, 0.3
_LEAST_LIMIT, _MOST_LIMIT = 0.095, 0.26
_LIMIT_SLOPE = 3  # how fast the limit for the worst word rises with the usual unlikeness
_SLACK = 3  # pixels that a word may lie from where the page's fit puts it


class Tracing(NamedTuple):
    ink: Pixels  # 0 is bare ground
    ground: Pixels  # what lies behind the ink, in percent of the paper's brightness; coarser
    bilevel: bool
    grain: float  # the side of one of the source's pixels, in those of the ink


class _Comparison(NamedTuple):
    usual: float  # the median unlikeness of the words
    alike: bool


def coincide(a: Tracing, b: Tracing, warp: Plane) -> bool:
    """`warp` is the affine map from the pixels of `a.ink` to those of `b.ink`."""
    if min(_shared(a.ink, b.ink, warp), _shared(b.ink, a.ink, _inverse(warp))) < _LEAST_SHARED:
        return False
    ground_a = np.asarray(cv2.resize(a.ground, a.ink.shape[::-1]))
    ground_b = _pull(np.asarray(cv2.resize(b.ground, b.ink.shape[::-1])), warp, a.ink)
    darker, lighter = np.minimum(ground_a, ground_b), np.maximum(ground_a, ground_b)
    bilevel = a.bilevel or b.bilevel
    # Ink holds only strokes, so a bar of a chart that one page lacks shows only in the ground.
    lone = (darker < (_SOLID_IF_BILEVEL if bilevel else _SOLID)) & (lighter > _BARE)
    if lone.any() and _erode(lone & _overlap(a.ink, b.ink, warp, _LID), _SMALLEST_SHAPE).any():
        return False
    one, other = a.ink, _pull(b.ink, warp, a.ink)
    seen = _overlap(a.ink, b.ink, warp, _RIM)
    judged = seen.copy()
    if bilevel and np.median(lighter[::8, ::8]) > _SOLID_IF_BILEVEL:
        # On light paper, a threshold turns pictures into blots and erases pale ink.
        judged[_erode(darker, _WORD[0]) < _SHADED] = 0
        judged[_erased(one, other) if a.bilevel else _erased(other, one)] = 0
    scale = _FINEST_GRAIN / max(a.grain, b.grain / np.linalg.det(warp[:, :2]) ** 0.5)
    usual, alike = _compare(one, other, seen, judged, scale)
    # A poor fit raises the limit as well as the unlikeness, so neither answer stands.
    if usual > _WELL_FITTED:
        return _compare(one, _settle(one, other), seen, judged, scale).alike
    return alike


def _pull(plane: Pixels, warp: Plane, onto: Pixels) -> Pixels:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(plane, warp, onto.shape[::-1], flags=flags))


def _inverse(warp: Plane) -> Plane:
    return np.asarray(cv2.invertAffineTransform(warp))


def _overlap(ink: Pixels, other: Pixels, warp: Plane, rim: float) -> Pixels:
    return _inner(ink, rim) & _pull(_inner(other, rim), warp, ink)


def _erode(plane: Pixels, side: int) -> Pixels:
    return np.asarray(cv2.erode(plane, np.ones((side, side), np.uint8)))


def _inner(ink: Pixels, rim: float) -> Pixels:
    rows, columns = (round(rim * side) + 1 for side in ink.shape)
    inner = np.zeros_like(ink)
    inner[rows:-rows, columns:-columns] = 1
    return inner


def _shared(ink: Pixels, other: Pixels, warp: Plane) -> float:
    """The part of the ink that falls within the other page's frame."""
    sample = (ink * _inner(ink, _RIM))[::3, ::3]
    within = _pull(np.ones_like(other), warp * (3, 3, 1), sample)
    return float((sample * within).sum() / max(sample.sum(), 1))


def _settle(one: Pixels, other: Pixels) -> Pixels:
    """Takes out what a feeder or a curled sheet adds, too smoothly to reshape a character."""
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    finder.setFinestScale(0)
    finder.setCoarsestScale(1)
    finder.setPatchSize(16)
    finder.setPatchStride(12)
    finder.setGradientDescentIterations(4)
    finder.setUseSpatialPropagation(False)
    flow = finder.calc(cv2.pyrDown(one), cv2.pyrDown(other), np.empty(0, np.float32))
    x, y = (cv2.resize(np.clip(2 * part, -4, 4), one.shape[::-1]) for part in cv2.split(flow))
    x = np.add(x, np.arange(one.shape[1]), dtype=np.float32)
    y = np.add(y, np.arange(one.shape[0])[:, None], dtype=np.float32)
    return np.asarray(cv2.remap(other, x, y, cv2.INTER_LINEAR))


def _erased(bilevel: Pixels, toned: Pixels) -> Plane:
    near = np.ones((5, 5), np.uint8)
    return np.asarray((cv2.dilate(bilevel, near) < 64) & (cv2.dilate(toned, near) < 200))


def _strokes(ink: Pixels) -> Plane:
    """Without its local mean, which any two words have in common."""
    smooth = cv2.GaussianBlur(ink.astype(np.float32), (5, 5), 0.8)
    return np.asarray(smooth - cv2.boxFilter(ink, cv2.CV_32F, (7, 7)))


def _equally_sharp(one: Plane, other: Plane, seen: Pixels) -> tuple[Plane, Plane]:
    def sharpness(plane: Plane) -> float:
        bends = cv2.norm(cv2.Laplacian(plane, -1), cv2.NORM_L2, seen)
        return bends / (cv2.norm(plane, cv2.NORM_L2, seen) + 1)

    (target, soft), (now, sharp) = sorted(
        ((sharpness(plane), plane) for plane in (one, other)), key=lambda pair: pair[0]
    )
    for _ in range(6):
        if now <= 1.08 * target:
            break
        sharp = cv2.GaussianBlur(sharp, (3, 3), 0.7)
        now = sharpness(sharp)
    return soft, sharp


def _compare(one: Plane, other: Plane, seen: Pixels, judged: Pixels, scale: float) -> _Comparison:
    if scale < 1:
        one, other, seen, judged = (
            np.asarray(cv2.resize(plane, None, fx=scale, fy=scale), plane.dtype)
            for plane in (one, other, seen, judged)
        )
    one, other = _equally_sharp(_strokes(one), _strokes(other), seen)
    one, other = one * seen, other * seen
    ones, others, products = _words(one * one), _words(other * other), _words(one * other)
    both = np.sqrt(np.abs(ones * others))
    if not both.any():
        return _Comparison(1, False)
    text = float((both * both).sum() / both.sum())
    # Exposure varies over a page, but within limits, or a faint smudge would match any word.
    overall = float(ones.sum() / others.sum())
    local = (ones / overall + 0.01 * text) / (others + 0.01 * text)
    gain = np.sqrt(overall * np.clip(local, 0.25, 4))
    energy = ones / gain + others * gain
    total = energy + _DUST * text
    unlike = (energy - 2 * products) / total
    usual = float(np.median(unlike[energy > _DUST / 2 * text]))
    if usual > _MOST_USUAL:
        return _Comparison(usual, False)
    limit = min(_LEAST_LIMIT + _LIMIT_SLOPE * usual, _MOST_LIMIT)
    peaks = unlike >= cv2.dilate(unlike, np.ones((3, 7), np.uint8))
    rows, columns = np.nonzero(peaks & (unlike > limit))
    for at in np.argsort(-unlike[rows, columns], kind="stable"):
        row, column = rows[at], columns[at]
        centre, root = (2.0 * column + 0.5, 2.0 * row + 0.5), float(gain[row, column]) ** 0.5
        if _residue(one, other, judged, centre, root) > limit * total[row, column]:
            return _Comparison(usual, False)
    return _Comparison(usual, True)


def _words(plane: Plane) -> Plane:
    """The mean over a word's window, at every second pixel."""
    even = plane[: plane.shape[0] // 2 * 2, : plane.shape[1] // 2 * 2]
    half = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.blur(half, (_WORD[0] // 2, _WORD[1] // 2)))


def _residue(
    one: Plane, other: Plane, judged: Pixels, centre: tuple[float, float], gain: float
) -> float:
    """The mean squared difference in a word when each glyph may also move by a pixel.

    Renderers snap glyphs to whole pixels, so letters shift between resolutions, each its own way.
    """
    width, height = _WORD[0] + _GLYPH[0] - 1, _WORD[1] + _GLYPH[1] - 1
    fixed = np.asarray(cv2.getRectSubPix(one, (width, height), centre) / gain, np.float32)
    near = (
        cv2.getRectSubPix(other, (width + 2 * _SLACK + 2, height + 2 * _SLACK + 2), centre) * gain
    )
    left, top = cv2.minMaxLoc(cv2.matchTemplate(near[1:-1, 1:-1], fixed, cv2.TM_SQDIFF))[2]
    loose = near[top : top + height + 2, left : left + width + 2]
    weight = cv2.getRectSubPix(judged, (width, height), centre)
    squares = (sliding_window_view(loose, (height, width)) - fixed) ** 2 * weight
    glyphs = cv2.blur(squares.reshape(-1, width), _GLYPH).reshape(-1, height, width)
    x, y = _GLYPH[0] // 2, _GLYPH[1] // 2
    return float(glyphs.min(axis=0)[y:-y, x:-x].mean())
