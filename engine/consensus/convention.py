"""Rewrites any expert's blocks in the target convention (docs/targets.md), before comparing."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pagemill.engine.document import PICTURES, Block, Cell
from pagemill.engine.formats.inline import INLINE_MATHS
from pagemill.engine.formats.latex import tokenise, write_latex
from pagemill.engine.geometry import bounds
from pagemill.engine.metrics.text import plain_text

_NUMBER = r"[(（]\s*(?P<number>(?:[A-Z]\.?)?\d[\d.\-–]{0,8}[a-z]?)\s*[)）]"
_LONE_NUMBER = re.compile(_NUMBER)
_TRAILING_NUMBER = re.compile(
    rf"(?:\\q?quad|\\eqno|\\hfill){{1,8}}(?:\\(?:text|mathrm))?(\{{)?{_NUMBER}(?(1)\}})$"
)
_BRACKETED_TAG = re.compile(rf"\\tag\*?\{{{_NUMBER}\}}")
_EQUATION = re.compile(r"\\begin\{(equation\*?|displaymath)\}(.*)\\end\{\1\}", re.DOTALL)
_PAGE_NUMBER = re.compile(r"(?:[Pp]age )?\d{1,4}(?: ?(?:of|/) ?\d{1,4})?|[-–] ?\d{1,4} ?[-–]")
_WORDS_IN_MATHS = re.compile(r"\\(?:text[a-z]*|[mh]box|ce|pu|tag)")
_PRICES = re.compile(r"\d.*?\s[a-zA-Z]{2}")
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_NOTE_MARK = re.compile(f"^[{_RAISED}]{{1,3}}(?![{_RAISED}$])")
_LEVEL = str.maketrans(_RAISED, "0123456789")
_BOLD_CELL = re.compile(r"\*\*([^*]+)\*\*")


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
            latex = tidy_latex(block.text)
            latex = whole[2] if (whole := _EQUATION.fullmatch(latex)) else latex
            latex = _BRACKETED_TAG.sub(r"\\tag{\g<number>}", latex)
            return replace(block, text=_TRAILING_NUMBER.sub(r"\\tag{\g<number>}", latex))
        case "table":
            return replace(block, cells=tuple(map(_tidy_cell, block.cells)))
        case "code":
            return replace(block, text="\n".join(map(str.rstrip, block.text.split("\n"))))
        case _:
            text = _NOTE_MARK.sub(lambda mark: f"$^{{{mark[0].translate(_LEVEL)}}}$", block.text)
            return replace(block, text=_tidy_inline(text))


def _tidy_cell(cell: Cell) -> Cell:
    """Some experts write Markdown inside HTML cells."""
    text = bold[1].strip() if (bold := _BOLD_CELL.fullmatch(cell.text)) else cell.text
    text = _tidy_inline(text) if "$" in text else text.replace(r"\%", "%")
    return cell if text == cell.text else replace(cell, text=text)


def _tidy_inline(text: str) -> str:
    def tidy(maths: re.Match[str]) -> str:
        # It may be what lies between two prices, whose spaces are print.
        is_maths = re.search(r"[\\^_]", maths[1]) and not _PRICES.match(maths[1])
        return f"${tidy_latex(maths[1])}$" if is_maths else maths[0]

    return INLINE_MATHS.sub(tidy, text)


def tidy_latex(latex: str) -> str:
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
        # A model means the printed sign. As a comment it would hide the rest of the formula.
        tokens.append(" " if token.isspace() else r"\%" if token == "%" else token)
    return write_latex(tokens)


def _numbers(block: Block, before: Block) -> bool:
    untagged = before.kind == "formula" and r"\tag" not in before.text
    if not (untagged and block.kind == "text" and _LONE_NUMBER.fullmatch(block.text)):
        return False
    # One below the formula opens the next item.
    return not (block.outline and before.outline) or (
        bounds(block.outline).top < bounds(before.outline).bottom
    )


def _tagged(formula: Block, number: Block) -> Block:
    points = formula.outline + number.outline
    text = rf"{formula.text}\tag{{{number.text[1:-1].strip()}}}"
    return replace(formula, text=text, outline=bounds(points).outline if points else ())
