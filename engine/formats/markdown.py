"""Blocks as the Markdown that a parser is trained to write (docs/targets.md)."""

import re
from collections.abc import Sequence

from pagemill.engine.document import PICTURES, Block
from pagemill.engine.formats.tables import write_html_table

# Pandoc's rule, which tells maths from prices: "$5 and $6" has a space before the second sign.
INLINE_MATHS = re.compile(r"(?<!\\)\$(?=\S)((?:\\.|[^$\\\n])+?)(?<=\S)\$(?!\d)")
_NUMBERED = re.compile(r"\(?(\d{1,3}|[a-zA-Z]|[ivxIVX]{1,5})[.)]\s")
_STARTS_A_BLOCK = re.compile(r"^(?=#{1,6}\s|[-+*]\s|>|\||```|~~~|\$\$|<table)", re.MULTILINE)


def block_markdown(block: Block) -> str:
    match block.kind:
        case kind if kind in PICTURES:
            return ""
        case "table":
            return write_html_table(block.cells)
        case "formula":
            return f"$$\n{block.text}\n$$"
        case "code":
            longest = max(map(len, re.findall("`+", block.text)), default=0)
            fence = "`" * max(3, longest + 1)
            return f"{fence}{block.language}\n{block.text}\n{fence}"
        case "title":
            return f"# {block.text}"
        case "list":
            return block.text if _NUMBERED.match(block.text) else f"- {block.text}"
        case _:
            return _STARTS_A_BLOCK.sub(r"\\", block.text)


def write_markdown(blocks: Sequence[Block]) -> str:
    return "\n\n".join(filter(None, map(block_markdown, blocks)))
