"""Box plots and bubble charts."""

from pagemill.engine.geometry import share_inside
from pagemill.engine.synth.charts.axes import centred, draw_axes, frame, rule, span
from pagemill.engine.synth.charts.canvas import Canvas, Table, require
from pagemill.engine.synth.charts.labels import names, quantity, table
from pagemill.engine.synth.charts.marks import Shape, arc, around
from pagemill.engine.synth.charts.scales import pick_scale

FIVE_NUMBERS = ("Min", "Q1", "Median", "Q3", "Max")


def box(canvas: Canvas) -> Table:
    """Whiskers reach the extremes, so there are no outliers to list."""
    rng, (across, down) = canvas.rng, span(canvas)
    count = canvas.count(2, 6, across / (4 * canvas.em))
    items = names(canvas, count, across / count - 4)
    scale = pick_scale(canvas, down, least=8)
    axes = draw_axes(canvas, centred(items), scale)
    rule(canvas, axes)
    half, motley = rng.uniform(0.2, 0.32) / count, rng.random() < 0.6
    fives = [sorted(rng.sample(range(1, scale.top), 5)) for _ in items]
    for index, (along, five) in enumerate(zip(centred(items), fives, strict=True)):
        low, first, median, third, high = five
        body = axes.bar(along - half, along + half, first, third).outline
        canvas.shapes.append(
            Shape([body], canvas.look.fills[index * motley], canvas.look.ink, 0.9, 0.6)
        )
        stems = [[axes.at(along, a), axes.at(along, b)] for a, b in ((low, first), (third, high))]
        caps = [[axes.at(along - half / 2, n), axes.at(along + half / 2, n)] for n in (low, high)]
        canvas.lines(stems + caps, 1)
        canvas.lines([[axes.at(along - half, median), axes.at(along + half, median)]], 1.8)
    frame(canvas, axes)
    columns = [scale.values(list(levels)) for levels in zip(*fives, strict=True)]
    return table([axes.item_title, *FIVE_NUMBERS], items, columns)


def bubble(canvas: Canvas) -> Table:
    """Centres lie on grid crossings. Areas follow the sizes, which are printed inside."""
    rng, em = canvas.rng, canvas.em
    size_title = quantity(canvas, canvas.free.width * 0.6)
    if size_title:
        was = canvas.reserve(top=1.4 * em)
        key = canvas.text(size_title, (was.right, was.top), (1, 0))
        disc = arc((key.left - 0.8 * em, (key.top + key.bottom) / 2), 0.5 * em)
        canvas.area(disc, 0, plain=True)
    across, down = span(canvas)
    xs, ys = pick_scale(canvas, across, least=6, gap=3), pick_scale(canvas, down, least=5)
    axes = draw_axes(canvas, {level / xs.top: text for level, text in xs.ticks().items()}, ys)
    rule(canvas, axes, dict.fromkeys((level / xs.top for level in range(xs.top + 1)), ""))
    frame(canvas, axes)
    count, largest = canvas.count(3, 9), max(1.6 * em, axes.box.height / 8)
    bubbles: dict[tuple[int, int], tuple[int, complex, float]] = {}
    for _ in range(6 * count):
        x, y, size = rng.randint(1, xs.top - 1), rng.randint(1, ys.top - 1), rng.randint(10, 99)
        at, radius = axes.at(x / xs.top, y), largest * (size / 99) ** 0.5
        clear = all(abs(complex(*at) - c) > radius + r + 2 for _, c, r in bubbles.values())
        inside = share_inside(around(at, radius, radius), axes.box) > 0.999
        if clear and inside and radius > 0.9 * em and len(bubbles) < count:
            bubbles[x, y] = size, complex(*at), radius
            canvas.text(str(size), at, on=canvas.area(arc(at, radius), 0, plain=True))
    require(len(bubbles) >= 3)
    rows = [[xs.value(x), ys.value(y), str(bubbles[x, y][0])] for x, y in sorted(bubbles)]
    items, *columns = zip(*rows, strict=True)
    return table([axes.item_title, axes.value_title, size_title], items, columns)
