"""Round charts: pie, donut, rose and radar."""

from decimal import Decimal
from itertools import accumulate, pairwise
from math import dist

from pagemill.engine.document import Point
from pagemill.engine.synth.charts.canvas import Canvas, Table, require
from pagemill.engine.synth.charts.curves import apart, line_legend, trace
from pagemill.engine.synth.charts.labels import names, table
from pagemill.engine.synth.charts.marks import Shape, arc, polar
from pagemill.engine.synth.charts.scales import amounts, apportion, pick_scale


def pie(canvas: Canvas) -> Table:
    return _slices(canvas, hole=0)


def donut(canvas: Canvas) -> Table:
    return _slices(canvas, hole=canvas.rng.uniform(0.42, 0.62))


def _slices(canvas: Canvas, hole: float) -> Table:
    rng, count = canvas.rng, canvas.count(3, 7)
    whole = rng.choice((100, 1000))
    parts = apportion(whole, [rng.uniform(0.3, 1) ** 3 for _ in range(count)], whole * 6 // 100)
    if rng.random() < 0.5:
        parts.sort(reverse=True)
    shares = [f"{Decimal(part).scaleb(-(whole == 1000)):f}%" for part in parts]
    items = names(canvas, count, canvas.free.width * 0.27)
    inside = not hole and rng.random() < 0.5
    rim = [[i] if inside else [i, share] for i, share in zip(items, shares, strict=True)]
    centre, radius = _disc(canvas, rim)
    turns = [edge / whole for edge in accumulate(parts, initial=0)]
    for index, (start, end) in enumerate(pairwise(turns)):
        inner = arc(centre, radius * hole, end, start)
        colour = canvas.area([*arc(centre, radius, start, end), *inner], index, plain=inside)
        middle = (start + end) / 2
        _label_rim(canvas, rim[index], centre, radius, middle)
        if inside:
            require((end - start) * 4.2 * radius > canvas.width(shares[index]) * 1.15)
            canvas.text(shares[index], polar(centre, radius * 0.66, middle), on=colour)
    if not canvas.look.edge and rng.random() < 0.6:
        cuts = [[polar(centre, radius * hole, turn), polar(centre, radius, turn)] for turn in turns]
        canvas.shapes.append(Shape(cuts, stroke="#ffffff", weight=1.4))
    return table([], items, [shares])


def rose(canvas: Canvas) -> Table:
    """Nightingale's: equal angles, and areas in proportion to the values."""
    rng, count = canvas.rng, canvas.count(4, 8)
    parts = [rng.randint(12, 99) for _ in range(count)]
    if rng.random() < 0.5:
        parts.sort()
    items, values = names(canvas, count, canvas.free.width * 0.25), amounts(rng, parts)
    rim = [list(lines) for lines in zip(items, values, strict=True)]
    centre, radius = _disc(canvas, rim)
    canvas.grid([arc(centre, radius * ring / 3) for ring in (1, 2, 3)])
    canvas.grid([[centre, polar(centre, radius, index / count)] for index in range(count)])
    for index, part in enumerate(parts):
        reach = radius * (part / max(parts)) ** 0.5
        canvas.area([centre, *arc(centre, reach, index / count, (index + 1) / count)], index)
        _label_rim(canvas, rim[index], centre, radius, (index + 0.5) / count)
    return table([], items, [values])


def radar(canvas: Canvas) -> Table:
    rng, count = canvas.rng, canvas.count(5, 8)
    series = line_legend(canvas, canvas.count(2, 3))
    items = names(canvas, count, canvas.free.width * 0.25)
    centre, radius = _disc(canvas, [[item] for item in items])
    scale = pick_scale(canvas, radius, least=len(series) + 2, gap=1.45)
    turns = [index / count for index in range(count)]
    reach = [radius * level / scale.top for level in range(scale.top + 1)]
    canvas.grid([arc(centre, ring) for ring in reach[1:]])
    canvas.grid([[centre, polar(centre, radius, turn)] for turn in turns])
    for item, turn in zip(items, turns, strict=True):
        _label_rim(canvas, [item], centre, radius + 2, turn)
    columns = apart(canvas, len(series), count, max(2, scale.top // 3), scale.top)
    runs = [
        [polar(centre, reach[level], turn) for level, turn in zip(levels, turns, strict=True)]
        for levels in columns
    ]
    if rng.random() < 0.6:
        for run, colour in zip(runs, canvas.look.strokes, strict=False):
            canvas.shapes.append(Shape([run], colour, opacity=0.15))
    trace(canvas, [[*run, run[0]] for run in runs])
    # Ring labels lie between two spokes, on paper of their own, and clear of every marker.
    for level, text in list(scale.ticks().items())[1:]:
        box = canvas.text(text, polar(centre, reach[level], 0.5 / count))
        for x, y in (point for run in runs for point in run):
            require(not (box.left - 2 < x < box.right + 2 and box.top - 2 < y < box.bottom + 2))
        canvas.shapes.append(Shape([box.outline], "#ffffff", opacity=0.85))
    return table(["", *series], items, [scale.values(levels) for levels in columns])


def _disc(canvas: Canvas, rim: list[list[str]]) -> tuple[Point, float]:
    """The centre and radius that leave space for labels of these lines all round."""
    free, em = canvas.free, canvas.em
    across = free.width / 2 - canvas.width(*(line for lines in rim for line in lines))
    radius = min(across, free.height / 2 - 1.25 * em * len(rim[0])) - 6
    require(radius > 3.5 * em)
    return ((free.left + free.right) / 2, (free.top + free.bottom) / 2), radius


def _label_rim(canvas: Canvas, lines: list[str], centre: Point, radius: float, turn: float) -> None:
    """The lines' box touches the tangent at `turn` from outside."""
    east, south = polar((0, 0), 1, turn)
    x, y = polar(centre, radius + 4, turn)
    anchor, rise = (0.5 - 0.5 * max(-1, min(1, 3 * lean)) for lean in (east, south))
    pitch = 1.25 * canvas.em
    top = y - rise * pitch * len(lines)
    for row, line in enumerate(lines):
        box = canvas.text(line, (x, top + (row + 0.5) * pitch), (anchor, 0.5))
        nearest = min(max(centre[0], box.left), box.right), min(max(centre[1], box.top), box.bottom)
        require(dist(nearest, centre) > radius)
