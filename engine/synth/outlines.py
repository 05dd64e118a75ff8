"""From the browser's boxes to outlines around the ink, refusing a page where they disagree."""

from collections.abc import Mapping
from itertools import combinations
from math import ceil, floor
from typing import NamedTuple

import cv2

from pagemill.engine.errors import Rejected
from pagemill.engine.geometry import Box, share_inside
from pagemill.engine.images import Pixels, grey

_OVERHANG = 1.5  # CSS pixels by which a glyph or a rule may leave its box
_CONTRAST = 8  # grey levels between paper and the faintest ink


class Placement(NamedTuple):
    box: Box  # the room that the layout gave the block
    reach: Box  # the box, grown to hold any text that left it
    frame: Box  # the area that the block has to stay in


def check_placements(placements: Mapping[str, Placement], scale: float) -> None:
    slack = _OVERHANG * scale
    for name, (box, reach, frame) in placements.items():
        if not _within(reach, frame, slack):
            raise Rejected("overflow", f"{name} does not fit on the page")
        if reach.width > box.width + slack:
            raise Rejected("overflow", f"{name} is wider than its column")
    for (first, one), (second, other) in combinations(placements.items(), 2):
        if share_inside(one.reach, other.reach):
            raise Rejected("overlap", f"{first} and {second}")


def ink_boxes(pixels: Pixels, placements: Mapping[str, Placement], scale: float) -> dict[str, Box]:
    levels = grey(pixels)
    paper = int(levels[0, 0])
    ink = ((levels < paper - _CONTRAST) | (levels > paper + _CONTRAST)).view("uint8")
    slack = _OVERHANG * scale
    boxes = {}
    for name, (box, _, _) in placements.items():
        # Italic and hooked letters overhang more to the side than above or below.
        left, top = max(0, floor(box.left - 2 * slack)), max(0, floor(box.top - slack))
        region = ink[top : ceil(box.bottom + slack), left : ceil(box.right + 2 * slack)]
        x, y, width, height = cv2.boundingRect(region)
        if not width:
            raise Rejected("invisible", f"{name} left no ink")
        boxes[name] = Box(left + x, top + y, left + x + width, top + y + height)
        region[:] = 0
    if ink.any():
        raise Rejected("overflow", f"ink outside every block, at {cv2.boundingRect(ink)[:2]}")
    return boxes


def _within(inner: Box, outer: Box, slack: float) -> bool:
    gaps = (
        inner.left - outer.left,
        inner.top - outer.top,
        outer.right - inner.right,
        outer.bottom - inner.bottom,
    )
    return min(gaps) >= -slack
