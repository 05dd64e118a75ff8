"""Where a clean page has print, as small square cells that the gate finds again in a view."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pagemill.engine.degrade.effects import resolution, size_of
from pagemill.engine.degrade.warp import Points
from pagemill.engine.document import PICTURES, Block
from pagemill.engine.geometry import Box, bounds
from pagemill.engine.images import Pixels, grey
from pagemill.engine.legibility import glyph_heights

Detail = NDArray[np.float32]
"""Shaped (cells, pixels): the levels of each cell, less the means of its rows and columns."""

_CELL = 24  # pixels, on A4 at 150 dpi: about two letters of one line
_AREAS = 3, 4  # across and down, for print that no block places
_FAINTEST = 6  # of 255, between ink and paper once softened
_PLAIN = 32  # print this dark counts whatever stands beside it
_DENSE = re.compile("[\u3400-\u9fff\uac00-\ud7af]")  # Chinese characters and Hangul
_DENSE_HEIGHT = 0.45  # of a cell; Latin body text is shorter


@dataclass(frozen=True, slots=True, eq=False)
class Region:
    """A block, or an area of print outside the blocks."""

    name: str
    block: int | None  # its place in the page's list
    corners: Points  # the top left of each cell
    detail: Detail
    depth: NDArray[np.float32]  # of each cell's ink, as a share of the range from black to white
    glyph_height: float
    dense: bool  # whether its script has many strokes to a glyph


@dataclass(frozen=True, slots=True, eq=False)
class Ink:
    side: int  # of a cell
    regions: tuple[Region, ...]


def find_ink(page: Pixels, blocks: Sequence[Block], elsewhere: bool, text: str = "") -> Ink:
    """The print in each placed block but the pictures, and outside them too if `elsewhere`.

    `text` is the page's label, if there is more to it than its blocks.
    """
    levels, side = soften(grey(page)), max(16, round(_CELL * resolution(page)))
    if min(levels.shape) < side:  # so that a thin strip has a row of cells
        levels = np.pad(levels, [(0, max(0, side - n)) for n in levels.shape], "edge")
    texts = [block.text + "".join(cell.text for cell in block.cells) for block in blocks]
    find = partial(_region, page, levels, side)
    placed = [
        find(f"block {block.id}", n, _block_cells(block, side, levels), texts[n])
        for n, block in enumerate(blocks)
        if block.outline and block.kind not in PICTURES
    ]
    areas = [
        find("the area at ({}, {})".format(*cells[0]), None, cells, text or "".join(texts))
        for cells in (_areas(levels, side, blocks) if elsewhere else ())
    ]
    return Ink(side, (*filter(None, placed), *_steadied(list(filter(None, areas)))))


def soften(levels: Pixels) -> Pixels:
    """Grain, and a slip of half a pixel, cost a reader nothing and must not count."""
    return cast(Pixels, cv2.GaussianBlur(levels, (3, 3), 0))


def detail_of(cells: Pixels) -> Detail:
    """Rules, shading and the stripes of lines of text outlast any blur, so they are taken out."""
    count, side, _ = cells.shape
    mean = np.full(side, 1 / side, np.float32)
    levels = cells.astype(np.float32)
    levels -= (levels.reshape(-1, side) @ mean).reshape(count, side, 1)
    levels -= (mean @ levels)[:, None]
    return levels.reshape(count, side * side)


def _grid(box: Box, side: int, levels: Pixels) -> NDArray[np.int64]:
    """Cells that span the box. They overlap a little rather than reach into its neighbours."""
    axes = []
    for start, end, limit in zip(box[:2], box[2:], size_of(levels), strict=True):
        spare = end - start - side
        count = 1 + round(spare / side)
        starts = np.linspace(start, end - side, count) if count > 1 else [start + spare / 2]
        axes.append(np.clip(starts, 0, limit - side))
    xs, ys = (axis.round().astype(np.int64) for axis in axes)
    return np.column_stack([np.tile(xs, len(ys)), ys.repeat(len(xs))])


def _block_cells(block: Block, side: int, levels: Pixels) -> NDArray[np.int64]:
    box = bounds(block.outline)
    corners = _grid(box, side, levels)
    if set(block.outline) == set(box.outline):
        return corners
    polygon, centres = np.array(block.outline, np.float32), (corners + side / 2).tolist()
    return corners[[cv2.pointPolygonTest(polygon, at, True) > -side / 4 for at in centres]]


def _areas(levels: Pixels, side: int, blocks: Sequence[Block]) -> list[NDArray[np.int64]]:
    size = size_of(levels)
    corners = _grid(Box(0, 0, *size), side, levels)
    for box in (bounds(block.outline) for block in blocks if block.outline):
        # Softened ink reaches a little beyond its box.
        corners = corners[((corners + side + 2 <= box[:2]) | (corners - 2 >= box[2:])).any(axis=1)]
    areas = (corners * _AREAS // size) @ (1, _AREAS[0])
    return [corners[areas == area] for area in np.unique(areas)]


def _steadied(areas: list[Region]) -> list[Region]:
    """The smallest marks of a page are more often a picture's grain than letters."""
    if not areas:
        return []
    heights = [area.glyph_height for area in areas]
    least = np.quantile(np.repeat(heights, [len(area.corners) for area in areas]), 0.3)
    return [replace(area, glyph_height=max(area.glyph_height, float(least))) for area in areas]


def _region(
    page: Pixels,
    levels: Pixels,
    side: int,
    name: str,
    block: int | None,
    corners: NDArray[np.int64],
    text: str,
) -> Region | None:
    cells = sliding_window_view(levels, (side, side))[corners[:, 1], corners[:, 0]]
    flat = cells.reshape(len(cells), side * side)
    low, high = flat.min(axis=1), flat.max(axis=1)
    depth = (high - low).astype(np.float32)
    # An area may be bare, and its grain is no print unless the whole page is as faint.
    deepest = depth.max(initial=0) if block is not None else np.ptp(levels[::5, ::5])
    inked = np.flatnonzero(depth >= np.clip(deepest / 2, _FAINTEST, _PLAIN))
    if block is None:
        inked = inked[_on_plain_ground(flat[inked], low[inked], high[inked])]
    detail = detail_of(cells[inked])
    energy = np.einsum("ij,ij->i", detail, detail)
    # A cell with only a rule, or the tip of a letter, would measure nothing but noise.
    lettered = energy > (0.07 * side * depth[inked]) ** 2
    inked, detail, energy = inked[lettered], detail[lettered], energy[lettered]
    dust = block is None and len(inked) < 3 and depth[inked].max(initial=0) < 3 * _PLAIN
    if dust or not len(inked):
        return None
    corners = corners[inked]
    # Letters are measured in one window, around a typical cell, and among the region's own cells.
    typical = corners[np.argsort(energy, kind="stable")[len(energy) * 2 // 3]]
    reach = np.array([4 * side, side])
    start = np.maximum(typical - reach, corners.min(axis=0))
    end = np.minimum(typical + reach, corners.max(axis=0)) + side
    heights = glyph_heights(page[start[1] : end[1], start[0] : end[0]])
    dense = _is_dense(text, heights.typical / side)
    height = heights.tall if dense else heights.typical
    return Region(name, block, corners.astype(float), detail, depth[inked] / 255, height, dense)


def _is_dense(text: str, height_in_cells: float) -> bool:
    if printed := re.sub(r"<[^<>]*>|\s", "", text):
        return len(_DENSE.findall(printed)) > len(printed) / 5
    # With no text to go by, tall glyphs are taken for dense: tall Latin ones lose little by it.
    return height_in_cells >= _DENSE_HEIGHT


def _on_plain_ground(cells: Pixels, low: Pixels, high: Pixels) -> NDArray[np.bool_]:
    """Print leaves much of a cell at the paper's level, and a photograph does not."""
    near = (high - low) // 6
    light = np.count_nonzero(cells >= (high - near)[:, None], axis=1)
    dark = np.count_nonzero(cells <= (low + near)[:, None], axis=1)
    return cast(NDArray[np.bool_], np.maximum(light, dark) > 0.25 * cells.shape[1])
