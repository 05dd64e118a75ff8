"""The original that a block's label is compared with, and what its rendering takes from it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.document import Block
from pagemill.engine.geometry import bounds
from pagemill.engine.images import Pixels, grey, shrink
from pagemill.engine.judging.labels import Label
from pagemill.engine.samples.crops import MARGIN, crop

LONGEST_SIDE = 1024


def region(page: Pixels, block: Block, longest_side: int = LONGEST_SIDE) -> Pixels:
    """Turned upright. Raises `Rejected` if the block's outline is off the page."""
    upright = crop(page, block.outline)
    if block.rotation % 90 and block.outline != bounds(block.outline).outline:
        turn = cv2.getRotationMatrix2D((0, 0), block.rotation, 1)
        points = np.array(block.outline) @ turn[:, :2].T
        turn[:, 2] = MARGIN - points.min(axis=0)
        width, height = (math.ceil(side) + 2 * MARGIN for side in np.ptp(points, axis=0))
        turned = cast(Pixels, cv2.warpAffine(page, turn, (width, height), flags=cv2.INTER_CUBIC))
        upright = crop(turned, tuple((x, y) for x, y in (points + turn[:, 2]).tolist()))
    else:
        upright = np.rot90(upright, round(block.rotation / 90))
    return shrink(np.ascontiguousarray(upright), longest_side)


def block_label(blocks: Sequence[Block], original: Pixels | None) -> Label:
    """The claim that `original` says what `blocks` do. Without one, they take their own size."""
    if original is None:
        return Label(tuple(blocks))
    height, width = original.shape[:2]
    label = Label(tuple(blocks), width, height)
    levels = _unmasked(grey(original))
    if not len(lines := _lines(ink := _ink(levels))):
        return label
    first, last = (np.flatnonzero(ink[top:bottom].any(axis=0)) for top, bottom in lines[[0, -1]])
    whole = np.flatnonzero(ink.any(axis=0))
    sans, bold = _typeface(levels[slice(*lines[0]), first[0] : first[-1] + 1])
    return replace(
        label,
        lines=len(lines) - 1 + float((np.ptp(last) + 1) / (np.ptp(whole) + 1)),
        indent=round(float(first[0] - whole[0]) / width, 3),
        sans=sans,
        bold=bold,
    )


def _unmasked(levels: Pixels) -> Pixels:
    """With paper in place of the black that a crop has outside a polygon."""
    _, parts = cv2.connectedComponents((levels == 0).astype(np.uint8))
    corners = parts[[0, 0, -1, -1], [0, -1, 0, -1]]
    outside = np.isin(parts, corners[corners > 0]).astype(np.uint8)
    outside = cast(Pixels, cv2.dilate(outside, np.ones((3, 3), np.uint8)))
    if not 0 < outside.mean() < 1:
        return levels
    return np.where(outside, np.uint8(np.median(levels[outside == 0])), levels)


def _ink(levels: Pixels) -> Pixels:
    _, dark = cv2.threshold(levels, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    return cast(Pixels, dark if dark.mean() < 0.5 else 1 - dark)


def _lines(ink: Pixels) -> NDArray[np.intp]:
    """The top and bottom of each band of ink. None, unless they are spaced as lines of text are."""
    profile = ink.sum(axis=1)
    bands = np.flatnonzero(np.diff(np.r_[0, profile > 0.03 * profile.max(), 0])).reshape(-1, 2)
    heights = bands[:, 1] - bands[:, 0]
    # Accents, underlines and the edges of neighbours make thin bands of their own.
    bands = bands[heights > max(3, 0.4 * heights.max(initial=0))]
    if not len(bands) or np.ptp(bands) < 0.6 * (len(ink) - 2 * MARGIN):
        return bands[:0]
    pitches = np.diff(bands.mean(axis=1))
    return bands[:0] if len(pitches) and pitches.max() > 1.4 * pitches.min() else bands


def _typeface(line: Pixels) -> tuple[bool, bool]:
    """Whether it is sans, whose level strokes are as thick as its stems, and whether it is bold."""
    line, zoom = line[:, : 30 * len(line)], 64 / len(line)
    ink = _ink(cast(Pixels, cv2.resize(line, (math.ceil(line.shape[1] * zoom), 64))))
    stem, level = _stroke(ink), _stroke(ink.T)
    profile = ink.sum(axis=1)
    x_height = max(1, int((profile > 0.45 * profile.max()).sum()))
    bold = stem > 0.215 * x_height + 0.45 * zoom  # with what the blur of a pixel adds
    return level > (0.7 if bold else 0.79) * stem, bold


def _stroke(ink: Pixels) -> float:
    """The length of the shorter runs of ink along the rows, which are those that cross a stroke."""
    edges = np.flatnonzero(np.diff(np.pad(ink, ((0, 0), (1, 1))).ravel()))
    runs = np.sort(edges[1::2] - edges[::2])
    return float(runs[len(runs) // 8 : len(runs) // 2 + 1].mean()) if len(runs) else 0.0
