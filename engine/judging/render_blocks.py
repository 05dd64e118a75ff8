"""A label's text, tables and formulas as the synthesis renderer's markup.

A label is a model's output. All of it is escaped, and nothing that it holds goes unprinted.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from html import escape

from pagemill.engine.document import Block, Kind
from pagemill.engine.formats.cell_text import CELL_MATHS
from pagemill.engine.formats.latex import strip_delimiters
from pagemill.engine.metrics import commands
from pagemill.engine.synth.fonts import any_script_font, lacking
from pagemill.engine.synth.markup import code_html, table_html, text_html

MAX_CHARACTERS = 20_000
MAX_BLOCKS = 500
MAX_CELLS = 3_000
MAX_GRID_SIDE = 500

FONTS = {"body": "Liberation Serif", "sans": "Liberation Sans", "code": "Liberation Mono"}
COLOURS: dict[Kind, str] = {
    "title": "#d62020",
    "text": "#1f5fd0",
    "list": "#0e8a9c",
    "table": "#128a2e",
    "formula": "#8a2be2",
    "code": "#303030",
    "figure": "#e06c00",
    "chart": "#a88400",
    "seal": "#8b0030",
    "caption": "#d81b9a",
    "footnote": "#7a4a1e",
    "header": "#5f7a00",
    "footer": "#1a1a80",
    "page_number": "#707888",
}

# LaTeX that KaTeX lacks. Unlike CDM's repairs, these mend no mistake.
MACROS = {
    **{name: body for name, body in commands.MACROS.items() if name.lower().startswith(r"\up")},
    **{name: commands.MACROS[name] for name in (r"\dddot", r"\slash", r"\relax")},
    r"\mbox": r"\text",
    r"\label": r"\@firstoftwo{}{#1}",
    # A few definitions can expand to gigabytes, so a formula that has one does not compile.
    **dict.fromkeys(commands.DEFINITIONS - {r"\gdef", r"\def"}, r"\undefined"),
}
_DEFINES = re.compile(r"\\g?def(?![a-zA-Z])")  # KaTeX's own \tag needs these two
_ALIGNED = re.compile(r"(\\(?:begin|end)\s*)\{(?:eqnarray|flalign|multline)\*?\}")
_COMMENT = re.compile(r"(\\.)|%", re.DOTALL)
_UNPRINTED = dict.fromkeys([0xAD, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF, 0xFE0E, 0xFE0F])
# Controls, which can reverse what follows them, and the sign of a character that was lost.
_MISLEADING = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffd]")
_MATHS_LETTERS = range(0x1D400, 0x1D800)  # KaTeX has these in fonts of its own
_NUMBERED = re.compile(r"\W?\w{1,4}[.)）、\]]|[^\w\s$]")


def too_large(blocks: Sequence[Block]) -> bool:
    cells = [cell for block in blocks for cell in block.cells]
    return (
        len(blocks) > MAX_BLOCKS
        or len(cells) > MAX_CELLS
        or sum(len(each.text) for each in blocks) + sum(len(each.text) for each in cells)
        > MAX_CHARACTERS
        or any(max(c.row + c.rowspan, c.column + c.colspan) > MAX_GRID_SIDE for c in cells)
    )


def blocks_html(blocks: Sequence[Block]) -> tuple[str, bool]:
    """With whether a character has no glyph. Its code point is printed in its place."""
    missing: set[str] = set()
    html = "".join(_block_html(block, missing, named=len(blocks) > 1) for block in blocks)
    return f'<div class="content">{html}</div>', bool(missing)


def _block_html(block: Block, missing: set[str], *, named: bool) -> str:
    def prose(text: str) -> str:
        return CELL_MATHS.sub(_inline_maths, _printable(text, missing))

    chip = f'<span class="chip" style="background:{COLOURS[block.kind]}">{block.kind}</span>'
    if block.cells:
        cells = [replace(cell, text=prose(cell.text)) for cell in block.cells]
        looks, inner = "table grid", table_html(cells, 0)
    elif block.kind == "formula":
        latex = escape(_latex(strip_delimiters(_printable(block.text, missing, maths=True))))
        looks, inner = "formula", f'<span data-maths="display">{latex}</span>'
    elif block.kind == "code":
        looks, inner = "code", code_html("text", _printable(block.text, missing), "bw")
    else:
        bullet = block.kind == "list" and not _NUMBERED.match(block.text)
        looks = "words" + " title" * (block.kind == "title") + " bullet" * bullet
        inner = text_html(prose(block.text))
    direction = "auto" if "words" in looks else "ltr"
    return f'<div class="{looks}" dir="{direction}">{chip * named}{inner}</div>'


def _printable(text: str, missing: set[str], *, maths: bool = False) -> str:
    """The browser would draw one and the same box for every character that its fonts lack."""
    text = unicodedata.normalize("NFC", text).translate(_UNPRINTED)
    absent = set().union(*(lacking(any_script_font(name), text) for name in FONTS.values()))
    absent = {each for each in absent if not (maths and ord(each) in _MATHS_LETTERS)}
    absent.update(_MISLEADING.findall(text))
    missing |= absent
    return text.translate({ord(each): f"[U+{ord(each):04X}]" for each in absent})


def _inline_maths(maths: re.Match[str]) -> str:
    latex = _latex(maths[2] or maths[3] or maths[4]).strip()
    return f"${latex}$" if latex else maths[0]


def _latex(source: str) -> str:
    # As a comment, a bare percent sign would hide the rest of its line.
    source = _COMMENT.sub(lambda match: match[1] or r"\%", source)
    return _ALIGNED.sub(r"\1{aligned}", _DEFINES.sub(r"\\undefined\g<0>", source))
