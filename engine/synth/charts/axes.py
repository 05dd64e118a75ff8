"""A rectangular plot with items along one side and a scale along the other."""

from collections.abc import Mapping
from typing import NamedTuple

from pagemill.engine.document import Point
from pagemill.engine.geometry import Box, bounds
from pagemill.engine.synth.charts.canvas import BOTTOM, LEFT, RIGHT, TOP, Canvas
from pagemill.engine.synth.charts.labels import quantity
from pagemill.engine.synth.charts.marks import Shape
from pagemill.engine.synth.charts.scales import Scale

Ticks = Mapping[float, str]
"""Labels by their position along the side, from 0 to 1."""


class Axes(NamedTuple):
    box: Box
    scale: Scale
    sideways: bool  # items run down the left side, and values to the right
    item_title: str
    value_title: str

    def at(self, along: float, level: float) -> Point:
        box, share = self.box, level / self.scale.top
        if self.sideways:
            return box.left + share * box.width, box.top + along * box.height
        return box.left + along * box.width, box.bottom - share * box.height

    def bar(self, start: float, end: float, low: float, high: float) -> Box:
        return bounds((self.at(start, low), self.at(end, high)))


def span(canvas: Canvas) -> Point:
    """About how wide and high the plot will be, once its sides are labelled."""
    return canvas.free.width - 5.5 * canvas.em, canvas.free.height - 3.9 * canvas.em


def centred(items: list[str]) -> dict[float, str]:
    return {(index + 0.5) / len(items): item for index, item in enumerate(items)}


def draw_axes(
    canvas: Canvas, items: Ticks, scale: Scale, sideways: bool = False, value_title: str = ""
) -> Axes:
    """Labels the sides and lays the panel. `rule` and `frame` complete it."""
    em, (across, down) = canvas.em, span(canvas)
    item_title = ""
    if canvas.rng.random() < 0.6 * canvas.room:
        item_title = quantity(canvas, down if sideways else across, unit=False)
    value_title = value_title or quantity(canvas, across if sideways else down)
    values = {level / scale.top: text for level, text in scale.ticks().items()}
    side, foot = (items, values) if sideways else (values, items)
    side_title, foot_title = (item_title, value_title) if sideways else (value_title, item_title)
    was = canvas.reserve(
        left=canvas.width(*side.values()) + 7 + 1.6 * em * bool(side_title),
        top=0.6 * em,
        right=canvas.width(foot[1]) / 2 if 1 in foot else 2,
        bottom=1.2 * em + 5 + 1.5 * em * bool(foot_title),
    )
    box, length = canvas.free, canvas.look.ticks
    if side_title:
        canvas.text(side_title, (was.left, (box.top + box.bottom) / 2), LEFT, turned=True)
    if foot_title:
        canvas.text(foot_title, ((box.left + box.right) / 2, was.bottom), BOTTOM)
    marks = []
    for share, text in side.items():
        y = box.top + (share if sideways else 1 - share) * box.height
        canvas.text(text, (box.left - 6, y), RIGHT)
        marks.append([(box.left, y), (box.left - length, y)])
    for share, text in foot.items():
        x = box.left + share * box.width
        canvas.text(text, (x, box.bottom + 5), TOP)
        marks.append([(x, box.bottom), (x, box.bottom + length)])
    if canvas.look.panel:
        canvas.shapes.append(Shape([box.outline], canvas.look.panel))
    canvas.lines(marks)
    return Axes(box, scale, sideways, item_title, value_title)


def rule(canvas: Canvas, axes: Axes, items: Ticks | None = None) -> None:
    """A line at every level, unless the values are printed, and one at each of `items`."""
    scale = axes.scale
    if not scale.printed:
        lines = [[axes.at(0, level), axes.at(1, level)] for level in range(scale.top + 1)]
        canvas.grid(lines[:: scale.major])
        canvas.grid([line for level, line in enumerate(lines) if level % scale.major], 0.6)
    canvas.grid([[axes.at(along, 0), axes.at(along, scale.top)] for along in items or ()])


def frame(canvas: Canvas, axes: Axes) -> None:
    top_left, top_right, bottom_right, bottom_left = axes.box.outline
    if canvas.look.frame != "none":
        rest = [top_right, top_left] if canvas.look.frame == "box" else []
        canvas.lines([[top_left, bottom_left, bottom_right, *rest]])
