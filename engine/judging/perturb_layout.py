"""The ways in which parsers misread a page's layout."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from random import Random

import shapely

from pagemill.engine.document import Block, Kind, Outline, Point
from pagemill.engine.geometry import Box, bounds, share_inside
from pagemill.engine.judging.differences_layout import TOLERANCE
from pagemill.engine.judging.labels import Label
from pagemill.engine.judging.perturb_text import how_many, some

_MISTAKEN_FOR: dict[Kind, tuple[Kind, ...]] = {
    "title": ("text", "header", "caption"),
    "text": ("title", "caption", "footnote", "table", "formula"),
    "list": ("title", "table", "footnote"),
    "table": ("text", "figure"),
    "formula": ("text", "figure"),
    "code": ("text", "table"),
    "figure": ("table", "text"),
    "chart": ("table", "text"),
    "seal": ("figure", "text"),
    "caption": ("text", "title"),
    "footnote": ("text", "footer"),
    "header": ("title", "text"),
    "footer": ("footnote", "text"),
    "page_number": ("text", "formula"),
}


def _with(label: Label, start: int, end: int, *blocks: Block) -> Label:
    return replace(label, blocks=(*label.blocks[:start], *blocks, *label.blocks[end:]))


def stretched(block: Block, to: Box, page: Label) -> Block:
    """Its outline stretched onto another box, so that a polygon keeps its shape."""
    box = bounds(block.outline)
    across, down = to.width / max(box.width, 1e-6), to.height / max(box.height, 1e-6)
    outline = tuple(
        (
            min(max(to.left + (x - box.left) * across, 0.0), float(page.width)),
            min(max(to.top + (y - box.top) * down, 0.0), float(page.height)),
        )
        for x, y in block.outline
    )
    return replace(block, outline=outline)


def _least(page: Label) -> float:
    """Well past what the findings tolerate, so that no negative lies on the line."""
    return 1.6 * TOLERANCE * max(page.width, page.height)


def _around(blocks: Iterable[Block]) -> Outline:
    outlines = [block.outline for block in blocks]
    points: list[Point] = [point for outline in outlines for point in outline]
    hull = shapely.MultiPoint(points).convex_hull
    if all(each == bounds(each).outline for each in outlines) or hull.geom_type != "Polygon":
        return bounds(points).outline
    return tuple((x, y) for x, y in shapely.get_coordinates(hull)[:-1].tolist())


def _missing(label: Label, rng: Random, severity: float) -> Label:
    gone = some(list(range(len(label.blocks))), rng, severity, 0.4)
    return replace(label, blocks=tuple(b for n, b in enumerate(label.blocks) if n not in gone))


def _spurious(label: Label, rng: Random, severity: float) -> Label | None:
    """A box on bare paper, or a second one round part of a block."""
    n = rng.randrange(len(label.blocks))
    block, box = label.blocks[n], bounds(label.blocks[n].outline)
    if rng.random() < 0.5:
        part = box._replace(bottom=box.top + box.height * rng.uniform(0.4, 0.9))
        return _with(label, n, n + 1, block, stretched(block, part, label))
    width, height = label.width * (0.08 + 0.2 * severity), _least(label) * (1 + severity)
    for _ in range(20):
        left, top = rng.uniform(0, label.width - width), rng.uniform(0, label.height - height)
        place = Box(left, top, left + width, top + height)
        if not any(share_inside(place, bounds(each.outline)) for each in label.blocks):
            return _with(label, n, n + 1, block, Block(block.id, "text", outline=place.outline))
    return None


def _displaced(label: Label, rng: Random, severity: float) -> Label:
    distance = rng.choice([-1, 1]) * _least(label) * (1 + 3 * severity)
    x, y = rng.choice([(distance, 0.0), (0.0, distance)])
    for n in some(list(range(len(label.blocks))), rng, severity, 0.4):
        left, top, right, bottom = bounds(label.blocks[n].outline)
        dx = min(max(x, -left), label.width - right)
        dy = min(max(y, -top), label.height - bottom)
        to = Box(left + dx, top + dy, right + dx, bottom + dy)
        label = _with(label, n, n + 1, stretched(label.blocks[n], to, label))
    return label


def _cropped(label: Label, rng: Random, severity: float) -> Label | None:
    n = rng.randrange(len(label.blocks))
    box, edge = bounds(label.blocks[n].outline), rng.choice(Box._fields)
    side = box.width if edge in ("left", "right") else box.height
    if (cut := max(_least(label), side * 0.6 * severity)) > 0.7 * side:
        return None
    to = box._replace(**{edge: getattr(box, edge) + (cut if edge in ("left", "top") else -cut)})
    return _with(label, n, n + 1, stretched(label.blocks[n], to, label))


def _overlapping(label: Label, rng: Random, severity: float) -> Label | None:
    """A box reaches into the block before or after it."""
    if len(label.blocks) < 2:
        return None
    first = rng.randrange(len(label.blocks) - 1)
    n, neighbour = rng.sample([first, first + 1], 2)
    box, other = (bounds(label.blocks[each].outline) for each in (n, neighbour))
    depth = 0.3 + 0.6 * severity
    x, y = depth * other.width, depth * other.height
    reaches = [
        box._replace(bottom=max(box.bottom, other.top + y)),
        box._replace(top=min(box.top, other.bottom - y)),
        box._replace(right=max(box.right, other.left + x)),
        box._replace(left=min(box.left, other.right - x)),
    ]
    to = max(reaches, key=lambda reach: share_inside(other, reach))
    if share_inside(other, to) < 0.15 or to.width + to.height < box.width + box.height + _least(
        label
    ):
        return None
    return _with(label, n, n + 1, stretched(label.blocks[n], to, label))


def _merged(label: Label, rng: Random, severity: float) -> Label | None:
    """Blocks that follow each other, where one box round them takes in no other."""
    if len(label.blocks) < 2:
        return None
    count = 1 + how_many(len(label.blocks) - 1, severity, 0.3)
    start = rng.randrange(len(label.blocks) - count + 1)
    outline = _around(label.blocks[start : start + count])
    others = _with(label, start, start + count).blocks
    if any(share_inside(bounds(other.outline), bounds(outline)) > 0.3 for other in others):
        return None
    return _with(label, start, start + count, replace(label.blocks[start], outline=outline))


def _split(label: Label, rng: Random, severity: float) -> Label | None:
    n = rng.randrange(len(label.blocks))
    block, box = label.blocks[n], bounds(label.blocks[n].outline)
    down = box.height > 2 * _least(label) and rng.random() < 0.8
    side = box.height if down else box.width
    if (count := min(2 + int(3 * severity**2), int(side / _least(label)))) < 2:
        return None
    inner = [(k + rng.uniform(-0.2, 0.2)) / count for k in range(1, count)]
    parts = [
        box._replace(top=box.top + a * side, bottom=box.top + b * side)
        if down
        else box._replace(left=box.left + a * side, right=box.left + b * side)
        for a, b in zip([0, *inner], [*inner, 1], strict=True)
    ]
    return _with(label, n, n + 1, *(stretched(block, part, label) for part in parts))


def _reordered(label: Label, rng: Random, severity: float) -> Label | None:
    """Two runs of blocks change places or, at worst, the page is read straight across columns."""
    blocks = label.blocks
    if len(blocks) < 2:
        return None
    if severity > 0.8:
        return replace(label, blocks=tuple(sorted(blocks, key=lambda b: bounds(b.outline).top)))
    count = how_many(len(blocks) // 2, severity, 1)
    a = rng.randrange(len(blocks) - 2 * count + 1)
    b, c = a + count, a + 2 * count
    return _with(label, a, c, *blocks[b:c], *blocks[a:b])


def _misclassified(label: Label, rng: Random, severity: float) -> Label:
    for n in some(list(range(len(label.blocks))), rng, severity, 0.3):
        block = label.blocks[n]
        label = _with(label, n, n + 1, replace(block, kind=rng.choice(_MISTAKEN_FOR[block.kind])))
    return label


def _misoriented(label: Label, rng: Random, severity: float) -> Label:
    turn = rng.choice([90, 180, 270])
    for n in some(list(range(len(label.blocks))), rng, severity, 1):
        block = label.blocks[n]
        label = _with(label, n, n + 1, replace(block, rotation=(block.rotation + turn) % 360))
    return label


RULES: dict[str, Callable[[Label, Random, float], Label | None]] = {
    "missing": _missing,
    "spurious": _spurious,
    "displaced": _displaced,
    "cropped": _cropped,
    "overlapping": _overlapping,
    "merged": _merged,
    "split": _split,
    "reordered": _reordered,
    "misclassified": _misclassified,
    "misoriented": _misoriented,
}
