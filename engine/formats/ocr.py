"""The replies of text-only readers, as small text blocks in reading order."""

import json
from collections.abc import Sequence

from pagemill.engine.document import Block
from pagemill.engine.geometry import Box, bounds

_WORD_LEVEL = "5"


def parse_tesseract(tsv: str) -> tuple[Block, ...]:
    """One block for each word, in Tesseract's own order."""
    words: list[Block] = []
    for line in tsv.split("\n")[1:]:
        fields = line.split("\t", 11)
        if fields[0] == _WORD_LEVEL and fields[11].strip():
            left, top, width, height = map(int, fields[6:10])
            box = Box(left, top, left + width, top + height)
            words.append(Block(f"b{len(words)}", "text", fields[11].strip(), outline=box.outline))
    return tuple(words)


def parse_rapidocr(reply: str) -> tuple[Block, ...]:
    """One block for each line. RapidOCR reads straight across columns, so the order is ours."""
    lines = [
        Block(f"b{number}", "text", line["text"], outline=tuple(map(tuple, line["box"])))
        for number, line in enumerate(json.loads(reply))
    ]
    boxes = [bounds(line.outline) for line in lines]
    return tuple(lines[index] for index in _xy_cut(boxes))


def _xy_cut(boxes: Sequence[Box]) -> list[int]:
    """Cuts each region at its widest clear band, across or down, until no band is left."""
    order: list[int] = []
    regions = [list(range(len(boxes)))] if boxes else []
    while regions:
        region = regions.pop()
        down = _widest_gap(region, [(boxes[i].left, boxes[i].right) for i in region])
        across = _widest_gap(region, [(boxes[i].top, boxes[i].bottom) for i in region])
        # A gutter outranks paragraph spacing, which can line up across columns by chance.
        gap, first, second = max((3 * down[0], *down[1:]), across)
        if gap > 0:
            regions += [second, first]
        else:
            order += _by_rows(region, boxes)
    return order


def _widest_gap(
    region: list[int], spans: list[tuple[float, float]]
) -> tuple[float, list[int], list[int]]:
    ranked = sorted(zip(spans, region, strict=True))
    widest, cut, reach = 0.0, 0, ranked[0][0][1]
    for place, ((start, end), _) in enumerate(ranked):
        if start - reach > widest:
            widest, cut = start - reach, place
        reach = max(reach, end)
    members = [index for _, index in ranked]
    return widest, members[:cut], members[cut:]


def _by_rows(region: list[int], boxes: Sequence[Box]) -> list[int]:
    rows: list[list[int]] = []
    for index in sorted(region, key=lambda index: boxes[index].top + boxes[index].bottom):
        box = boxes[index]
        if rows and all(_side_by_side(box, boxes[other]) for other in rows[-1]):
            rows[-1].append(index)
        else:
            rows.append([index])
    return [index for row in rows for index in sorted(row, key=lambda index: boxes[index].left)]


def _side_by_side(a: Box, b: Box) -> bool:
    down = min(a.bottom, b.bottom) - max(a.top, b.top)
    across = min(a.right, b.right) - max(a.left, b.left)
    shorter = min(a.height, b.height)
    return down > shorter / 2 and across < shorter
