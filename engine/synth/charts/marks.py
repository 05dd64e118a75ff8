"""What a chart is made of, in CSS px from its top left corner."""

from collections.abc import Sequence
from math import ceil, cos, pi, sin
from pathlib import Path
from typing import NamedTuple

from pagemill.engine.document import Point
from pagemill.engine.geometry import Box


class Shape(NamedTuple):
    runs: Sequence[Sequence[Point]]  # polygons if there is a fill, else open lines
    fill: str | None = None
    stroke: str | None = None
    weight: float = 1.0
    opacity: float = 1.0
    dashes: tuple[float, ...] = ()
    hatch: str = ""


class Label(NamedTuple):
    text: str
    box: Box
    font: Path
    size: float
    colour: str
    turned: bool  # reads upwards


def polar(centre: Point, radius: float, turn: float) -> Point:
    """`turn` is the share of a full circle, clockwise from twelve o'clock."""
    return centre[0] + radius * sin(2 * pi * turn), centre[1] - radius * cos(2 * pi * turn)


def arc(centre: Point, radius: float, start: float = 0, end: float = 1) -> list[Point]:
    steps = ceil(abs(end - start) * 10 * radius**0.5) + 1  # strays under 0.05 px from the circle
    return [polar(centre, radius, start + (end - start) * n / steps) for n in range(steps + 1)]


def marker(centre: Point, radius: float, series: int) -> list[Point]:
    """A disc, square, triangle, diamond or inverted triangle: series differ in grey copies too."""
    sides, turn, reach = ((12, 0, 1), (4, 1 / 8, 1.25), (3, 0, 1.4), (4, 0, 1.3), (3, 0.5, 1.4))[
        series
    ]
    return [polar(centre, radius * reach, turn + n / sides) for n in range(sides)]


def around(centre: Point, across: float, down: float) -> Box:
    return Box(centre[0] - across, centre[1] - down, centre[0] + across, centre[1] + down)
