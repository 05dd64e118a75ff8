"""One map that moves both the pixels and the outlines, so that the two cannot part.

Points are x, y from the top left corner of an image: the first pixel's centre is (0.5, 0.5).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
"""Shaped (n, 2)."""
Map = Callable[[Points], Points]
Size = tuple[int, int]
"""Width, height."""
Mesh = NDArray[np.float32]
"""Shaped (rows, columns, 2): an x, y for each node of an even grid, from edge to edge."""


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
