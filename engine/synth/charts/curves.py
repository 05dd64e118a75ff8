"""Lines, stacked areas and densities. Every point in the table lies where two grid lines cross."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import combinations, pairwise
from math import exp

import numpy as np

from pagemill.engine.document import Point
from pagemill.engine.geometry import Box
from pagemill.engine.synth.charts.axes import centred, draw_axes, frame, rule, span
from pagemill.engine.synth.charts.canvas import Canvas, Table, require
from pagemill.engine.synth.charts.labels import area_legend, legend, periods, table
from pagemill.engine.synth.charts.marks import Shape, marker
from pagemill.engine.synth.charts.scales import MIN_PITCH, Scale, apportion, pick_scale, walk

_DASHES = ((), (5.0, 2.0), (1.5, 1.5), (6.0, 2.0, 1.5, 2.0))


def multi_line(canvas: Canvas) -> Table:
    series = line_legend(canvas, canvas.count(2, 4))
    across, down = span(canvas)
    count = canvas.count(4, 10, across / (3 * canvas.em))
    items = periods(canvas, count, across / count - 4)
    scale = pick_scale(canvas, down, least=len(series) + 4)
    scale = scale._replace(first=scale.major * canvas.rng.choice((0, 0, 0, 1, 3, -1)))
    ticks = centred(items)
    axes = draw_axes(canvas, ticks, scale)
    rule(canvas, axes, ticks if canvas.rng.random() < 0.6 else None)
    frame(canvas, axes)
    columns = apart(canvas, len(series), count, 1, scale.top - 1)
    runs = [[axes.at(*point) for point in zip(ticks, levels, strict=True)] for levels in columns]
    trace(canvas, runs)
    return table([axes.item_title, *series], items, [scale.values(levels) for levels in columns])


def stacked_line(canvas: Canvas) -> Table:
    series = area_legend(canvas, canvas.count(2, 4), plain=True)
    across, down = span(canvas)
    count = canvas.count(4, 9, across / (3 * canvas.em))
    items = periods(canvas, count, across / count - 4)
    scale = pick_scale(canvas, down, least=3 * len(series))
    ticks = {index / (count - 1): item for index, item in enumerate(items)}
    axes = draw_axes(canvas, ticks, scale)
    columns = [walk(canvas.rng, count, 1, scale.top // len(series)) for _ in series]
    edges = [
        [
            axes.at(along, sum(levels[n] for levels in columns[:depth]))
            for n, along in enumerate(ticks)
        ]
        for depth in range(len(series) + 1)
    ]
    for number in range(len(series)):
        canvas.area([*edges[number], *reversed(edges[number + 1])], number, plain=True)
    rule(canvas, axes, ticks)
    canvas.lines(edges[1:])
    frame(canvas, axes)
    return table([axes.item_title, *series], items, [scale.values(levels) for levels in columns])


def density(canvas: Canvas) -> Table:
    """Gaussian kernels, rounded at the ticks so that each curve still encloses about 1."""
    rng, curves = canvas.rng, canvas.count(1, 3)
    series = line_legend(canvas, curves, marked=False) if curves > 1 else []
    across, down = span(canvas)
    count = canvas.count(7, 11, across / (2.2 * canvas.em))
    step, mass = Decimal(rng.choice((1, 2, 5, 10))), rng.choice((20, 20, 50))
    columns = [[0, *apportion(mass, _kernels(canvas, count - 2)), 0] for _ in range(curves)]
    for one, other in combinations(columns, 2):  # curves may cross, but not run together
        require(
            all(a != b or not any(a) for a, b in zip(*map(pairwise, (one, other)), strict=True))
        )
    top = max(map(max, columns)) // 2 * 2 + 2
    require(down / top >= MIN_PITCH)
    scale = Scale(1 / (mass * step), top, 2)
    items = list(Scale(step, count - 1, 1, rng.randint(-3, 5)).ticks().values())
    ticks = {index / (count - 1): item for index, item in enumerate(items)}
    axes = draw_axes(canvas, ticks, scale, value_title="" if rng.random() < 0.5 else "f(x)")
    rule(canvas, axes, ticks)
    frame(canvas, axes)
    runs = [[axes.at(*point) for point in _smooth(levels)] for levels in columns]
    if rng.random() < 0.7:
        for run, colour in zip(runs, canvas.look.strokes, strict=False):
            canvas.shapes.append(Shape([run], colour, opacity=0.2))
    trace(canvas, runs, marked=False)
    header = [axes.item_title, *(series or [axes.value_title])]
    return table(header, items, [scale.values(levels) for levels in columns])


def _kernels(canvas: Canvas, count: int) -> list[float]:
    rng = canvas.rng
    centres = [rng.uniform(0.1, 0.9) * (count - 1) for _ in range(rng.randint(1, 3))]
    bandwidth = rng.uniform(0.14, 0.22) * count
    return [sum(exp(-(((x - c) / bandwidth) ** 2) / 2) for c in centres) for x in range(count)]


def _smooth(levels: list[int]) -> list[Point]:
    """A curve through every level that never overshoots, so that it stays above zero."""
    from scipy.interpolate import PchipInterpolator  # slow to import, as Matplotlib is

    along = np.linspace(0, 1, 8 * (len(levels) - 1) + 1)
    return list(zip(along, PchipInterpolator(along[::8], levels)(along), strict=True))


def apart(canvas: Canvas, series: int, count: int, low: int, high: int) -> list[list[int]]:
    """Levels for each series, no two alike at one item: a marker would hide the other."""
    require(high - low >= series)
    columns: list[list[int]] = []
    for _ in range(series):
        levels = []
        for index, wanted in enumerate(walk(canvas.rng, count, low, high)):
            free = set(range(low, high + 1)) - {column[index] for column in columns}
            levels.append(min((abs(level - wanted), level) for level in free)[1])
        columns.append(levels)
    return columns


def trace(
    canvas: Canvas, runs: Sequence[Sequence[Point]], marked: bool = True, first: int = 0
) -> None:
    """A line for each series from `first`, told apart by its markers or else by its dashes."""
    look = canvas.look
    for number, run in enumerate(runs, first):
        dashes = () if marked else _DASHES[number]
        canvas.shapes.append(Shape([run], None, look.strokes[number], look.weight, dashes=dashes))
    for number, run in enumerate(runs if marked else (), first):
        canvas.shapes.append(Shape([marker(p, 2.8, number) for p in run], look.strokes[number]))


def line_legend(canvas: Canvas, count: int, marked: bool = True) -> list[str]:
    def swatch(box: Box, number: int) -> None:
        y = (box.top + box.bottom) / 2
        trace(canvas, [[(box.left + 2, y), (box.right - 2, y)]], marked, number)

    return legend(canvas, count, swatch)
