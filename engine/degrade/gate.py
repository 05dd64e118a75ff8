"""Finds the parts of a page that a view no longer shows well enough to read.

Each cell of print is looked up in the view through the map and compared with the clean page. The
floors are where Tesseract begins to fail on blocks that are flattened again.
"""

from collections.abc import Iterator
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.degrade.effects import size_of
from pagemill.engine.degrade.ink import Ink, Region, detail_of, soften
from pagemill.engine.degrade.shots import Shot
from pagemill.engine.degrade.warp import Points, Size
from pagemill.engine.images import Pixels, shrink

_MIN_HEIGHT, _MIN_DENSE_HEIGHT = 4.5, 9.0  # pixels, as `legibility.measure` counts them
_MIN_SHARPNESS, _MIN_DENSE_SHARPNESS = 0.7, 0.83
_MIN_CONTRAST = 0.06
_WIPED = 0.3  # of either floor: a cell below this has lost its letters outright
_MAX_WIPED = 0.02  # of a block's cells
_BATCH = 32_000  # `cv2.remap` takes fewer than 2¹⁵ rows


class Loss(NamedTuple):
    block: int | None  # None for print outside the placed blocks
    reason: str
    detail: str


class Look(NamedTuple):
    """How a region fares in a view, at the size that the student sees."""

    glyph_height: float
    contrast: float  # of its poorer cells, as a share of the range from black to white
    sharpness: float  # their correlation with the clean page, which blur and noise both lower
    wiped: float  # the share of its cells in which next to nothing is left
    framed: bool
    hidden: bool


def losses(ink: Ink, shot: Shot, longest_side: int | None) -> list[Loss]:
    found = []
    for region, look in looks(ink, shot, longest_side):
        if fault := _fault(look, region.dense):
            found.append(Loss(region.block, fault[0], f"{region.name}: {fault[1]}"))
    return found


def in_frame(points: Points, size: Size) -> bool:
    return bool(((points >= -1) & (points <= np.add(size, 1))).all())


def looks(ink: Ink, shot: Shot, longest_side: int | None) -> Iterator[tuple[Region, Look]]:
    if not ink.regions:
        return
    # The decoded file, since compression does harm of its own.
    view = cast(Pixels, cv2.imdecode(np.frombuffer(shot.image, np.uint8), cv2.IMREAD_GRAYSCALE))
    seen = soften(shrink(view, longest_side) if longest_side else view)
    size, side = shot.warp.view_size, ink.side
    corners = np.concatenate([region.corners for region in ink.regions])
    # Three by three points of each cell go through the map, and the rest lie between them.
    steps = np.linspace(0.5, side - 0.5, 3)
    offsets = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(9, 2)
    moved = shot.warp.page_to_view((corners[:, None] + offsets).reshape(-1, 2)).reshape(-1, 9, 2)
    nodes = moved * np.divide(size_of(seen), size)
    across, down = nodes[:, 5] - nodes[:, 3], nodes[:, 7] - nodes[:, 1]
    zooms = np.sqrt(np.abs(across[:, 0] * down[:, 1] - across[:, 1] * down[:, 0])) / (side - 1)
    cells, covered = _flattened(seen, nodes, side), _covered(shot, moved[:, 4])

    end = 0
    for region in ink.regions:
        part = slice(end, end := end + len(region.corners))
        clean, detail = region.detail, detail_of(cells[part])
        shared, before, after = (
            np.einsum("ij,ij->i", *pair)
            for pair in ((clean, detail), (clean, clean), (detail, detail))
        )
        contrast, sharpness = region.depth * shared / before, shared / np.sqrt(before * after + 1)
        wiped = (contrast < _WIPED * _MIN_CONTRAST) | (sharpness < _WIPED * _MIN_SHARPNESS)
        look = Look(
            region.glyph_height * _poorer(zooms[part]),
            _poorer(contrast),
            _poorer(sharpness),
            float(wiped.mean()),
            in_frame(moved[part, 4], size),
            bool(covered[part].any()),
        )
        yield region, look


def _flattened(seen: Pixels, nodes: NDArray[np.float64], side: int) -> Pixels:
    """Each cell as the view shows it, pulled back into a square."""
    along = np.maximum(0, 1 - np.abs(np.linspace(0, 2, side) - np.arange(3)[:, None]))
    weights = np.kron(along, along).astype(np.float32)
    cells = []
    for start in range(0, len(nodes), _BATCH):
        xs, ys = (nodes[start : start + _BATCH].astype(np.float32) - 0.5).transpose(2, 0, 1)
        maps = np.ascontiguousarray(xs) @ weights, np.ascontiguousarray(ys) @ weights
        cells.append(cv2.remap(seen, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
    return cast(Pixels, np.concatenate(cells).reshape(-1, side, side))


def _covered(shot: Shot, centres: Points) -> NDArray[np.bool_]:
    if shot.hidden is None:
        return np.zeros(len(centres), bool)
    size = np.array(size_of(shot.hidden))
    x, y = (centres / shot.warp.view_size * size).clip(0, size - 1).astype(int).T
    return cast(NDArray[np.bool_], shot.hidden[y, x] > 0)


def _poorer(values: NDArray[np.floating]) -> float:
    """A block is as legible as its poorer parts, but one odd cell is no more than a speck."""
    return float(np.sort(values)[len(values) // 6])


def _fault(look: Look, dense: bool) -> tuple[str, str] | None:
    height = _MIN_DENSE_HEIGHT if dense else _MIN_HEIGHT
    sharpness = _MIN_DENSE_SHARPNESS if dense else _MIN_SHARPNESS
    if not look.framed:
        return "out_of_frame", "print reaches beyond the view"
    if look.hidden:
        return "hidden", "glare or an object covers print"
    if 0 < look.glyph_height < height:
        return "illegible", f"glyphs are {look.glyph_height:.1f} px high, under {height}"
    if look.contrast < _MIN_CONTRAST:
        return "illegible", f"contrast is {look.contrast:.3f}, under {_MIN_CONTRAST}"
    if look.sharpness < sharpness:
        return "illegible", f"sharpness is {look.sharpness:.2f}, under {sharpness}"
    if look.wiped > _MAX_WIPED:
        return "illegible", f"{look.wiped:.0%} of its print is wiped out"
    return None
