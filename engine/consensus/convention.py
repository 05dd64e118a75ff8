"""Rewrites any expert's blocks in the target convention (docs/vote.md), before any is compared."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pagemill.engine.document import PICTURES, Block, Cell
from pagemill.engine.formats.inline import INLINE_MATHS
from pagemill.engine.formats.latex import tokenise, write_latex
from pagemill.engine.geometry import bounds
from pagemill.engine.metrics.text import plain_text

_NUMBER = r"\(\s*(?P<number>(?:[A-Z]\.?)?\d[\d.\-–]{0,8}[a-z]?)\s*\)"
_LONE_NUMBER = re.compile(_NUMBER)
_TRAILING_NUMBER = re.compile(
    rf"(?:\\q?quad|\\eqno|\\hfill){{1,8}}(?:\\(?:text|mathrm))?(\{{)?{_NUMBER}(?(1)\}})$"
)
_EQUATION = re.compile(r"\\begin\{(equation\*?|displaymath)\}(.*)\\end\{\1\}", re.DOTALL)
_PAGE_NUMBER = re.compile(r"(?:[Pp]age )?\d{1,4}(?: ?(?:of|/) ?\d{1,4})?|[-–] ?\d{1,4} ?[-–]")
_WORDS_IN_MATHS = re.compile(r"\\(?:text[a-z]*|[mh]box|ce|pu|tag)")


def conform(blocks: Sequence[Block]) -> tuple[Block, ...]:
    kept: list[Block] = []
    for block in map(_conform, blocks):
        if kept and _numbers(block, kept[-1]):
            kept[-1] = _tagged(kept[-1], block)
        elif block.kind in PICTURES | {"table", "formula"} or plain_text(block).strip():
            kept.append(block)
    for end in (0, -1) if len(kept) > 1 else ():
        # Markdown has no mark for a page number. An expert that gives positions has said its kind.
        last = kept[end]
        if last.kind == "text" and not last.outline and _PAGE_NUMBER.fullmatch(last.text):
            kept[end] = replace(last, kind="page_number")
    return tuple(kept)


def _conform(block: Block) -> Block:
    if block.kind == "text" and (maths := INLINE_MATHS.fullmatch(block.text)):
        block = replace(block, kind="formula", text=maths[1])
    match block.kind:
        case "formula":
            latex = _tidy(block.text)
            latex = whole[2] if (whole := _EQUATION.fullmatch(latex)) else latex
            return replace(block, text=_TRAILING_NUMBER.sub(r"\\tag{\g<number>}", latex))
        case "table":
            return replace(block, cells=tuple(map(_tidy_cell, block.cells)))
        case "code":
            return replace(block, text="\n".join(map(str.rstrip, block.text.split("\n"))))
        case _:
            return replace(block, text=_tidy_inline(block.text)) if "$" in block.text else block


def _tidy_cell(cell: Cell) -> Cell:
    return replace(cell, text=_tidy_inline(cell.text)) if "$" in cell.text else cell


def _tidy_inline(text: str) -> str:
    # Without a command or a script it may be two prices, whose spaces are print.
    return INLINE_MATHS.sub(
        lambda maths: f"${_tidy(maths[1])}$" if re.search(r"[\\^_]", maths[1]) else maths[0], text
    )


def _tidy(latex: str) -> str:
    """Without the spaces that TeX ignores. Some experts put one after every token."""
    tokens: list[str] = []
    depth = 0  # of braces, inside a command whose spaces count
    for token in tokenise(latex):
        if depth:
            depth += (token == "{") - (token == "}")
        elif token == "{" and tokens and _WORDS_IN_MATHS.fullmatch(tokens[-1]):
            depth = 1
        elif token.isspace():
            continue
        tokens.append(" " if token.isspace() else token)
    return write_latex(tokens)


def _numbers(block: Block, before: Block) -> bool:
    untagged = before.kind == "formula" and r"\tag" not in before.text
    return untagged and block.kind == "text" and bool(_LONE_NUMBER.fullmatch(block.text))


def _tagged(formula: Block, number: Block) -> Block:
    points = formula.outline + number.outline
    text = rf"{formula.text}\tag{{{number.text[1:-1].strip()}}}"
    return replace(formula, text=text, outline=bounds(points).outline if points else ())
