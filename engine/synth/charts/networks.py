"""Graphs, read as adjacency tables, and Sankey diagrams, read as lists of flows."""

from cmath import rect
from itertools import combinations
from math import cos, pi

from pagemill.engine.document import Point
from pagemill.engine.geometry import Box
from pagemill.engine.synth.charts.canvas import LEFT, RIGHT, Canvas, Table, require
from pagemill.engine.synth.charts.labels import names
from pagemill.engine.synth.charts.marks import Shape, arc
from pagemill.engine.synth.charts.scales import amounts


def directed_graph(canvas: Canvas) -> Table:
    return _graph(canvas, directed=True)


def undirected_graph(canvas: Canvas) -> Table:
    return _graph(canvas, directed=False)


def _graph(canvas: Canvas, directed: bool) -> Table:
    """Nodes stand on an ellipse, clockwise from the top, so that no edge passes under one."""
    rng, em, free = canvas.rng, canvas.em, canvas.free
    count = canvas.count(4, 7)
    nodes = names(canvas, count, min(free.width, free.height) / 5)
    radius = max(1.1 * em, canvas.width(*nodes) / 2 + 4)
    down = min(free.height, 1.3 * free.width) / 2 - radius
    across = min(free.width / 2 - radius, 1.7 * down)
    middle = complex(free.left + free.right, free.top + free.bottom) / 2
    ring = (rect(1, 2 * pi * index / count - pi / 2) for index in range(count))
    places = [middle + complex(z.real * across, z.imag * down) for z in ring]
    pairs = {(rng.randrange(node), node) for node in range(1, count)}  # connected
    pairs |= set(rng.sample(list(combinations(range(count), 2)), canvas.count(1, count)))
    edges = [pair[:: rng.choice((1, -1))] for pair in sorted(pairs)]
    weighted, matrix = rng.random() < 0.5, [["0"] * count for _ in nodes]
    for source, target in edges:
        start, end = places[source], places[target]
        others = (place for place in places if place not in (start, end))
        require(abs(end - start) > 2 * radius + (4.2 if weighted else 2) * em)
        require(all(_distance(place, start, end) > radius + 3 for place in others))
        heading = (end - start) / abs(end - start)
        tip = end - heading * radius
        canvas.lines([[_xy(start), _xy(tip - heading * 3 * directed)]], 1.1)
        if directed:
            barbs = [_xy(tip - heading * complex(0.8, side) * em) for side in (0.3, -0.3)]
            canvas.shapes.append(Shape([[_xy(tip), *barbs]], canvas.look.ink))
        matrix[source][target] = str(rng.randint(1, 20)) if weighted else "1"
        if not directed:
            matrix[target][source] = matrix[source][target]
    segments = [(places[source], places[target]) for source, target in edges]
    for (source, target), segment in zip(edges if weighted else (), segments, strict=False):
        _print_weight(canvas, matrix[source][target], segment, segments)
    motley = rng.random() < 0.4
    for index, (node, place) in enumerate(zip(nodes, places, strict=True)):
        colour = canvas.area(arc(_xy(place), radius), index * motley, plain=True)
        canvas.text(node, _xy(place), on=colour)
    return [["", *nodes], *([node, *row] for node, row in zip(nodes, matrix, strict=True))]


def _print_weight(
    canvas: Canvas, text: str, edge: tuple[complex, complex], edges: list[tuple[complex, complex]]
) -> None:
    """On its edge and clear of the others, so that there is no doubt whose it is."""
    spots = (edge[0] + (edge[1] - edge[0]) * share for share in (0.5, 0.42, 0.58, 0.34, 0.66))
    rest = [other for other in edges if other != edge]
    clear = [s for s in spots if all(_distance(s, *other) > 1.1 * canvas.em for other in rest)]
    require(bool(clear))
    canvas.shapes.append(Shape([arc(_xy(clear[0]), 0.78 * canvas.em)], "#ffffff"))
    canvas.text(text, _xy(clear[0]))


def _distance(point: complex, start: complex, end: complex) -> float:
    along = min(1, max(0, ((point - start) / (end - start)).real))
    return abs(point - start - along * (end - start))


def _xy(point: complex) -> Point:
    return point.real, point.imag


def sankey(canvas: Canvas) -> Table:
    """Each flow's value is printed where it leaves its source, before any ribbons cross."""
    rng, em = canvas.rng, canvas.em
    left, right = canvas.count(2, 4), canvas.count(2, 4)
    nodes = names(canvas, left + right, canvas.free.width * 0.22)
    canvas.reserve(left=canvas.width(*nodes[:left]) + 5, right=canvas.width(*nodes[left:]) + 5)
    free, sources, targets = canvas.free, range(left), range(left, left + right)
    pairs = {(source, rng.choice(targets)) for source in sources}
    pairs |= {
        (rng.choice(sources), target) for target in [*targets, *targets[: canvas.count(1, 3)]]
    }
    flows = {pair: rng.randint(25, 80) for pair in sorted(pairs)}
    thick = (free.height - 0.8 * em * (max(left, right) - 1)) / sum(flows.values())
    sizes = [thick * sum(v for p, v in flows.items() if n in p) for n in range(left + right)]
    tops: dict[int, float] = {}
    for side, x in ((sources, free.left), (targets, free.right - 0.8 * em)):
        y, gap = free.top, (free.height - sum(sizes[n] for n in side)) / (len(side) - 1)
        for node in side:
            tops[node] = y
            canvas.area(Box(x, y, x + 0.8 * em, y + sizes[node]).outline, node, plain=True)
            at, anchor = (free.left - 4, RIGHT) if node < left else (free.right + 4, LEFT)
            canvas.text(nodes[node], (at, y + sizes[node] / 2), anchor)
            y += sizes[node] + gap
    start, end, rows = free.left + 0.8 * em, free.right - 0.8 * em, []
    values = amounts(rng, list(flows.values()))
    bend = start + canvas.width(*values) + 5
    require(end - bend > 5 * em)
    for ((source, target), flow), value in zip(flows.items(), values, strict=True):
        high, low, depth = tops[source], tops[target], flow * thick
        edge = [(start, high)] + [
            (bend + (end - bend) * n / 20, high + (low - high) * (1 - cos(pi * n / 20)) / 2)
            for n in range(21)
        ]
        ribbon = [*edge, *((x, y + depth) for x, y in reversed(edge))]
        colour = canvas.look.strokes[source]
        canvas.shapes.append(Shape([ribbon], colour, colour, 0.5, 0.3))
        lane = Box(start, high, bend, high + depth)
        canvas.text(value, (start + 3, high + depth / 2), LEFT, within=lane)
        tops[source], tops[target] = high + depth, low + depth
        rows.append([nodes[source], nodes[target], value])
    return rows
