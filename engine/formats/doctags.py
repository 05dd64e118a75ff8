"""DocTags, the reply of granite-docling: tagged elements, each with a box on a 0-500 grid."""

import re
from collections.abc import Iterator
from dataclasses import replace

from pagemill.engine.document import Block, Kind
from pagemill.engine.formats.contents import furniture_kind, numbered
from pagemill.engine.formats.markdown import BULLET
from pagemill.engine.formats.otsl import parse_otsl
from pagemill.engine.geometry import Box, bounds

GRID = 500
LOCATION = re.compile(r"<loc_(\d{1,3})>")

_KINDS: dict[str, Kind] = {
    "title": "title",
    **{f"section_header_level_{level}": "title" for level in range(1, 7)},
    "text": "text",
    "paragraph": "text",
    "list_item": "list",
    "caption": "caption",
    "footnote": "footnote",
    "formula": "formula",
    "code": "code",
    "otsl": "table",
    "document_index": "table",
    "picture": "figure",
    "chart": "chart",
    "page_header": "header",
    "page_footer": "footer",
}
_WRAPPER = re.compile(
    r"</?(doctag|ordered_list|unordered_list)>|<\|end_of_text\|>|<end_of_utterance>"
)
_OPENING = re.compile(r"\s*<(\w+)>((?:<loc_\d{1,3}>){4})")
_NESTED = re.compile(r"<(caption|footnote)>.*?</\1>", re.DOTALL)
_CODE_LANGUAGE = re.compile(r"<_([^<>]{1,30})_>")


def parse_doctags(reply: str, width: int, height: int) -> tuple[Block, ...]:
    """Raises ValueError on anything that it does not understand: skipping it would lose text."""
    body = _WRAPPER.sub("", reply.strip().removeprefix("Assistant:")).strip()
    return numbered(_elements(body, width / GRID, height / GRID))


def _elements(body: str, x_scale: float, y_scale: float) -> Iterator[Block]:
    place = 0
    while place < len(body):
        opening = _OPENING.match(body, place)
        if not opening or opening[1] not in _KINDS:
            raise ValueError(f"no known element starts at {body[place : place + 40]!r}")
        closing = f"</{opening[1]}>"
        end = body.find(closing, opening.end())
        if end < 0:
            raise ValueError(f"<{opening[1]}> is never closed")
        left, top, right, bottom = (min(int(n), GRID) for n in LOCATION.findall(opening[2]))
        if right <= left or bottom <= top:
            raise ValueError(f"<{opening[1]}> has an empty box")
        box = Box(left * x_scale, top * y_scale, right * x_scale, bottom * y_scale)

        content = body[opening.end() : end]
        nested = "".join(match[0] for match in _NESTED.finditer(content))
        family = [_block(_KINDS[opening[1]], _NESTED.sub("", content), box)]
        family += _elements(nested, x_scale, y_scale)
        # A caption is written inside its table or picture, whether printed above or below.
        yield from sorted(family, key=lambda block: bounds(block.outline).top)
        place = end + len(closing)


def _block(kind: Kind, content: str, box: Box) -> Block:
    block = Block("", kind, outline=box.outline)
    match kind:
        case "figure" | "chart":
            return block
        case _ if LOCATION.search(content):
            raise ValueError(f"a {kind} runs into the next element")
        case "table":
            try:
                return replace(block, cells=parse_otsl(content))
            except ValueError:
                return block  # without cells it is never confirmed, and the prose around it may be
        case "code":
            named = _CODE_LANGUAGE.match(content)
            language = named[1].lower() if named and named[1] != "unknown" else ""
            return replace(block, text=content[named.end() if named else 0 :], language=language)
        case "list":
            return replace(block, text=BULLET.sub("", " ".join(content.split())))
        case _:
            text = " ".join(content.split())
            return replace(block, kind=furniture_kind(kind, text), text=text)
