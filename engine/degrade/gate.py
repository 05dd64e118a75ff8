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
from pagemill.engine.degrade.fields import Field
from pagemill.engine.degrade.ink import STRIDE, Ink, Region, soften
from pagemill.engine.degrade.shots import Shot
from pagemill.engine.degrade.warp import Points, Size
from pagemill.engine.images import Pixels, grey, shrink

_MIN_HEIGHT, _MIN_DENSE_HEIGHT = 4.5, 9.0  # pixels, as `legibility.measure` counts them
_MIN_SHARPNESS = 0.7
# A dense glyph is read through blur, but not once a harsh JPEG or a copier has taken its hairlines.
_MIN_COMPRESSED_SHARPNESS, _MIN_TWO_TONE_SHARPNESS = 0.78, 0.86
_MIN_CONTRAST = 0.06
_WIPED = 0.3  # of either floor: a cell below this has lost its letters outright
_MAX_WIPED = 0.02  # of a block's cells
_MILD_QUALITY, _SAFE_CONTRAST, _SAFE_MARGIN = 60, 0.15, 0.05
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
    # Decoding costs as much as all the rest, so a mild JPEG is first judged by its pixels.
    seen = list(looks(ink, shot, longest_side, _quality(shot) < _MILD_QUALITY))
    if _MILD_QUALITY <= _quality(shot) < 100 and not all(_is_safe(*each, shot) for each in seen):
        seen = list(looks(ink, shot, longest_side))
    found = [
        Loss(region.block, fault[0], f"{region.name}: {fault[1]}")
        for region, look in seen
        if (fault := _fault(region, look, shot))
    ]
    greyed = () if shot.in_colour else sorted(ink.colour_coded)
    return found + [Loss(n, "illegible", "a chart has lost its colours") for n in greyed]


def is_fine_print(ink: Ink, zoom: float) -> bool:
    """Whether most of the clean page is already too small to read at this scale."""
    small = [r for r in ink.regions if 0 < r.glyph_height * zoom < _least_height(r)]
    return 2 * sum(len(r.corners) for r in small) > sum(len(r.corners) for r in ink.regions)


def _least_height(region: Region) -> float:
    return _MIN_DENSE_HEIGHT if region.dense else _MIN_HEIGHT


def _quality(shot: Shot) -> int:
    return shot.quality or 100


def _is_safe(region: Region, look: Look, shot: Shot) -> bool:
    """Whether print is so far above the floors that a mild JPEG cannot bring it under."""
    sharpness = _least_sharpness(region, shot)
    clear = look.contrast > _SAFE_CONTRAST and look.sharpness > sharpness + _SAFE_MARGIN
    return clear and not region.ruled


def in_frame(points: Points, size: Size) -> bool:
    return bool(points.min() >= -1 and (points - size).max() <= 1)


def looks(
    ink: Ink, shot: Shot, longest_side: int | None, compressed: bool = True
) -> Iterator[tuple[Region, Look]]:
    if not ink.regions:
        return
    size, side = shot.warp.view_size, ink.side
    corners = np.concatenate([region.corners for region in ink.regions])
    # Three by three points of each cell go through the map, and the rest lie between them.
    reach = side - STRIDE
    steps = np.array([0.5, 0.5 + reach / 2, 0.5 + reach])
    points = corners.view(complex) + (steps + 1j * steps[:, None]).ravel()
    moved = shot.warp.page_to_view(points.reshape(-1, 1).view(float)).reshape(-1, 9, 2)
    seen, xs, ys = _seen(_decoded(shot) if compressed else shot.pixels, moved, longest_side)
    areas = (xs[:, 5] - xs[:, 3]) * (ys[:, 7] - ys[:, 1])
    areas -= (ys[:, 5] - ys[:, 3]) * (xs[:, 7] - xs[:, 1])
    zooms = np.sqrt(np.abs(areas)) / reach
    cells, covered = _flattened(seen, xs, ys, side // STRIDE), _covered(shot, moved[:, 4])

    end = 0
    for region in ink.regions:
        part = slice(end, end := end + len(region.corners))
        clean, detail = region.detail, region.measure(cells[part])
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


def _seen(view: Pixels, points: Points, longest_side: int | None) -> tuple[Pixels, Field, Field]:
    """The part of a view around some points, as the student gets it, and their x and y in it."""
    seen = shrink(grey(view), longest_side) if longest_side else view
    spans, axes = [], []
    for n, (side, full) in enumerate(zip(size_of(seen), size_of(view), strict=True)):
        axis = points[..., n].astype(np.float32) * (side / full)
        start = min(max(int(axis.min()) - 3, 0), side - 1)
        spans.append(slice(start, max(int(axis.max()) + 4, start + 1)))
        axes.append(axis - start)
    return soften(grey(seen[spans[1], spans[0]])), axes[0], axes[1]


def _decoded(shot: Shot) -> Pixels:
    return cast(Pixels, cv2.imdecode(np.frombuffer(shot.image, np.uint8), cv2.IMREAD_GRAYSCALE))


def _flattened(seen: Pixels, xs: Field, ys: Field, side: int) -> Pixels:
    """Each cell as the view shows it, pulled back into a square."""
    along = np.maximum(0, 1 - np.abs(np.linspace(0, 2, side) - np.arange(3)[:, None]))
    weights = np.kron(along, along).astype(np.float32)
    cells = []
    for start in range(0, len(xs), _BATCH):
        map_x, map_y = ((nodes[start : start + _BATCH] - 0.5) @ weights for nodes in (xs, ys))
        cells.append(
            cv2.remap(seen, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        )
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


def _least_sharpness(region: Region, shot: Shot) -> float:
    if region.dense and shot.two_tone:
        return _MIN_TWO_TONE_SHARPNESS
    harsh = _quality(shot) < _MILD_QUALITY
    return _MIN_COMPRESSED_SHARPNESS if region.dense and harsh else _MIN_SHARPNESS


def _fault(region: Region, look: Look, shot: Shot) -> tuple[str, str] | None:
    height, sharpness = _least_height(region), _least_sharpness(region, shot)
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
