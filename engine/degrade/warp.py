"""One map that moves both the pixels and the outlines, so that the two cannot part.

Points are x, y from the top left corner of an image: the first pixel's centre is (0.5, 0.5).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.document import Outline
from pagemill.engine.errors import Rejected
from pagemill.engine.geometry import Box
from pagemill.engine.images import Pixels

Points = NDArray[np.float64]
"""Shaped (n, 2)."""
Map = Callable[[Points], Points]
Size = tuple[int, int]
"""Width, height."""
Mesh = NDArray[np.float32]
"""Shaped (rows, columns, 2): an x, y for each node of an even grid, from edge to edge."""

_TOLERANCE = 0.5  # pixels between a moved outline and the curve that it stands for


@dataclass(frozen=True, slots=True)
class Warp:
    page_size: Size
    view_size: Size
    page_to_view: Map
    view_to_page: Map


def areas(mesh: Mesh) -> NDArray[np.float32]:
    """The Jacobian's determinant in each cell: negative where the page is turned over."""
    across, down = np.diff(mesh, axis=1)[:-1], np.diff(mesh, axis=0)[:, :-1]
    return across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0]


def framed(page_to_plane: Map, page_size: Size, margins: NDArray[np.float64]) -> Warp:
    """Frames the whole page, with margins in pixels: ((left, top), (right, bottom)).

    Blocks may cover only part of a page, so no part of it is known to be safe to cut off.
    """
    rim = page_to_plane(np.concatenate(_edges(Box(0, 0, *page_size).outline)))
    origin = rim.min(axis=0) - margins[0]
    width, height = np.ceil(rim.max(axis=0) + margins[1] - origin)
    return Warp(
        page_size,
        (int(width), int(height)),
        lambda points: page_to_plane(points) - origin,
        lambda points: _invert(points + origin, page_to_plane, page_size),
    )


def move_pixels(page: Pixels, warp: Warp, backdrop: Pixels) -> Pixels:
    """Lays the page over a backdrop of the view's size."""
    xs, ys = _remap_tables(warp)
    # An alpha channel rides through the same remap, and gives the sheet a smooth edge.
    moved = cv2.remap(cv2.cvtColor(page, cv2.COLOR_BGR2BGRA), xs, ys, cv2.INTER_LINEAR)
    bare = cv2.cvtColor(cv2.bitwise_not(cv2.extractChannel(moved, 3)), cv2.COLOR_GRAY2BGR)
    showing = cv2.multiply(backdrop, bare, scale=1 / 255)
    return cast(Pixels, cv2.add(cv2.cvtColor(moved, cv2.COLOR_BGRA2BGR), showing))


def move_outline(outline: Outline, warp: Warp) -> Outline:
    """Keeps every corner, in order, and adds points only where an edge bends."""
    moved: list[tuple[float, float]] = []
    for edge in _edges(outline):
        curve = warp.page_to_view(edge).astype(np.float32)
        kept = cv2.approxPolyDP(curve, _TOLERANCE, closed=False).reshape(-1, 2)
        moved += [(round(float(x), 2), round(float(y), 2)) for x, y in [curve[0], *kept[1:-1]]]
    return tuple(moved)


def _edges(outline: Outline) -> list[Points]:
    ends = outline[1:] + outline[:1]
    return [np.linspace(start, end, 33) for start, end in zip(outline, ends, strict=True)]


def _remap_tables(warp: Warp) -> list[cv2.typing.MatLike]:
    """For each pixel of the view, the page's column and row. Solved on a coarse grid."""
    width, height = warp.view_size
    step = max(1, max(width, height) // 96)
    # One spare node on every side, since resizing clamps where it would have to extrapolate.
    xs, ys = ((np.arange(math.ceil(side / step) + 2) - 0.5) * step for side in (width, height))
    nodes = np.stack(np.meshgrid(xs, ys), axis=-1)
    coarse = warp.view_to_page(nodes.reshape(-1, 2)).reshape(nodes.shape) - 0.5
    tables = (
        cv2.resize(axis, None, fx=step, fy=step) for axis in cv2.split(coarse.astype(np.float32))
    )
    return [table[step : step + height, step : step + width] for table in tables]


def _invert(targets: Points, forward: Map, page_size: Size) -> Points:
    """Inverts the map by iteration; the homography through the corners is the first guess."""
    corners = np.array(Box(0, 0, *page_size).outline)
    homography = cv2.getPerspectiveTransform(
        forward(corners).astype(np.float32), corners.astype(np.float32)
    )

    def flatten(points: Points) -> Points:
        return cast(Points, cv2.perspectiveTransform(points[None], homography)[0])

    points = goal = flatten(targets)
    for _ in range(40):
        miss = flatten(forward(points)) - goal
        if np.abs(miss).max() < 0.02:
            return points
        points = points - miss
    raise Rejected("folded", "the sheet is bent too far for its map to be inverted")
