"""Charts of tiles with their values printed on them: treemap, funnel and heatmap."""

from decimal import Decimal

from pagemill.engine.geometry import Box
from pagemill.engine.synth.charts.canvas import BOTTOM, LEFT, RIGHT, TOP, Canvas, Table
from pagemill.engine.synth.charts.labels import names, periods, table
from pagemill.engine.synth.charts.marks import Shape
from pagemill.engine.synth.charts.scales import amounts

_COLOUR_MAPS = ("viridis", "Blues", "YlOrRd", "coolwarm", "Greens", "magma", "RdYlGn", "Greys")


def treemap(canvas: Canvas) -> Table:
    rng, count = canvas.rng, canvas.count(4, 8)
    parts = sorted(rng.sample(range(40, 300), count), reverse=True)  # no ties: they order the rows
    boxes = _split(canvas.free, parts)
    items, values = names(canvas, count, min(b.width for b in boxes) - 8), amounts(rng, parts)
    for index, box in enumerate(boxes):
        colour = canvas.area(box.outline, index, plain=True)
        middle = (box.left + box.right) / 2, (box.top + box.bottom) / 2
        canvas.text(items[index], (middle[0], middle[1] - 1), BOTTOM, on=colour, within=box)
        canvas.text(values[index], middle, TOP, on=colour, within=box)
    if not canvas.look.edge:
        borders = [[*box.outline, box.outline[0]] for box in boxes]
        canvas.shapes.append(Shape(borders, stroke="#ffffff", weight=1.5))
    return table([], items, [values])


def _split(box: Box, parts: list[int]) -> list[Box]:
    """Cuts the longer side where the parts come nearest to halves."""
    if len(parts) == 1:
        return [box]
    cut = min(range(1, len(parts)), key=lambda n: abs(sum(parts[:n]) - sum(parts[n:])))
    share = sum(parts[:cut]) / sum(parts)
    if box.width > 1.3 * box.height:
        x = box.left + share * box.width
        first, second = box._replace(right=x), box._replace(left=x)
    else:
        y = box.top + share * box.height
        first, second = box._replace(bottom=y), box._replace(top=y)
    return _split(first, parts[:cut]) + _split(second, parts[cut:])


def funnel(canvas: Canvas) -> Table:
    rng = canvas.rng
    count = canvas.count(3, 7, canvas.free.height / (2 * canvas.em))
    first = rng.choice((100, rng.randint(200, 990), rng.randint(1000, 9000)))
    parts = [first, *sorted(rng.sample(range(first // 4, first), count - 1), reverse=True)]
    values = [f"{part}%" for part in parts] if first == 100 else amounts(rng, parts)
    items = names(canvas, count, canvas.free.width * 0.33)
    canvas.reserve(left=canvas.width(*items) + 8)
    free, tapered, motley = canvas.free, rng.random() < 0.6, rng.random() < 0.7
    middle, pitch = (free.left + free.right) / 2, free.height / count
    halves = [free.width / 2 * part / first for part in parts]
    for index, upper in enumerate(halves):
        lower = halves[min(index + tapered, count - 1)]
        top, bottom = free.top + index * pitch + 1, free.top + (index + 1) * pitch - 1
        corners = (-upper, top), (upper, top), (lower, bottom), (-lower, bottom)
        colour = canvas.area([(middle + x, y) for x, y in corners], index * motley, plain=True)
        y, core = (top + bottom) / 2, Box(middle - lower, top, middle + lower, bottom)
        canvas.text(values[index], (middle, y), on=colour, within=core)
        canvas.text(items[index], (free.left - 6, y), RIGHT)
    return table([], items, [values])


def heatmap(canvas: Canvas) -> Table:
    rng, em = canvas.rng, canvas.em
    colour_map, unit = rng.choice(_COLOUR_MAPS), Decimal(10) ** rng.choice((-2, -2, -1, 0))
    low = rng.choice((0, 0, -100))
    rows = names(canvas, canvas.count(3, 7, canvas.free.height / (2 * em)), canvas.free.width / 4)
    keyed = rng.random() < 0.65 * canvas.room
    canvas.reserve(canvas.width(*rows) + 6, 0.6 * em, 4.6 * em * keyed, 1.3 * em + 3)
    free, count = canvas.free, canvas.count(3, 8, canvas.free.width / (3.6 * em))
    across, down = free.width / count, free.height / len(rows)
    for row, name in enumerate(rows):
        canvas.text(name, (free.left - 5, free.top + (row + 0.5) * down), RIGHT)
    columns = rng.choice((names, names, periods))(canvas, count, across - 4)
    gap, result = rng.choice((0, 0, 0.7)), [["", *columns]]
    for column, name in enumerate(columns):
        canvas.text(name, (free.left + (column + 0.5) * across, free.bottom + 3), TOP)
    for row, name in enumerate(rows):
        result.append([name])
        for column in range(count):
            level = rng.randint(low, 100)
            x, y = free.left + column * across, free.top + row * down
            tile = Box(x + gap, y + gap, x + across - gap, y + down - gap)
            colour = canvas.ink.shade(colour_map, (level - low) / (100 - low))
            canvas.shapes.append(Shape([tile.outline], colour))
            result[-1].append(f"{level * unit:f}")
            canvas.text(result[-1][-1], (x + across / 2, y + down / 2), on=colour, within=tile)
    if keyed:
        _colour_bar(canvas, colour_map, low * unit, 100 * unit)
    return result


def _colour_bar(canvas: Canvas, colour_map: str, low: Decimal, high: Decimal) -> None:
    free, em, steps = canvas.free, canvas.em, 16
    for step in range(steps):
        top = free.top + free.height * step / steps
        bottom = min(free.bottom, top + free.height / steps + 1)
        band = Box(free.right + 0.7 * em, top, free.right + 1.6 * em, bottom)
        colour = canvas.ink.shade(colour_map, 1 - (step + 0.5) / steps)
        canvas.shapes.append(Shape([band.outline], colour))
    for share, value in ((0, high), (0.5, (low + high) / 2), (1, low)):
        at = free.right + 1.9 * em, free.top + share * free.height
        canvas.text(f"{value.normalize():f}", at, LEFT)
