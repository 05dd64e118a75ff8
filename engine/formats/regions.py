"""The layout replies of MinerU2.5 and NaviDC-OCR, and which of their regions are read as crops."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pagemill.engine.document import PICTURES, Kind, Outline
from pagemill.engine.experts import Adapter
from pagemill.engine.formats.layout import DIRECTIONS, KINDS, LINE, grid_outline
from pagemill.engine.geometry import Box, bounds, share_inside

MAX_REGIONS = 1000  # each costs a request, and a layout with more is looping
INSIDE = 0.9  # the share of a region that another must cover to hold it, as in MinerU's client

_MINERU = re.compile(
    r"\s*<\|box_start\|>([\d ]+)<\|box_end\|><\|ref_start\|>(\w+)<\|ref_end\|>"
    rf"(?:<\|rotate_({'|'.join(DIRECTIONS)})\|>)?"
    r"(?:\s*(?:<\|txt_contd_tgt\|>|<txt_contd_tgt>|txt_contd_tgt))?"
)
_NAVIDC = re.compile(rf"\s*{LINE.pattern}")
_MEMBERS: dict[str, set[Kind]] = {
    "list": {"text", "list", "footnote"},
    "equation_block": {"formula"},
    "image_block": set(PICTURES),
}


@dataclass(frozen=True, slots=True)
class Region:
    number: int  # its place in the layout reply, from 0
    label: str
    kind: Kind
    outline: Outline
    rotation: int

    @property
    def box(self) -> Box:
        return bounds(self.outline)


def without_end_token(reply: str) -> str:
    """A server that keeps special tokens may keep this one too."""
    return reply.rstrip().removesuffix("<|im_end|>").rstrip()


def parse_regions(adapter: Adapter, layout: str, width: int, height: int) -> list[Region]:
    """The regions that become blocks, so that no content is in two of them.

    Raises ValueError on anything but regions. The models' own clients skip it, and so cannot tell
    a broken layout from a blank page.
    """
    grammar = _MINERU if adapter == "mineru" else _NAVIDC
    layout, place = without_end_token(layout), 0
    regions: list[Region] = []
    while place < len(layout):
        if not (match := grammar.match(layout, place)):
            raise ValueError(f"no region of a layout starts at {layout[place : place + 60]!r}")
        if len(regions) == MAX_REGIONS:
            raise ValueError(f"the layout has more than {MAX_REGIONS} regions")
        label, rotation = match[2].lower(), 90 * DIRECTIONS.index(match[3] or "up")
        outline = grid_outline(match[1], width, height)
        regions.append(Region(len(regions), label, KINDS.get(label, "text"), outline, rotation))
        place = match.end()
    return _without_overlaps(regions)


def _without_overlaps(regions: Sequence[Region]) -> list[Region]:
    boxes = [region.box for region in regions]
    holders = [
        [b for b, outer in zip(regions, boxes, strict=True) if a is not b and _in(inner, outer)]
        for a, inner in zip(regions, boxes, strict=True)
    ]
    # A group with members gives way to them. One without is read itself, or its text would be lost.
    groups = {
        holder.number
        for region in regions
        for holder in holders[region.number]
        if region.kind in _MEMBERS.get(holder.label, ()) and region.label not in _MEMBERS
    }
    kept = []
    for region in regions:
        around = holders[region.number]
        if region.number in groups:
            continue
        if any(_reads_for(each, region) for each in around if each.number not in groups):
            continue
        listed = region.label == "text" and any(each.label == "list" for each in around)
        kept.append(replace(region, kind="list") if listed else region)
    return kept


def _in(inner: Box, outer: Box) -> bool:
    return share_inside(inner, outer) >= INSIDE


def _reads_for(holder: Region, region: Region) -> bool:
    """Whether the reading of `holder` already accounts for a region inside it."""
    if holder.label == region.label:
        return holder.number < region.number and _in(holder.box, region.box)  # listed twice
    if holder.kind == "table":
        return region.kind in ("text", "list", "formula", *PICTURES)
    if holder.label in ("image", "chart", "char"):
        return region.label == "image_caption"  # lettering in the picture
    return region.label == "inline_formula" and holder.kind not in PICTURES
