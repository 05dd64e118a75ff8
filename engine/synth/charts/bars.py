"""Bars: single, grouped, stacked, and the bins of a histogram."""

from decimal import Decimal
from itertools import pairwise
from math import exp

from pagemill.engine.geometry import Box
from pagemill.engine.synth.charts.axes import Axes, centred, draw_axes, frame, rule, span
from pagemill.engine.synth.charts.canvas import BOTTOM, LEFT, Canvas, Table, require
from pagemill.engine.synth.charts.labels import area_legend, names, periods, quantity, table
from pagemill.engine.synth.charts.marks import Shape
from pagemill.engine.synth.charts.scales import Scale, apportion, pick_scale, walk


def bar(canvas: Canvas) -> Table:
    return _side_by_side(canvas, [])


def grouped_bar(canvas: Canvas) -> Table:
    return _side_by_side(canvas, area_legend(canvas, canvas.count(2, 4)))


def _side_by_side(canvas: Canvas, series: list[str]) -> Table:
    rng, group = canvas.rng, len(series) or 1
    axes, items = _bar_axes(canvas, group, rng.random() < 0.5, least=5)
    top = axes.scale.top
    high = int(top * 0.82) if axes.scale.printed else top
    columns = [walk(rng, len(items), max(1, top // 8), high) for _ in range(group)]
    if not series and not items[0].isdigit() and rng.random() < 0.4:
        columns[0].sort(reverse=True)
    filled, motley = rng.uniform(0.68, 0.86), not series and rng.random() < 0.3
    thickness = filled / group / len(items)
    for number, levels in enumerate(columns):
        for index, level in enumerate(levels):
            start = (index + (1 - filled) / 2) / len(items) + number * thickness
            box = axes.bar(start, start + thickness, 0, level)
            canvas.area(box.outline, index % 8 if motley else number)
            _print_beyond(canvas, axes, box, level)
    frame(canvas, axes)
    header = [axes.item_title, *(series or [axes.value_title])]
    return table(header, items, [axes.scale.values(levels) for levels in columns])


def stacked_bar(canvas: Canvas) -> Table:
    rng, count = canvas.rng, canvas.count(2, 4)
    printed = rng.random() < 0.5
    series = area_legend(canvas, count, plain=printed)
    axes, items = _bar_axes(canvas, 1, printed, least=2 * count + 1)
    scale, filled = axes.scale, rng.uniform(0.62, 0.85) / len(items)
    need = 2.9 * canvas.em / axes.box.width if axes.sideways else 1.2 * canvas.em / axes.box.height
    least = int(need * scale.top) + 1 if printed else 1
    require(least * count < scale.top)
    totals = walk(rng, len(items), max(least * count, scale.top // 2), scale.top)
    stacks = [apportion(t, [rng.uniform(0.2, 1) for _ in series], least) for t in totals]
    for along, stack in zip(centred(items), stacks, strict=True):
        for number, part in enumerate(stack):
            low = sum(stack[:number])
            box = axes.bar(along - filled / 2, along + filled / 2, low, low + part)
            colour = canvas.area(box.outline, number, plain=printed)
            if printed:
                canvas.text(
                    scale.value(part), axes.at(along, low + part / 2), on=colour, within=box
                )
    frame(canvas, axes)
    columns = [scale.values(list(parts)) for parts in zip(*stacks, strict=True)]
    return table([axes.item_title, *series], items, columns)


def histogram(canvas: Canvas) -> Table:
    rng, (across, down) = canvas.rng, span(canvas)
    count = canvas.count(5, 14, across / (2.5 * canvas.em))
    edges = Scale(Decimal(rng.choice(("0.5", "1", "2", "5", "10"))), count, 1, rng.randint(0, 8))
    scale = pick_scale(canvas, down, printed=rng.random() < 0.5, least=6)
    scale = scale._replace(unit=scale.unit.scaleb(-min(0, scale.unit.adjusted())))  # counts
    ticks = {edge / count: text for edge, text in edges.ticks().items()}
    axes = draw_axes(canvas, ticks, scale, value_title=quantity(canvas, down, unit=False) or "n")
    peak, spread = rng.uniform(0.25, 0.7) * count, rng.uniform(0.18, 0.35) * count
    high = scale.top * (0.85 if scale.printed else 1)
    levels = [
        max(1, round(high * rng.uniform(0.75, 1) * exp(-(((index - peak) / spread) ** 2) / 2)))
        for index in range(count)
    ]
    boxes = [axes.bar(n / count, (n + 1) / count, 0, level) for n, level in enumerate(levels)]
    rule(canvas, axes)
    # The lines show through, since bins leave no gaps in which to follow them.
    outlines, look = [box.outline for box in boxes], canvas.look
    canvas.shapes.append(Shape(outlines, look.strokes[0], look.edge or look.ink, 0.7, 0.55))
    for box, level in zip(boxes, levels, strict=True):
        _print_beyond(canvas, axes, box, level)
    frame(canvas, axes)
    bins = [f"{low}–{high}" for low, high in pairwise(ticks.values())]
    return table([axes.item_title, axes.value_title], bins, [scale.values(levels)])


def _bar_axes(canvas: Canvas, group: int, printed: bool, least: int) -> tuple[Axes, list[str]]:
    """Axes with space for `group` bars at each item."""
    em, (across, down) = canvas.em, span(canvas)
    sideways = canvas.rng.random() < 0.3
    if sideways:
        count = canvas.count(3, 9, down / (em * max(1.7, group * (1.7 if printed else 0.8))))
        items = names(canvas, count, across * 0.35)
        length = across + 2 * em - canvas.width(*items)
        scale = pick_scale(canvas, length, printed=printed, least=least, gap=3)
    else:
        count = canvas.count(3, 9, across / (em * max(3.6, group * (3.2 if printed else 1))))
        items = canvas.rng.choice((names, names, periods))(canvas, count, across / count - 4)
        scale = pick_scale(canvas, down, printed=printed, least=least)
    axes = draw_axes(canvas, centred(items), scale, sideways)
    rule(canvas, axes)
    return axes, items


def _print_beyond(canvas: Canvas, axes: Axes, bar: Box, level: int) -> None:
    """Writes the value past the end of its bar, and no wider, so that no other bar hides it."""
    if not axes.scale.printed:
        return
    text = axes.scale.value(level)
    if axes.sideways:
        lane = bar._replace(right=axes.box.right)
        canvas.text(text, (bar.right + 3, (bar.top + bar.bottom) / 2), LEFT, within=lane)
    else:
        lane = Box(bar.left - 1.5, axes.box.top, bar.right + 1.5, bar.top)
        canvas.text(text, ((bar.left + bar.right) / 2, bar.top - 1), BOTTOM, within=lane)
