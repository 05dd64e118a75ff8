"""Blocks to Label Studio's regions, and a person's regions back to blocks."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, cast, get_args

from pagemill.engine.document import PICTURES, Block, Kind, Outline, Question
from pagemill.engine.errors import Rejected
from pagemill.engine.geometry import Box, bounds
from pagemill.engine.review import content
from pagemill.engine.review.studio import (
    BOX,
    DISPUTED,
    DOUBT,
    IMAGE,
    KIND,
    ORDER,
    ORDER_STEP,
    TEXT,
    Result,
    Value,
)

_TAB_WIDTH = 3.0  # percent; a block with no outline is a tab down the left edge
_SAME_PLACE = 0.01  # percent; boxes come back through the browser's arithmetic


def place_of(index: int) -> int:
    return ORDER_STEP * (index + 1)


def write_regions(question: Question, disputed: Collection[int]) -> Iterator[dict[str, Any]]:
    for index, block in enumerate(question.blocks):
        box = _shown_box(question, index)
        place = {"x": box.left, "y": box.top, "width": box.width, "height": box.height}
        controls: list[tuple[str, str, dict[str, Any]]] = [(BOX, "rectangle", {})]
        if index in disputed:  # before the kind: a region takes the colour of its first label
            controls.append((DOUBT, "labels", {"labels": [DISPUTED]}))
        controls.append((KIND, "labels", {"labels": [block.kind]}))
        controls.append((ORDER, "number", {"number": place_of(index)}))
        if block.kind not in PICTURES:
            controls.append((TEXT, "textarea", {"text": [content.show(block)]}))
        for name, control, value in controls:
            yield {
                "id": _region_id(index),
                "from_name": name,
                "to_name": IMAGE,
                "type": control,
                "original_width": question.width,
                "original_height": question.height,
                "image_rotation": 0,
                "value": {**place, "rotation": 0, **value},
            }


def read_regions(question: Question, results: Sequence[Result]) -> tuple[Block, ...]:
    """Raises `Rejected` for all that would have to be guessed."""
    regions: dict[str, dict[str, Value]] = defaultdict(dict)
    for result in results:
        if result.from_name in (BOX, KIND, DOUBT, ORDER, TEXT):
            _check_frame(question, result)
            if result.from_name in regions[result.id]:
                detail = f"region {result.id} has two results for {result.from_name}; draw it again"
                raise Rejected("bad_region", detail)
            regions[result.id][result.from_name] = result.value
    known = {_region_id(index): index for index in range(len(question.blocks))}
    placed = []
    for id, values in regions.items():
        number = values.get(ORDER, Value()).number
        try:
            block = _block(question, known.get(id), values)
            if number is None:
                raise Rejected("no_order", "has no place in the reading order; give it a number")
        except Rejected as why:
            name = f"the region {id}" if number is None else f"the region numbered {number:g}"
            raise Rejected(why.reason, f"{name} {why.detail}") from None
        placed.append((number, block))
    placed.sort(key=lambda each: each[0])
    for (first, _), (second, _) in pairwise(placed):
        if first == second:
            raise Rejected("no_order", f"two regions are numbered {first:g}; change one")
    if all(block.kind in PICTURES for _, block in placed):
        raise Rejected("no_text", "no region has text; add some, or mark the page unusable")
    return tuple(replace(block, id=f"b{index}") for index, (_, block) in enumerate(placed))


def _region_id(index: int) -> str:
    return f"block{index}"


def _shown_box(question: Question, index: int) -> Box:
    if not (outline := question.blocks[index].outline):
        step = min(4.0, 100 / len(question.blocks))
        return Box(0, step * index, _TAB_WIDTH, step * (index + 0.8))
    # Label Studio would move a box that overhangs the image, and it would seem redrawn.
    width, height = question.width, question.height
    return bounds(
        (_within(100 * x / width, 100), _within(100 * y / height, 100)) for x, y in outline
    )


def _check_frame(question: Question, result: Result) -> None:
    width, height = result.original_width, result.original_height
    stretched = (
        width and height and abs(width / height * question.height / question.width - 1) > 0.02
    )
    if stretched or result.image_rotation:
        detail = "the regions were drawn on a turned or different image; use the exported one"
        raise Rejected("other_image", detail)


def _block(question: Question, index: int | None, values: dict[str, Value]) -> Block:
    kinds, texts = values.get(KIND, Value()).labels, values.get(TEXT, Value()).texts
    if len(kinds) != 1 or kinds[0] not in get_args(Kind):
        raise Rejected("no_kind", f"is labelled {', '.join(kinds) or 'nothing'}; give it one kind")
    if len(texts) > 1:
        raise Rejected("bad_region", f"has {len(texts)} texts; keep one")
    shown = None if index is None else question.blocks[index]
    block = content.read(cast(Kind, kinds[0]), "".join(texts), shown)
    outline = _outline(question, index, values.get(BOX, values[KIND]))
    return replace(block, outline=outline, rotation=shown.rotation if shown else 0)


def _outline(question: Question, index: int | None, drawn: Value) -> Outline:
    if drawn.x is None or drawn.y is None or not drawn.width or not drawn.height:
        raise Rejected("bad_region", "has no box; draw it again as a rectangle")
    if index is not None:
        box = Box(drawn.x, drawn.y, drawn.x + drawn.width, drawn.y + drawn.height)
        moved = math.dist(box, _shown_box(question, index)) > _SAME_PLACE or drawn.rotation
        # A box that was left alone stands for the polygon inside it. A tab that was nudged still
        # says nothing about where its block is.
        if not moved or not question.blocks[index].outline:
            return question.blocks[index].outline
    elif abs(drawn.width - _TAB_WIDTH) < _SAME_PLACE:  # a copy of a tab
        return ()
    across, down = question.width / 100, question.height / 100
    cos, sin = math.cos(math.radians(drawn.rotation)), math.sin(math.radians(drawn.rotation))
    outline = tuple(
        (
            _within(drawn.x * across + x * cos - y * sin, question.width),
            _within(drawn.y * down + x * sin + y * cos, question.height),
        )
        for x, y in Box(0, 0, drawn.width * across, drawn.height * down).outline
    )
    if min(bounds(outline).width, bounds(outline).height) < 1:
        raise Rejected("bad_region", "covers none of the image; draw it again")
    return outline


def _within(value: float, limit: float) -> float:
    return round(min(max(value, 0.0), float(limit)), 4)
