"""A page's layout as a drawing: each block's outline, class, orientation and place in the order."""

import math

import cv2

from pagemill.engine.document import FURNITURE, Block
from pagemill.engine.geometry import Box, bounds, share_inside
from pagemill.engine.images import Pixels
from pagemill.engine.judging.labels import Label
from pagemill.engine.judging.render_blocks import COLOURS

MAX_POINTS = 1_000  # of one outline
_TAGS_DOWN = 54  # a tag's size as a share of the longest side, which a small model can still read
_OVERHANG = 0.01  # of the longest side


def layout_svg(label: Label, width: int, height: int) -> tuple[str, bool]:
    """With whether anything is hidden: an outline off the page, or a tag under another."""
    scale, side = width / label.width, max(width, height)
    drawn = [
        (number, block, [(x * scale, y * scale) for x, y in block.outline])
        for number, block in enumerate(label.blocks, 1)
        if 0 < len(block.outline) <= MAX_POINTS and math.isfinite(sum(map(sum, block.outline)))
    ]
    boxes = [bounds(points) for _, _, points in drawn]
    # Smaller on a crowded page, where tags would cover the boxes.
    size = round(max(9, side / _TAGS_DOWN / max(1, len(drawn) / 20) ** 0.5))
    small = [box for box in boxes if box.area < 40 * size**2]
    shapes, tags, centres, hidden = [], [], [], len(drawn) < len(label.blocks)
    taken: list[Box] = []
    for (number, block, points), box in zip(drawn, boxes, strict=True):
        tilted = 10 < block.rotation % 360 < 350  # a photograph's slight tilts show in the arrow
        name = f"{number} {block.kind}" + f" {block.rotation % 360}°" * tilted
        places = _tag_places(box, (0.61 * len(name) + 1.3) * size, 1.1 * size, width, height)
        free = (p for p in places if all(share_inside(p, other) < 0.08 for other in taken))
        # The first place that leaves the small boxes in view, or else the one that hides least.
        tag = min(free, key=lambda place: _hidden_share(place, small), default=None)
        beyond = max(-box.left, -box.top, box.right - width, box.bottom - height)
        hidden |= beyond > _OVERHANG * side or tag is None
        taken.append(tag or places[0])
        tags.append(_tag(block, name, taken[-1], size))
        if block.kind not in FURNITURE:
            centres.append(((box.left + box.right) / 2, (box.top + box.bottom) / 2))
        colour = COLOURS[block.kind]
        shapes.append(
            f'<polygon points="{_points(points)}" fill="{colour}" fill-opacity="0.2" '
            f'stroke="{colour}" stroke-width="{side / 400:.1f}"/>'
        )
    order = (
        f'<polyline points="{_points(centres)}" fill="none" stroke="#000" '
        f'stroke-width="{side / 600:.1f}"/>'
    )
    dots = "".join(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{side / 250:.1f}"/>' for x, y in centres)
    font = f"font:700 {size:.0f}px var(--code);display:block"
    body = "".join([*shapes, order, dots, *tags])
    return f'<svg width="{width}" height="{height}" style="{font}">{body}</svg>', hidden


def overlaid(page: Pixels, drawing: Pixels) -> Pixels:
    """A layout's rendering over its faded page, so that a box is seen against what it encloses."""
    under = cv2.resize(page, drawing.shape[1::-1], interpolation=cv2.INTER_AREA)
    faded = cv2.convertScaleAbs(under, alpha=0.45, beta=140)
    return cv2.multiply(faded, drawing, scale=1 / 255).astype(drawing.dtype, copy=False)


def _tag_places(box: Box, length: float, tall: float, width: int, height: int) -> list[Box]:
    """In a corner of the box, beside it, above or below it, or further along its top."""
    corners = [
        (box.left, box.top),
        (max(box.left, box.right - length), box.top),
        (box.left - length, box.top),
        (box.right, box.top),
        (box.left, box.top - tall),
        (box.left, box.bottom),
        (box.left + length, box.top),
        (box.left + length, box.top + tall),
    ]
    inside = ((max(0, min(x, width - length)), max(0, min(y, height - tall))) for x, y in corners)
    return [Box(left, top, left + length, top + tall) for left, top in inside]


def _hidden_share(tag: Box, boxes: list[Box]) -> float:
    return max([0.15, *(share_inside(box, tag) for box in boxes)])


def _tag(block: Block, name: str, place: Box, size: float) -> str:
    """The arrow points to the top of the block's content."""
    return (
        f'<g transform="translate({place.left:.1f} {place.top:.1f})" fill="#fff">'
        f'<rect width="{place.width:.1f}" height="{place.height:.1f}" '
        f'fill="{COLOURS[block.kind]}"/>'
        f'<text x="{1.15 * size:.1f}" y="{0.85 * size:.1f}">{name}</text>'
        f'<path d="M0-5 4 1H1.4V5H-1.4V1H-4Z" transform="translate({0.55 * size:.1f} '
        f'{0.55 * size:.1f}) rotate({block.rotation % 360}) scale({size / 11:.2f})"/></g>'
    )


def _points(points: list[tuple[float, float]]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
