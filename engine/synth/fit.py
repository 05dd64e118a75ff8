"""Estimates of the room that blocks take, in ems, mirroring `templates/page.css`.

They let a program fill its page without a browser. They only have to be close: the compiler
rejects the few pages that they let overflow.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from textwrap import wrap

from pagemill.engine.document import Block, Cell
from pagemill.engine.formats.inline import INLINE_MATHS
from pagemill.engine.synth.fonts import FAMILIES
from pagemill.engine.synth.styles import Style

_GAP = 0.6
_COLUMN_GAP = 2.0
_BOLD = 1.13
_INKLESS = re.compile(r"\\(begin|end)\{\w+\}|\\(left|right|frac|text|hat|bar)\b|[{}^_\s]")
_COMMAND = re.compile(r"\\[a-zA-Z]+")


def column_width(style: Style) -> float:
    return (_frame_width(style) - _COLUMN_GAP * (style.columns - 1)) / style.columns


def column_height(style: Style, headline: Block | None) -> float:
    room = (style.height - 2 * style.margin) / style.font_size + _GAP
    if headline is None:
        return room
    return room - _title_height(headline.text, style, _frame_width(style), 1.5) - 0.9


def block_height(block: Block, style: Style) -> float:
    """With the gap that follows it. Infinite for a block that is too wide for its column."""
    width = column_width(style)
    advance = FAMILIES[style.font].advance
    match block.kind:
        case "title":
            return _title_height(block.text, style, width, 1.15) + 0.4 + _GAP
        case "list":
            return _lines(block.text, (width - 2) / advance) * style.leading + 0.4
        case "caption":
            return 0.92 * (_lines(block.text, width / advance / 0.92) * style.leading + 0.3 + _GAP)
        case "table" if _table_width(block.cells, advance) <= width:
            rows = max(cell.row + cell.rowspan for cell in block.cells)
            return rows * (style.leading + 0.4 + 1 / style.font_size) + 0.4 + _GAP
        case "formula" if _formula_width(block.text) <= width:
            tall = re.search(r"\\(frac|sum|prod|int|begin)", block.text)
            return (3.0 if tall else 1.5) + 0.4 + _GAP
        case "table" | "formula":
            return float("inf")
        case _:
            return _lines(block.text, width / advance) * style.leading + _GAP


def _frame_width(style: Style) -> float:
    return (style.width - 2 * style.margin) / style.font_size


def _title_height(text: str, style: Style, width: float, size: float) -> float:
    return _lines(text, width / (FAMILIES[style.title_font].advance * _BOLD * size)) * 1.25 * size


def _lines(text: str, characters: float) -> int:
    text = INLINE_MATHS.sub(lambda match: "x" * round(1.7 * _glyphs(match[1])), text)
    return len(wrap(text, int(characters)))


def _glyphs(latex: str) -> int:
    return len(_COMMAND.sub("xx", _INKLESS.sub("", latex)))


def _formula_width(latex: str) -> float:
    # A number sits at the edge and the formula in the centre, so it costs room on both sides.
    body, _, number = latex.partition(r"\tag")
    return 0.65 * max(map(_glyphs, body.split(r"\\"))) + (5 if number else 0)


def _table_width(cells: Sequence[Cell], advance: float) -> float:
    longest: dict[int, int] = defaultdict(int)
    for cell in cells:
        if cell.colspan == 1:
            longest[cell.column] = max(longest[cell.column], len(cell.text))
    # Labels and figures run wider than prose, whose mean counts its spaces.
    return sum(1.1 + 1.22 * advance * length for length in longest.values())
