"""Geometry labels, sent through the map that moved the pixels (NaviDC 3.2)."""

import heapq
import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pagemill.engine.degrade.warp import Points, Warp
from pagemill.engine.document import Block, Outline
from pagemill.engine.geometry import bounds

CONTROL_GRID = 32
MAX_POINTS = 24

_TOLERANCE = 1.0  # τ in eq. 3, in pixels of the view
_CURVATURE_WEIGHT = 1.0  # λ
_STEP = 4  # pixels of the page between samples of an edge
_ARM = 3  # samples on either side of a point, over which its turn is measured
_SHARP_TURN = math.radians(10)  # κ̂ is 1 from here: scaling by the largest would magnify noise
_SLACK = 0.5  # pixels by which a side may cut into the region


def move_block(block: Block, warp: Warp, max_points: int = MAX_POINTS) -> Block:
    if not block.outline:
        return block
    outline = _from_top_left(block.outline, block.rotation)
    moved = move_outline(outline, warp, max_points)
    return replace(block, outline=moved, rotation=_rotation(block, warp))


def move_outline(outline: Outline, warp: Warp, max_points: int = MAX_POINTS) -> Outline:
    """Keeps every corner of a clockwise outline, and adds points where an edge bends."""
    if not outline:
        return ()
    curve, corners = trace(outline, warp)
    return as_outline(_enclosing(curve, simplify(curve, corners, max_points)))


def control_points(warp: Warp) -> Outline:
    """An even grid from edge to edge of the page, row by row. Points off the view stay off it."""
    xs, ys = (np.linspace(0, side, CONTROL_GRID) for side in warp.page_size)
    return as_outline(warp.page_to_view(np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)))


def as_outline(points: Points) -> Outline:
    return tuple(map(tuple, points.astype(float).round(2).tolist()))


def trace(outline: Outline, warp: Warp) -> tuple[Points, list[int]]:
    """The outline in the view as a dense curve that ends where it starts, and its corners."""
    ring = np.array([*outline, outline[0]], float)
    steps = np.ceil(np.hypot(*np.diff(ring, axis=0).T) / _STEP).clip(1).astype(int)
    corners = [0, *steps.cumsum().tolist()]
    along = np.arange(corners[-1] + 1)
    dense = np.column_stack([np.interp(along, corners, axis) for axis in ring.T])
    return warp.page_to_view(dense), corners


def simplify(
    curve: Points,
    corners: list[int],
    max_points: int,
    tolerance: float = _TOLERANCE,
    curvature_weight: float = _CURVATURE_WEIGHT,
) -> list[int]:
    """Curvature-guided Douglas-Peucker: S = d (1 + λ κ̂), split while max S > τ (NaviDC eq. 3).

    The highest score anywhere on the ring is split first, so a budget drops the least needed
    points. Returns indices into `curve`, the closing one included.
    """
    gain = 1 + curvature_weight * _curvature(curve, corners)
    splits: list[tuple[float, int, int, int]] = []

    def offer(start: int, end: int) -> None:
        scores = np.abs(_bulge(curve[start : end + 1])) * gain[start : end + 1]
        if scores[best := int(scores.argmax())] > tolerance and 0 < best < end - start:
            heapq.heappush(splits, (-scores[best], start, start + best, end))

    for side in pairwise(corners):
        offer(*side)
    kept = list(corners)
    while splits and len(kept) <= max_points:
        _, start, middle, end = heapq.heappop(splits)
        kept.append(middle)
        offer(start, middle)
        offer(middle, end)
    return sorted(kept)


def _curvature(curve: Points, corners: list[int]) -> NDArray[np.float64]:
    """κ̂, from the turn over a fixed length. Corners are kept anyway, and would swamp it."""
    turns = np.zeros(len(curve))
    places = curve[:, 0] + 1j * curve[:, 1]
    chords = places[_ARM:] - places[:-_ARM]
    turns[_ARM:-_ARM] = np.abs(np.angle(chords[_ARM:] * chords[:-_ARM].conj()))
    for corner in corners:
        turns[max(0, corner - _ARM + 1) : corner + _ARM] = 0
    return np.minimum(1, turns / _SHARP_TURN)


def _bulge(arc: Points) -> NDArray[np.float64]:
    """How far each point of a clockwise arc lies outside its chord."""
    return np.asarray((arc - arc[0]) @ _outward(arc[-1] - arc[0]))


def _outward(chord: NDArray[np.float64]) -> NDArray[np.float64]:
    x, y = chord.tolist()
    length = math.hypot(x, y) or 1
    return np.array([y / length, -x / length])


def _enclosing(curve: Points, kept: list[int]) -> Points:
    """The kept points, with each side pushed out until it cuts off none of the region."""
    sides = list(pairwise(kept))
    pushes = [max(0.0, _bulge(curve[start : end + 1]).max() - _SLACK) for start, end in sides]
    points = curve[kept[:-1]]
    if not any(pushes):
        return points
    normals = [_outward(curve[end] - curve[start]) for start, end in sides]
    for n in range(len(points)):
        before, after = normals[n - 1], normals[n]
        if abs(cosine := float(before @ after)) < 0.7:
            points[n] += np.linalg.solve([before, after], [pushes[n - 1], pushes[n]])
        else:  # sides that are nearly in line would meet far away
            points[n] += max(pushes[n - 1], pushes[n]) * (before + after) / max(0.5, 1 + cosine)
    return points


def _from_top_left(outline: Outline, rotation: int) -> Outline:
    """Clockwise from the content's top left, however its maker listed the points."""
    twice_area = sum(a[0] * b[1] - b[0] * a[1] for a, b in pairwise((*outline, outline[0])))
    ring = outline if twice_area >= 0 else outline[::-1]  # y points down
    diagonal = math.radians(rotation + 45)
    depths = [x * math.cos(diagonal) + y * math.sin(diagonal) for x, y in ring]
    first = depths.index(min(depths))
    return ring[first:] + ring[:first]


def _rotation(block: Block, warp: Warp) -> int:
    """The clockwise angle of the block's middle line of text in the view, in whole degrees."""
    box, angle = bounds(block.outline), math.radians(block.rotation)
    along = np.array([math.cos(angle), math.sin(angle)])
    reach = max(1.0, np.abs(along) @ (box.width, box.height) / 2)
    centre = np.array([box.left + box.right, box.top + box.bottom]) / 2
    start, end = warp.page_to_view(centre + np.outer([-reach, reach], along))
    return round(math.degrees(math.atan2(end[1] - start[1], end[0] - start[0]))) % 360
