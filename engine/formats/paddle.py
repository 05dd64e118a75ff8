"""The reply of PaddleOCR-VL's pipeline service. Its Markdown omits blocks, so its JSON is read."""

import json
import re
from typing import Any

from pydantic import BaseModel, FiniteFloat, PositiveInt, ValidationError
from shapely import Polygon

from pagemill.engine.document import Block, Kind, Outline
from pagemill.engine.formats.contents import numbered, region_blocks, with_formula_numbers
from pagemill.engine.geometry import Box

_KINDS: dict[str, Kind] = {  # any other label is text: abstract, aside_text, content, reference...
    "algorithm": "code",
    "chart": "chart",
    "display_formula": "formula",
    "doc_title": "title",
    "figure_title": "caption",
    "footer": "footer",
    "footer_image": "figure",
    "footnote": "footnote",
    "formula": "formula",
    "header": "header",
    "header_image": "figure",
    "image": "figure",
    "inline_formula": "formula",
    "number": "page_number",
    "paragraph_title": "title",
    "seal": "seal",
    "table": "table",
    "vision_footnote": "footnote",
}
# The pipeline writes \( as " $ " and \) as " $". A digit after the second sign makes both prices.
_PADDED = re.compile(r"(?:^| )\$ ([^$]+?) \$(?!\$| ?\d)")
_HASHES = re.compile(r"^#{1,6} ")


class _Block(BaseModel):
    block_label: str
    block_content: str
    block_bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    block_polygon_points: list[tuple[FiniteFloat, FiniteFloat]] | None = None


class _Result(BaseModel):
    width: PositiveInt
    height: PositiveInt
    parsing_res_list: list[_Block]  # in reading order; `block_order` leaves out tables and captions
    model_settings: dict[str, Any] = {}


def parse_paddle(reply: str, width: int, height: int) -> tuple[Block, ...]:
    """From the service's whole reply, or from the `prunedResult` in it."""
    result = _result(reply)
    blocks: list[Block] = []
    numbers = []
    for each in result.parsing_res_list:
        kind, content = _KINDS.get(each.block_label, "text"), each.block_content
        if kind == "title" and result.model_settings.get("format_block_content"):
            content = _HASHES.sub("", content)
        if kind != "code":
            content = _PADDED.sub(r"\\(\1\\)", content) if "<t" not in content else _cells(content)
        outline = _outline(each, width / result.width, height / result.height)
        found = region_blocks(kind, content, outline)
        if each.block_label == "formula_number" and found:
            numbers.append(len(blocks))
        blocks += found
    return numbered(with_formula_numbers(blocks, numbers))


def _cells(html: str) -> str:
    """Cell by cell, or the currency signs of two cells would pair up."""
    return "".join(
        _PADDED.sub(r"\\(\1\\)", part) for part in re.split(r"(</?t[dh]\b[^<>]*>)", html)
    )


def _result(reply: str) -> _Result:
    try:
        body = json.loads(reply)
        if body.get("errorCode"):
            raise ValueError(f"the service failed: {str(body.get('errorMsg'))[:200]}")
        if "result" in body:
            pages = body["result"]["layoutParsingResults"]
            if len(pages) != 1:
                raise ValueError(f"the service returned {len(pages)} pages for one image")
            body = pages[0]["prunedResult"]
        return _Result.model_validate(body)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise ValueError(
            f"the result's {place or 'body'} is missing or of the wrong type"
        ) from None
    except (json.JSONDecodeError, AttributeError, LookupError, TypeError, RecursionError):
        raise ValueError("not a reply of the layout-parsing service") from None


def _outline(block: _Block, x_scale: float, y_scale: float) -> Outline:
    box = Box(*block.block_bbox)
    if box.width <= 0 or box.height <= 0:
        raise ValueError(f"a {block.block_label} has an empty box")
    points = block.block_polygon_points or []
    if len(points) < 3 or not (polygon := Polygon(points)).is_valid:
        points = list(box.outline)
    elif not polygon.exterior.is_ccw:  # y runs down, so Shapely's anticlockwise is our clockwise
        points = points[::-1]
    first = points.index(min(points, key=sum))
    return tuple((x * x_scale, y * y_scale) for x, y in points[first:] + points[:first])
