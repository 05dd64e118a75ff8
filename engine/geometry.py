"""Boxes and outlines, all in image pixels."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pagemill.engine.document import Outline, Point


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def outline(self) -> Outline:
        left, top, right, bottom = map(float, self)
        return ((left, top), (right, top), (right, bottom), (left, bottom))


def bounds(points: Iterable[Point]) -> Box:
    xs, ys = zip(*points, strict=True)
    return Box(min(xs), min(ys), max(xs), max(ys))


def share_inside(inner: Box, outer: Box) -> float:
    """The share of `inner`'s area that `outer` covers."""
    width = min(inner.right, outer.right) - max(inner.left, outer.left)
    height = min(inner.bottom, outer.bottom) - max(inner.top, outer.top)
    return width * height / inner.area if width > 0 and height > 0 else 0.0


def by_rows(region: list[int], boxes: Sequence[Box]) -> list[int]:
    """The indices in `region`, row by row and from left to right."""
    rows: list[list[int]] = []
    for index in sorted(region, key=lambda index: boxes[index].top + boxes[index].bottom):
        box = boxes[index]
        if rows and all(_side_by_side(box, boxes[other]) for other in rows[-1]):
            rows[-1].append(index)
        else:
            rows.append([index])
    return [index for row in rows for index in sorted(row, key=lambda index: boxes[index].left)]


def _side_by_side(a: Box, b: Box) -> bool:
    down = min(a.bottom, b.bottom) - max(a.top, b.top)
    across = min(a.right, b.right) - max(a.left, b.left)
    shorter = min(a.height, b.height)
    return down > shorter / 2 and across < shorter
