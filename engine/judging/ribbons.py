"""Aligns the print of two pictures, and finds where it differs by more than its font.

A label has no line breaks and is drawn in another face, so no pixel of a rendering lies where the
original's does. Each picture's lines are therefore joined into one ribbon, and the two ribbons are
stretched to fit each other by dynamic time warping.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.document import Kind
from pagemill.engine.images import Pixels, grey

Field = NDArray[np.float32]

HEIGHT = 32
_SPREAD = 4.2  # pixels from a line's middle to its ink, as a standard deviation
_FORMULA_SPREAD = 6.0
_SPACE = 4  # columns that are kept of any gap, since justified lines stretch theirs
_STRIDE = 2
_MOST_STEPS = 3000  # a longer ribbon takes a longer stride: the cost is quadratic
_DIRECTIONS = 8
_STRETCH, _SKIP = 0.15, 0.3  # what a step of one ribbon alone adds to its cost, and costs at most
_LETTER = 7  # steps, about


class Alignment(NamedTuple):
    """All three are as long as each other."""

    original: Field  # ink from 0 to 1
    rendering: Field
    misfit: Field  # for each column, from 0 to about 1


def ink(pixels: Pixels, *, banded: bool = False) -> Field:
    """From 0 for paper to 1, whatever the colours. A table's paper may change with each row."""
    shades = grey(pixels)
    if banded:
        rows = np.median(shades, axis=1, keepdims=True).astype(np.uint8)
        paper = cv2.medianBlur(rows, 11).repeat(shades.shape[1], axis=1)  # a rule is no paper
    else:
        paper = cv2.medianBlur(np.pad(shades, 20, "edge"), 41)[20:-20, 20:-20]
    depth = cv2.absdiff(shades, paper)
    split = max(cv2.threshold(depth, 0, 1, cv2.THRESH_OTSU)[0], 24)
    full = np.quantile(depth[depth > split], 0.8) if (depth > split).any() else 255
    found: Field = np.clip((depth / full - 0.15) / 0.85, 0, 1).astype(np.float32)
    return found


def align(original: Pixels, rendering: Pixels, kind: Kind) -> Alignment:
    marks = [ink(each, banded=kind == "table") for each in (original, rendering)]
    if kind == "formula":
        fit = _fit([_ribbon(_lines(each, 4), _FORMULA_SPREAD) for each in marks])
        return fit._replace(misfit=1.6 * fit.misfit)  # faces for maths differ less than others
    if kind != "table":
        lines = [_lines(without_rules(each, upright=False), 0.8) for each in marks]
        return _fit([_ribbon(each, _SPREAD) for each in lines], kind == "list")
    # A cell that wraps breaks the order of the rows, and one that spans breaks that of the columns.
    orders = zip(*(_cells(without_rules(each)) for each in marks), strict=True)
    fits = [_fit([_ribbon(pieces, _SPREAD) for pieces in order]) for order in orders]
    return min(fits, key=lambda fit: float(np.square(fit.misfit).sum()))


def _fit(ribbons: list[Field], bulleted: bool = False) -> Alignment:
    stride = max(_STRIDE, math.ceil(max(each.shape[1] for each in ribbons) / _MOST_STEPS))
    ribbons = [np.pad(each, ((0, 0), (0, -each.shape[1] % stride))) for each in ribbons]
    ours, theirs = (_describe(each, stride) for each in ribbons)
    path = _warp(ours, theirs)
    if bulleted:  # a bullet is no part of a label
        path = path[:, min(np.searchsorted(path[1], 2), 2 * _LETTER, path.shape[1] - 1) :]
    waits = np.diff(path, prepend=-1) == 0
    misfit = _misfit(ours[path[0]], theirs[path[1]], waits)
    shown = []
    for ribbon, steps, waiting in zip(ribbons, path, waits, strict=True):
        columns = ribbon.reshape(HEIGHT, -1, stride)[:, steps]
        columns[:, waiting & np.roll(waiting, 1)] = 0  # it has nothing for these of the other's
        shown.append(columns.reshape(HEIGHT, -1))
    return Alignment(shown[0], shown[1], misfit.repeat(stride))


def _ribbon(lines: Sequence[Field], spread: float) -> Field:
    if not lines:
        return np.zeros((HEIGHT, _SPACE), np.float32)
    middles, variances, masses = np.transpose([_moments(line) for line in lines])
    order = np.argsort(variances)
    typical = variances[order][np.searchsorted(masses[order].cumsum(), masses.sum() / 2)]
    scale = min(spread / math.sqrt(typical + 0.25), 4)
    parts = []
    for line, middle in zip(lines, middles, strict=True):
        soft = cv2.GaussianBlur(line, (0, 0), 0.4 / scale) if scale < 0.8 else line
        move = np.array([[scale, 0, _SPACE], [0, scale, HEIGHT / 2 - middle * scale]])
        parts.append(cv2.warpAffine(soft, move, (int(line.shape[1] * scale) + 2 * _SPACE, HEIGHT)))
    whole = np.hstack(parts)
    inked = (whole.max(axis=0) > 0.25).astype(np.uint8)
    inked[[0, -1]] = 1
    return cast(Field, whole[:, np.convolve(inked, np.ones(_SPACE + 1), "same") > 0])


def _letter_height(marks: Field) -> float:
    heights = cv2.connectedComponentsWithStats((marks > 0.4).astype(np.uint8))[2][1:, 3]
    return max(6.0, float(np.quantile(heights[heights > 3], 0.6))) if (heights > 3).any() else 6.0


def _cells(marks: Field) -> tuple[list[Field], list[Field]]:
    """Each run of words in a table, row by row, and again column by column."""
    letter = _letter_height(marks)
    joined = cv2.dilate((marks > 0.3).astype(np.uint8), np.ones((1, int(letter) | 1), np.uint8))
    stats = cv2.connectedComponentsWithStats(joined)[2][1:, :4]
    runs = stats[stats[:, 3] > letter / 2].tolist()
    if not runs:
        return [], []
    left, top, wide, tall = np.transpose(runs)
    covered = np.zeros(marks.shape[1])
    for x, _, width, _ in runs:
        covered[x : x + width] += 1
    dense = np.flatnonzero(covered > 0.3 * covered.max())
    starts = np.diff(dense, prepend=-2) > 1
    middles = left + wide / 2
    columns = starts.cumsum()[np.abs(dense - middles[:, None]).argmin(axis=1)]
    levels = np.sort(heights := top + tall / 2)
    rows = (np.diff(levels, prepend=0) > letter / 2).cumsum()[np.searchsorted(levels, heights)]
    pieces = [marks[max(0, y - 1) : y + height + 1, x : x + width] for x, y, width, height in runs]
    across, down = np.lexsort((left, rows)), np.lexsort((left, rows, columns))
    return [pieces[n] for n in across], [pieces[n] for n in down]


def without_rules(marks: Field, *, upright: bool = True) -> Field:
    solid = (marks > 0.15).astype(np.uint8)
    letter = _letter_height(marks)
    shapes = (1, int(4 * letter) | 1), (int((2 if upright else 6) * letter) | 1, 1)
    rules = [cv2.morphologyEx(solid, cv2.MORPH_OPEN, np.ones(each, np.uint8)) for each in shapes]
    bare: Field = marks * (cv2.dilate(cv2.max(rules[0], rules[1]), np.ones((3, 3), np.uint8)) == 0)
    return bare


def _lines(marks: Field, depth: float) -> list[Field]:
    """Cut where a row has less ink than the lines above and below it, by a factor of e^`depth`."""
    from scipy.signal import find_peaks  # slow to import

    profile = marks.sum(axis=1)
    if profile.max() < 1:
        return []
    letter = _letter_height(marks)
    smooth = cv2.GaussianBlur(profile[:, None], (1, 0), 0, sigmaY=max(1, letter / 4))[:, 0]
    levels = -np.log(smooth + 0.02 * letter)
    cuts = find_peaks(levels, prominence=depth)[0]
    bands = [band for band in np.split(marks, cuts) if band.sum() > letter]
    # A crop's edge may show the tips of its neighbours' letters.
    tall = [band for band in bands if (band.max(axis=1) > 0.4).sum() > letter / 2]
    return tall or bands


def _moments(line: Field) -> tuple[float, float, float]:
    profile, rows = line.sum(axis=1), np.arange(len(line))
    middle = np.average(rows, weights=profile)
    return middle, np.average((rows - middle) ** 2, weights=profile), profile.sum()


def _describe(ribbon: Field, stride: int) -> Field:
    """A unit vector for each step: which way the edges run, at each height. Weight cancels out."""
    soft = cv2.GaussianBlur(ribbon, (0, 0), 0.9)
    strength, angle = cv2.cartToPolar(cv2.Sobel(soft, -1, 1, 0), cv2.Sobel(soft, -1, 0, 1))
    planes = []
    for direction in np.linspace(0, 2 * np.pi, _DIRECTIONS, endpoint=False, dtype=np.float32):
        plane = strength * np.maximum(np.cos(angle - direction), 0) ** 3
        planes.append(cv2.GaussianBlur(plane, (0, 0), 1.5, sigmaY=2)[2::4, stride // 2 :: stride])
    edges = np.vstack(planes).T
    floor = np.full((len(edges), 1), 0.6, np.float32)  # so that paper is like paper
    return _unit(np.hstack([edges, floor]))


def _unit(vectors: Field) -> Field:
    units: Field = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return units


def _warp(ours: Field, theirs: Field) -> NDArray[np.intp]:
    """The cheapest path through both, as two rows of steps."""
    costs = 1 - ours @ theirs.T
    moves = np.empty(costs.shape, np.int8)  # 0: both advance; 1: only ours; 2: only theirs
    totals: Any = np.full(len(theirs) + 1, np.inf)
    totals[0] = 0
    for row, cost in enumerate(costs):
        alone = np.minimum(cost + _STRETCH, _SKIP)
        both, down = totals[:-1] + 1.5 * cost, totals[1:] + alone
        # Any run of steps along the row at once, as a running minimum.
        along = alone.cumsum(dtype=np.float64)
        entered = np.minimum(both, down) - along
        best = np.minimum.accumulate(entered)
        moves[row] = np.where(best < entered, 2, down < both)
        totals[0], totals[1:] = np.inf, best + along
    path, (i, j) = [], (len(ours) - 1, len(theirs) - 1)
    while i >= 0 and j >= 0:
        path.append((i, j))
        move = int(moves[i, j])
        i, j = i - (move != 2), j - (move != 1)
    return np.array(path[::-1]).T


def _misfit(ours: Field, theirs: Field, waits: NDArray[np.bool_]) -> Field:
    """Two shapes that are paired elsewhere too are one letter in two fonts, and do not count."""
    direct = 1 - (ours * theirs).sum(axis=1)
    both = np.hstack([ours, theirs])
    pairs = _unit(np.hstack([np.roll(both, shift, axis=0) for shift in (-1, 1)]))
    likeness = pairs @ pairs.T
    for step, row in enumerate(likeness):
        row[max(0, step - 3 * _LETTER) : step + 3 * _LETTER] = 0
    shape = _smooth(np.minimum(direct, 4 * (1 - likeness.max(axis=1))), _LETTER)
    shape *= 0.1 / (0.05 + np.median(_smooth(direct, _LETTER)))  # handwriting fits nowhere
    # One face is wider than the other throughout, but an omission is so in one place.
    lead = _smooth(waits[0].astype(np.float32) - waits[1], 2 * _LETTER + 1)
    gaps = 0.6 * (np.abs(lead - np.clip(np.median(lead), -0.2, 0.2)) - 0.3)
    misfit: Field = np.maximum(shape, gaps)
    return misfit


def _smooth(values: Field, steps: int) -> Field:
    smooth: Field = cv2.blur(values[None], (steps, 1))[0]
    return smooth
