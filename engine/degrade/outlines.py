"""Geometry labels, sent through the map that moved the pixels (NaviDC 3.2)."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from pagemill.engine.degrade.warp import Points, Warp
from pagemill.engine.document import Block, Outline
from pagemill.engine.geometry import bounds

CONTROL_GRID = 32
MAX_POINTS = 24

Places = NDArray[np.complex128]
"""Points as x + iy, since NumPy is slow along an axis of two."""

_TOLERANCE = 1.0  # τ in eq. 3, in pixels of the view
_CURVATURE_WEIGHT = 1.0  # λ
_STEP = 4  # pixels of the page between samples of an edge
_ARM = 3  # samples on either side of a point, over which its turn is measured
_SHARP_TURN = math.radians(10)  # κ̂ is 1 from here: scaling by the largest would magnify noise
_SLACK = 0.5  # pixels by which a side may cut into the region


def move_blocks(blocks: Sequence[Block], warp: Warp, max_points: int = MAX_POINTS) -> list[Block]:
    """All go through the map together, since a call costs more than its points do."""
    placed = [block for block in blocks if block.outline]
    if not placed:
        return list(blocks)
    dense = [_densified(_from_top_left(block.outline, block.rotation)) for block in placed]
    parts = [np.array([_middle_line(block) for block in placed]).reshape(-1, 2)]
    parts += [points for points, _ in dense]
    ends = np.cumsum([len(part) for part in parts[:-1]])
    lines, *curves = np.split(warp.page_to_view(np.concatenate(parts)), ends)
    across, down = (lines[1::2] - lines[::2]).T
    angles = np.degrees(np.arctan2(down, across)).tolist()
    moved = (
        replace(block, outline=_polygon(curve, corners, max_points), rotation=round(angle) % 360)
        for block, curve, (_, corners), angle in zip(placed, curves, dense, angles, strict=True)
    )
    return [next(moved) if block.outline else block for block in blocks]


def _polygon(curve: Points, corners: list[int], max_points: int) -> Outline:
    """Keeps every corner, and adds points where an edge bends."""
    # S is at most d (1 + λ), so most outlines are seen to be straight without their curvature.
    if np.abs(_bulges(curve, corners)).max() <= min(_SLACK, _TOLERANCE / (1 + _CURVATURE_WEIGHT)):
        return as_outline(curve[corners[:-1]])
    return as_outline(_enclosing(curve, simplify(curve, corners, max_points)))


def control_points(warp: Warp) -> Outline:
    """An even grid from edge to edge of the page, row by row. Points off the view stay off it."""
    xs, ys = (np.linspace(0, side, CONTROL_GRID) for side in warp.page_size)
    return as_outline(warp.page_to_view(np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)))


def as_outline(points: Points) -> Outline:
    return tuple(zip(*points.astype(float).round(2).T.tolist(), strict=True))


def trace(outline: Outline, warp: Warp) -> tuple[Points, list[int]]:
    """The outline in the view as a dense curve that ends where it starts, and its corners."""
    dense, corners = _densified(outline)
    return warp.page_to_view(dense), corners


def _densified(outline: Outline) -> tuple[Points, list[int]]:
    ring = [complex(*point) for point in (*outline, outline[0])]
    steps = (max(1, math.ceil(abs(end - start) / _STEP)) for start, end in pairwise(ring))
    corners = [0, *accumulate(steps)]
    return np.interp(np.arange(corners[-1] + 1), corners, ring)[:, None].view(float), corners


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
    places = _complex(curve)
    gain = 1 + curvature_weight * _curvature(places, corners)
    splits: list[tuple[float, int, int, int]] = []

    def offer(start: int, end: int) -> None:
        arc = places[start : end + 1] - places[start]
        scores = np.abs((arc * _heading(complex(arc[-1])).conjugate()).imag) * gain[start : end + 1]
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


def _curvature(places: Places, corners: list[int]) -> NDArray[np.float64]:
    """κ̂, from the turn over a fixed length. Corners are kept anyway, and would swamp it."""
    turns = np.zeros(len(places))
    chords = places[_ARM:] - places[:-_ARM]
    turns[_ARM:-_ARM] = np.abs(np.angle(chords[_ARM:] * chords[:-_ARM].conj()))
    for corner in corners:
        turns[max(0, corner - _ARM + 1) : corner + _ARM] = 0
    return np.minimum(1, turns / _SHARP_TURN)


def _complex(points: Points) -> Places:
    return np.ascontiguousarray(points, float).view(complex)[:, 0]


def _heading(chord: complex) -> complex:
    return chord / (abs(chord) or 1)


def _normals(kept: Places) -> list[complex]:
    """Outwards from each side of a clockwise ring."""
    return [-1j * _heading(end - start) for start, end in pairwise(kept.tolist())]


def _bulges(curve: Points, kept: list[int]) -> NDArray[np.float64]:
    """How far each point but the closing one lies outside the side that stands for it."""
    places, counts = _complex(curve), [end - start for start, end in pairwise(kept)]
    ends = places[kept]
    return ((places[:-1] - ends[:-1].repeat(counts)) * np.conj(_normals(ends)).repeat(counts)).real


def _enclosing(curve: Points, kept: list[int]) -> Points:
    """The kept points, with each side pushed out until it cuts off none of the region."""
    deepest = np.maximum.reduceat(_bulges(curve, kept), kept[:-1])
    pushes = np.maximum(0, deepest - _SLACK).tolist()
    places = _complex(curve)[kept]
    normals = _normals(places)
    for n, after in enumerate(normals):
        before = normals[n - 1]
        turn = after * before.conjugate()
        if abs(turn.real) < 0.7 and turn.imag:
            places[n] += 1j * (pushes[n] * before - pushes[n - 1] * after) / turn.imag
        else:  # sides that are nearly in line would meet far away
            places[n] += max(pushes[n - 1], pushes[n]) * (before + after) / max(0.5, 1 + turn.real)
    return places[:-1, None].view(float)


def _from_top_left(outline: Outline, rotation: int) -> Outline:
    """Clockwise from the content's top left, however its maker listed the points."""
    twice_area = sum(a[0] * b[1] - b[0] * a[1] for a, b in pairwise((*outline, outline[0])))
    ring = outline if twice_area >= 0 else outline[::-1]  # y points down
    diagonal = math.radians(rotation + 45)
    depths = [x * math.cos(diagonal) + y * math.sin(diagonal) for x, y in ring]
    first = depths.index(min(depths))
    return ring[first:] + ring[:first]


def _middle_line(block: Block) -> Outline:
    """The ends of the block's middle line of text, whose angle is its rotation."""
    box, angle = bounds(block.outline), math.radians(block.rotation)
    across, down = math.cos(angle), math.sin(angle)
    reach = max(1.0, (abs(across) * box.width + abs(down) * box.height) / 2)
    x, y = (box.left + box.right) / 2, (box.top + box.bottom) / 2
    return (x - reach * across, y - reach * down), (x + reach * across, y + reach * down)
