"""From the browser's boxes to outlines around the ink, refusing a page where they disagree."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations, pairwise
from math import ceil, floor
from typing import cast

import cv2
import numpy as np

from pagemill.engine.document import Block, Outline, Point
from pagemill.engine.errors import Rejected
from pagemill.engine.geometry import Box
from pagemill.engine.images import Pixels
from pagemill.engine.synth.survey import Line, Part

_EDGE = 8  # grey levels between neighbouring pixels, where ink begins
_INK = 30  # the least range of grey in a line of text
_CONTRAST = 36  # between the ink's grey and the mean of any stretch of its line
_OVERHANG = 0.45  # ems by which a glyph may leave its line
_TOUCH = 1.5  # CSS pixels by which two blocks may overlap


def outlined(shown: Sequence[tuple[Block, Part]], levels: Pixels, scale: float) -> list[Block]:
    """`levels` is the page in grey, at `scale` pixels for each CSS pixel."""
    polygons = _interlocking(shown)
    blocks = []
    for block, part in shown:
        for line in part.lines:
            _check_contrast(block, line, levels, scale)
        boxes = [_pixels(box, scale, levels) for box in part.solids]
        if not part.lines and not np.ptp(_region(levels, _pixels(_hull(boxes), 1, levels, 1))):
            raise Rejected("invisible", f"{block.id} left no ink")
        boxes += filter(None, (_trim(levels, _pixels(box, scale, levels)) for box in part.marks))
        groups = [[line] for line in part.lines] if block.id in polygons else [part.lines]
        boxes += [_ink(levels, lines, scale) for lines in groups if lines]
        outline = _staircase(boxes) if block.id in polygons else _hull(boxes).outline
        if len(outline) == 4:  # which starts from the content's top left
            turns = block.rotation // 90 % 4
            outline = outline[turns:] + outline[:turns]
        blocks.append(replace(block, outline=outline))
    return blocks


def _interlocking(shown: Sequence[tuple[Block, Part]]) -> set[str]:
    """The blocks whose boxes would take in a neighbour, as text does that runs round a figure."""
    shapes = {
        block.id: [line.box for line in part.lines] + part.solids
        for block, part in shown
        if not part.over
    }
    hulls = {name: _hull(boxes) for name, boxes in shapes.items()}
    found = set()
    for pair in combinations(shapes, 2):
        if not _overlap(hulls[pair[0]], hulls[pair[1]]):
            continue
        for one, other in (pair, pair[::-1]):
            if inside := [box for box in shapes[other] if _overlap(box, hulls[one])]:
                if any(_overlap(box, row) for box in inside for row in _rows(shapes[one])):
                    raise Rejected("overlap", f"{one} and {other}")
                found.add(one)
    return found


def _overlap(a: Box, b: Box) -> bool:
    down = min(a.bottom, b.bottom) - max(a.top, b.top)
    return down > _TOUCH and min(a.right, b.right) - max(a.left, b.left) > _TOUCH


def _check_contrast(block: Block, line: Line, levels: Pixels, scale: float) -> None:
    left, top, right, bottom = [int(side * scale) for side in line.box]
    # A comma may be all that a run holds, and hang below its line.
    region = levels[top : bottom + ceil(line.size * scale / 5), left : right + 1]
    darkest, lightest, _, _ = cv2.minMaxLoc(region)
    if lightest - darkest < _INK:
        raise Rejected("invisible", f"{block.id} left no ink at {left}, {top}")
    stretch = min(region.shape[1], ceil(2 * line.size * scale))
    sums = cv2.integral(region[: bottom - top + 1])[-1, ::stretch].tolist()
    area = stretch * min(len(region), bottom - top + 1)
    ink = area * line.level
    least = min([abs(after - before - ink) for before, after in pairwise(sums)]) / area
    if least * line.alpha < _CONTRAST:
        raise Rejected("invisible", f"{block.id} is too like its background")


def _ink(levels: Pixels, lines: list[Line], scale: float) -> Box:
    """Grows the lines' box over the accents and tails that leave it, then trims it to the ink."""
    core = _hull(line.box for line in lines)
    em = max(line.size for line in lines) * scale
    inner, outer = _pixels(core, scale, levels), _pixels(core, scale, levels, ceil(_OVERHANG * em))
    steps = _steps(_region(levels, outer))
    top, bottom = int(inner.top - outer.top), int(inner.bottom - outer.top)
    top, bottom = _extent((steps.max(axis=1) > _EDGE).tobytes(), top, bottom, gap=round(0.08 * em))
    left, right = int(inner.left - outer.left), int(inner.right - outer.left)
    columns = _edges(steps[top:bottom].max(axis=0, initial=0, keepdims=True))
    left, right = _extent(columns.tobytes(), left, right, gap=1)
    return Box(outer.left + left, outer.top + top, outer.left + right, outer.top + bottom)


def _extent(inked: bytes, start: int, end: int, gap: int) -> tuple[int, int]:
    while any(inked[max(0, start - gap - 1) : start]):
        start -= 1
    while any(inked[end : end + gap + 1]):
        end += 1
    if not any(span := inked[start:end]):
        return start, end
    return start + span.index(1), start + span.rindex(1) + 1


def _steps(region: Pixels) -> Pixels:
    """From each pixel to the next along a row. Tints, gradients and ruled lines have none."""
    return cast(Pixels, cv2.absdiff(region[:, 1:], region[:, :-1]))


def _edges(steps: Pixels) -> Pixels:
    """The pixels on both sides of each steep step."""
    edges = np.zeros((len(steps), steps.shape[1] + 1), bool)
    edges[:, 1:] = steep = steps > _EDGE
    edges[:, :-1] |= steep
    return edges.view(np.uint8)


def _trim(levels: Pixels, box: Box) -> Box | None:
    wide = _pixels(box, 1, levels, 1)
    if wide.width < 2 or wide.height < 1:
        return None
    x, y, width, height = cv2.boundingRect(_edges(_steps(_region(levels, wide))))
    left, top = wide.left + x, wide.top + y
    return Box(left, top, left + width, top + height) if width else None


def _rows(boxes: Sequence[Box]) -> list[Box]:
    """The least stack of boxes, each directly on the next, that holds them all."""
    rows: list[Box] = []
    for top, bottom in pairwise(sorted({y for box in boxes for y in (box.top, box.bottom)})):
        if level := [box for box in boxes if box.top < bottom and box.bottom > top]:
            hull = _hull(level)
            if rows and rows[-1].bottom < top:  # the space between lines goes to the narrower
                left, right = max(rows[-1].left, hull.left), min(rows[-1].right, hull.right)
                rows.append(Box(min(left, right), rows[-1].bottom, max(left, right), top))
            rows.append(Box(hull.left, top, hull.right, bottom))
    return rows


def _staircase(boxes: Sequence[Box]) -> Outline:
    rows = _rows(boxes)
    points: list[Point] = [(rows[0].left, rows[0].top)]
    points += [(row.right, y) for row in rows for y in (row.top, row.bottom)]
    points += [(row.left, y) for row in reversed(rows) for y in (row.bottom, row.top)][:-1]
    points = [point for point, before in zip(points, [None, *points]) if point != before]  # noqa: B905
    around = zip([points[-1], *points[:-1]], points, [*points[1:], points[0]], strict=True)
    return tuple((float(b[0]), float(b[1])) for a, b, c in around if not a[0] == b[0] == c[0])


def _hull(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


def _pixels(box: Box, scale: float, levels: Pixels, margin: int = 0) -> Box:
    """The whole pixels that a box touches, within the image."""
    height, width = levels.shape
    left, top = floor(box.left * scale) - margin, floor(box.top * scale) - margin
    right, bottom = ceil(box.right * scale) + margin, ceil(box.bottom * scale) + margin
    return Box(max(0, left), max(0, top), min(width, right), min(height, bottom))


def _region(levels: Pixels, box: Box) -> Pixels:
    return levels[int(box.top) : int(box.bottom), int(box.left) : int(box.right)]
