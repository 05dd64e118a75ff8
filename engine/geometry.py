"""Boxes and outlines, all in image pixels."""

from collections.abc import Iterable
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
    return width * height / (inner.width * inner.height) if width > 0 and height > 0 else 0.0
