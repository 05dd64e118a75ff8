"""The replies of text-only readers, as small text blocks in reading order."""

import json
import math
from collections.abc import Sequence

from pagemill.engine.document import Block
from pagemill.engine.geometry import Box, bounds, by_rows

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
    """Cuts each region into columns if it has a gutter, and otherwise into bands."""

    def columns(region: list[int]) -> list[list[int]]:
        return _apart([(boxes[n].left, boxes[n].right, n) for n in region])

    def bands(region: list[int]) -> list[list[int]]:
        # Bands that share a gutter stay together: breaks can line up across columns by chance.
        joined: list[list[int]] = []
        for band in _apart([(boxes[n].top, boxes[n].bottom, n) for n in region]):
            if joined and len(columns(joined[-1] + band)) > 1:
                joined[-1] += band
            else:
                joined.append(band)
        return joined

    order: list[int] = []
    regions = [list(range(len(boxes)))]
    while regions:
        region = regions.pop()
        if len(parts := columns(region)) > 1 or len(parts := bands(region)) > 1:
            regions += reversed(parts)
        else:
            order += by_rows(region, boxes)
    return order


def _apart(spans: list[tuple[float, float, int]]) -> list[list[int]]:
    groups: list[list[int]] = []
    reach = -math.inf
    for start, end, index in sorted(spans):
        if start > reach:
            groups.append([])
        groups[-1].append(index)
        reach = max(reach, end)
    return groups
