"""The reply of dots.mocr and dots.ocr: a JSON list, with boxes in pixels of the resized page."""

import json
import math
import re
from dataclasses import replace

from pydantic import BaseModel, FiniteFloat, TypeAdapter, ValidationError

from pagemill.engine.document import Block, Kind
from pagemill.engine.formats.contents import (
    formula_blocks,
    furniture_kind,
    numbered,
    placed,
    table_blocks,
)
from pagemill.engine.formats.inline import parse_inline
from pagemill.engine.formats.markdown import parse_markdown
from pagemill.engine.geometry import Box

PATCH = 28
MIN_PIXELS = 3136
MAX_PIXELS = 11_289_600

_KINDS: dict[str, Kind] = {  # any other category is text
    "Caption": "caption",
    "Footnote": "footnote",
    "Formula": "formula",
    "List-item": "list",
    "Page-footer": "footer",
    "Page-header": "header",
    "Picture": "figure",
    "Section-header": "title",
    "Table": "table",
    "Title": "title",
}
_HASHES = re.compile(r"^#{1,6} ", re.MULTILINE)


class _Element(BaseModel):
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    category: str
    text: str | None = None


_ELEMENTS = TypeAdapter(list[_Element])


def seen_size(width: int, height: int) -> tuple[int, int]:
    """The size at which the model sees a page: whole patches, within its limits on area."""
    across, down = (max(1, round(side / PATCH)) for side in (width, height))
    if across * down * PATCH**2 > MAX_PIXELS:
        scale = math.sqrt(MAX_PIXELS / (width * height))
        across, down = (max(1, math.floor(side * scale / PATCH)) for side in (width, height))
    elif across * down * PATCH**2 < MIN_PIXELS:
        scale = math.sqrt(MIN_PIXELS / (width * height))
        across, down = (math.ceil(side * scale / PATCH) for side in (width, height))
    return across * PATCH, down * PATCH


def parse_dots(reply: str, width: int, height: int) -> tuple[Block, ...]:
    """An unfinished list is refused, not mended: nothing says how much of the page it lacks."""
    try:
        elements = _ELEMENTS.validate_python(json.loads(reply))
    except (json.JSONDecodeError, RecursionError) as error:
        unclosed = reply.lstrip().startswith("[") and not reply.rstrip().endswith("]")
        raise ValueError("the list is never closed" if unclosed else f"not JSON: {error}") from None
    except ValidationError:
        raise ValueError("not a list of elements, each with a bbox and a category") from None
    seen_width, seen_height = seen_size(width, height)
    blocks = []
    for element in elements:
        left, right = (min(max(x / seen_width, 0), 1) * width for x in element.bbox[::2])
        top, bottom = (min(max(y / seen_height, 0), 1) * height for y in element.bbox[1::2])
        if right <= left or bottom <= top:
            raise ValueError(f"a {element.category} has an empty box, or one off the page")
        blocks += placed(_blocks(element), Box(left, top, right, bottom).outline)
    return numbered(blocks)


def _blocks(element: _Element) -> list[Block]:
    kind = _KINDS.get(element.category, "text")
    if kind == "figure":
        return [Block("", kind)]
    if element.text is None:
        raise ValueError(f"a {element.category} has no text")
    match kind:
        case "table":
            return table_blocks(element.text)
        case "formula":
            return formula_blocks(element.text)
        case "text" | "list":
            blocks = parse_markdown(element.text)
            return [replace(each, kind=kind) if each.kind == "text" else each for each in blocks]
        case _:  # not read as blocks, since the star that opens a footnote is no bullet
            text = parse_inline(_HASHES.sub("", element.text))
            return [Block("", furniture_kind(kind, text), text)] if text else []
