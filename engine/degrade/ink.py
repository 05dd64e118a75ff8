"""Where a clean page has print, as small square cells that the gate finds again in a view."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pagemill.engine.degrade.effects import resolution, size_of
from pagemill.engine.degrade.warp import Points
from pagemill.engine.document import PICTURES, Block
from pagemill.engine.geometry import Box, bounds
from pagemill.engine.images import Pixels, grey
from pagemill.engine.legibility import glyph_heights, has_many_strokes, ink_of

Detail = NDArray[np.float32]
"""A row for each cell: what a view must keep of it."""

STRIDE = 2
"""Pixels between a cell's samples. Those of a softened page say nearly the same as the rest."""

_CELL = 24  # pixels, on A4 at 150 dpi: about two letters of one line
_AREAS = 3, 4  # across and down, for print that no block places
_FAINTEST = 6  # of 255, between ink and paper once softened
_PLAIN = 32  # print this dark counts whatever stands beside it
_DARK = 160  # of 255: a ground that takes white letters
_RULE_DEPTH = 0.2  # stands for a rule's own, so that the gate asks for 30% of whatever it had
_LARGE = 0.75  # of a cell: twice the x-height of body text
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
    measure: Callable[[Pixels], Detail]  # which gives `detail` from the clean cells

    @property
    def ruled(self) -> bool:
        """Whether it is a chart's lines and edges, not letters."""
        return self.measure is profile_of


@dataclass(frozen=True, slots=True, eq=False)
class Ink:
    side: int  # of a cell
    regions: tuple[Region, ...]
    colour_coded: frozenset[int]  # the charts that need their colours


class _Sheet(NamedTuple):
    levels: Pixels
    windows: Pixels  # the samples of every cell that there could be, by row and column
    side: int

    def cells(self, corners: NDArray[np.int64]) -> Pixels:
        return self.windows[corners[:, 1] // STRIDE, corners[:, 0] // STRIDE]


def find_ink(page: Pixels, blocks: Sequence[Block], elsewhere: bool, text: str = "") -> Ink:
    """The print in each placed block that has a target, and outside them too if `elsewhere`.

    `text` is the page's label, if there is more to it than its blocks.
    """
    side = STRIDE * max(8, round(_CELL * resolution(page) / STRIDE))
    levels = grey(page)
    if min(levels.shape) < side:  # so that a thin strip has a row of cells
        levels = np.pad(levels, [(0, max(0, side - n)) for n in levels.shape], "edge")
    samples = np.ascontiguousarray(soften(levels)[::STRIDE, ::STRIDE])
    sheet = _Sheet(levels, sliding_window_view(samples, (side // STRIDE,) * 2), side)
    texts = [block.text + "".join(cell.text for cell in block.cells) for block in blocks]
    placed, coded = [], set()
    for n, block in enumerate(blocks):
        name, chart = f"block {block.id}", block.kind in PICTURES
        if block.outline and (block.cells or not chart):
            corners = _block_cells(block, sheet)
            placed.append(_region(sheet, name, n, corners, texts[n], chart=chart))
            if chart:
                placed.append(_rules(sheet, name, n, corners))
                coded |= {n} if _needs_colour(page, block) else set()
    areas = []
    if elsewhere:
        # An area may be bare, and its grain is no print unless the whole page is as faint.
        deepest, label = int(np.ptp(samples)), text or "".join(texts)
        for corners in _areas(sheet, blocks):
            name = "the area at ({}, {})".format(*corners[0])
            areas.append(_region(sheet, name, None, corners, label, deepest))
    regions = *filter(None, placed), *_steadied(list(filter(None, areas)))
    return Ink(side, regions, frozenset(coded))


def soften(levels: Pixels) -> Pixels:
    """Grain, and a slip of half a pixel, cost a reader nothing and must not count."""
    return cast(Pixels, cv2.GaussianBlur(levels, (3, 3), 0))


def detail_of(cells: NDArray[Any]) -> Detail:
    """Rules, shading and the stripes of lines of text outlast any blur, so they are taken out."""
    count, side, _ = cells.shape
    mean = np.full(side, 1 / side, np.float32)
    levels = cells.astype(np.float32)
    levels -= (levels.reshape(-1, side) @ mean).reshape(count, side, 1)
    levels -= (mean @ levels)[:, None]
    return levels.reshape(count, side * side)


def shape_of(cells: Pixels) -> Detail:
    """Large type is read without its finest detail, so it is softened twice as much."""
    side = cells.shape[1]
    soft = cv2.GaussianBlur(np.eye(side, dtype=np.float32), (3, 1), 0)
    return detail_of(soft.T @ cells.astype(np.float32) @ soft)


def profile_of(cells: Pixels) -> Detail:
    """The means of rows and columns, which hold the rules that `detail_of` takes out."""
    means = np.hstack([cells.mean(axis, np.float32) for axis in (1, 2)])
    return cast(Detail, means - means.mean(axis=1, keepdims=True))


def _grid(box: Box, sheet: _Sheet) -> NDArray[np.int64]:
    """Cells that span the box. They overlap a little rather than reach into its neighbours."""
    axes, side = [], sheet.side
    for start, end, limit in zip(box[:2], box[2:], size_of(sheet.levels), strict=True):
        spare = end - start - side
        gaps = max(0, round(spare / side))
        first, last = (start, end - side) if gaps else (start + spare / 2,) * 2
        first, last = (min(max(at + 1, 0), limit - side) // STRIDE for at in (first, last))
        axes.append(
            [STRIDE * int(first + (last - first) * n / (gaps or 1)) for n in range(gaps + 1)]
        )
    xs, ys = axes
    corners = np.empty((len(ys), len(xs), 2), np.int64)
    corners[..., 0], corners.T[1] = xs, ys
    return corners.reshape(-1, 2)


def _block_cells(block: Block, sheet: _Sheet) -> NDArray[np.int64]:
    box, side = bounds(block.outline), sheet.side
    mixed = block.kind == "table" or block.kind in PICTURES  # it may have print on both grounds
    corners = _grid(box if mixed else _inside_badge(box, sheet.levels), sheet)
    if set(block.outline) == set(box.outline):
        return corners
    polygon, centres = np.array(block.outline, np.float32), (corners + side / 2).tolist()
    return corners[[cv2.pointPolygonTest(polygon, at, True) > -side / 4 for at in centres]]


def _inside_badge(box: Box, levels: Pixels) -> Box:
    """The light letters on a dark shape, whose edge would outlast them and pass for print."""
    left, top, right, bottom = (max(0, int(edge)) for edge in box)
    part = levels[top:bottom, left:right]
    if not part.size or (part[::4, ::4] > _DARK).mean() > 0.45:
        return box
    if (ground := np.median(part)) - np.quantile(part, 0.01) > _PLAIN:  # dark print on dim paper
        return box
    light = np.pad(part > ground + 2 * _PLAIN, 1, constant_values=True).astype(np.uint8)
    cv2.floodFill(light, None, (0, 0), (0,))
    x, y, width, height = cv2.boundingRect(light[1:-1, 1:-1])
    return Box(left + x, top + y, left + x + width, top + y + height) if width else box


def _areas(sheet: _Sheet, blocks: Sequence[Block]) -> list[NDArray[np.int64]]:
    width, height = size_of(sheet.levels)
    corners = _grid(Box(0, 0, width, height), sheet)
    xs, ys = np.ascontiguousarray(corners.T)
    areas = xs * _AREAS[0] // width + ys * _AREAS[1] // height * _AREAS[0]
    for left, top, right, bottom in (bounds(block.outline) for block in blocks if block.outline):
        # Softened ink reaches a little beyond its box.
        near = sheet.side + 2
        areas[(xs > left - near) & (xs < right + 2) & (ys > top - near) & (ys < bottom + 2)] = -1
    return [corners[areas == area] for area in sorted(set(areas.tolist()) - {-1})]


def _steadied(areas: list[Region]) -> list[Region]:
    """The smallest marks of a page are more often a picture's grain than letters."""
    if not areas:
        return []
    heights = [area.glyph_height for area in areas]
    least = np.quantile(np.repeat(heights, [len(area.corners) for area in areas]), 0.3)
    return [replace(area, glyph_height=max(area.glyph_height, float(least))) for area in areas]


def _region(
    sheet: _Sheet,
    name: str,
    block: int | None,
    corners: NDArray[np.int64],
    text: str,
    deepest: int = 0,
    chart: bool = False,
) -> Region | None:
    cells, side = sheet.cells(corners), sheet.side
    flat = cells.reshape(len(cells), (side // STRIDE) ** 2)
    low, high = flat.min(axis=1), flat.max(axis=1)
    depth = (high - low).astype(np.float32)
    least = min(max((deepest or depth.max(initial=0)) / 2, _FAINTEST), _PLAIN)
    if not len(inked := np.flatnonzero(depth >= least)):
        return None
    if block is None:
        inked = inked[_on_plain_ground(flat[inked], low[inked], high[inked])]
    detail = detail_of(cells[inked])
    energy = np.einsum("ij,ij->i", detail, detail)
    # A cell with only a rule, or the tip of a letter, would measure nothing but noise.
    lettered = energy > (0.07 * side / STRIDE * depth[inked]) ** 2
    inked, detail, energy = inked[lettered], detail[lettered], energy[lettered]
    dust = block is None and len(inked) < 3 and depth[inked].max(initial=0) < 3 * _PLAIN
    if dust or not len(inked):
        return None
    corners = corners[inked]
    start, end = corners.min(axis=0), corners.max(axis=0)
    # Letters are measured in one window around a typical cell, or all over a chart.
    if not chart:
        typical = corners[np.argsort(energy, kind="stable")[len(energy) * 2 // 3]]
        reach = 4 * side, side
        start, end = np.maximum(typical - reach, start), np.minimum(typical + reach, end)
    ink = ink_of(sheet.levels[start[1] : end[1] + side, start[0] : end[0] + side])
    heights = glyph_heights(ink, side) if chart else glyph_heights(ink)
    if printed := re.sub(r"<[^<>]*>|\s", "", text):
        dense = len(_DENSE.findall(printed)) > (0 if chart else len(printed) / 5)
    else:
        dense = heights.typical >= _DENSE_HEIGHT * side and has_many_strokes(ink, heights.tall)
    height = heights.tall if dense else heights.typical
    measure: Callable[[Pixels], Detail] = detail_of
    if height >= _LARGE * side * (2 if dense else 1) and not chart:
        measure, detail = shape_of, shape_of(cells[inked])
    return Region(
        name, block, corners.astype(float), detail, depth[inked] / 255, height, dense, measure
    )


def _rules(sheet: _Sheet, name: str, block: int, corners: NDArray[np.int64]) -> Region | None:
    """A value that is not printed is read off a grid line, which is fainter than any letter."""
    cells = sheet.cells(corners)
    profiles = profile_of(cells)
    ruled = np.ptp(profiles, axis=1) >= _FAINTEST
    if not ruled.any():
        return None
    depth = np.full(ruled.sum(), _RULE_DEPTH, np.float32)
    return Region(
        name, block, corners[ruled].astype(float), profiles[ruled], depth, 0, False, profile_of
    )


def _needs_colour(page: Pixels, chart: Block) -> bool:
    """Whether a legend may tell its series or its slices apart by colour alone."""
    if page.ndim == 2:
        return False
    left, top, right, bottom = (max(0, int(edge)) for edge in bounds(chart.outline))
    if not (sample := page[top : bottom + 1 : 4, left : right + 1 : 4]).size:
        return False
    hue, saturation, _ = cv2.split(cv2.cvtColor(sample, cv2.COLOR_BGR2HSV))
    hues = np.exp(2j * np.pi / 180 * hue[saturation > 48])
    if not len(hues):
        return False
    others = np.abs(np.angle(hues * hues.mean().conjugate())) > np.radians(15)
    return bool(others.mean() > 0.02) or any(cell.column > 1 for cell in chart.cells)


def _on_plain_ground(cells: Pixels, low: Pixels, high: Pixels) -> NDArray[np.bool_]:
    """Print leaves much of a cell at the paper's level, and a photograph does not."""
    near = (high - low) // 6
    light = np.count_nonzero(cells >= (high - near)[:, None], axis=1)
    dark = np.count_nonzero(cells <= (low + near)[:, None], axis=1)
    return cast(NDArray[np.bool_], np.maximum(light, dark) > 0.25 * cells.shape[1])
