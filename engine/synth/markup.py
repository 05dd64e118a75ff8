"""The HTML inside a block's element. Every character that it prints comes from the block."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from html import escape

from pygments.lexer import Lexer
from pygments.lexers import TextLexer, get_lexer_by_name
from pygments.styles import get_style_by_name
from pygments.util import ClassNotFound

from pagemill.engine.document import Cell
from pagemill.engine.errors import Rejected
from pagemill.engine.formats.inline import INLINE_MATHS

_FIGURE = re.compile(r"[^\w]{0,3}\d[\d\W]*\w{0,3}\W?|[-–—]")
_SHORT = 12  # characters of a cell that are never worth wrapping


@dataclass(frozen=True, slots=True)
class Run:
    """A stretch of a block's text: as the target spells it, and as the page prints it."""

    text: str
    html: str


def bold(text: str) -> Run:
    return Run(text, f"<b>{text_html(text)}</b>")


def italic(text: str) -> Run:
    return Run(text, f"<i>{text_html(text)}</i>")


def coloured(text: str) -> Run:
    return Run(text, f"<em>{text_html(text)}</em>")


def underlined(text: str) -> Run:
    return Run(text, f"<u>{text_html(text)}</u>")


def raised(mark: str) -> Run:
    """A footnote mark or a citation, which targets spell as maths (docs/targets.md)."""
    return Run(f"$^{{{mark}}}$", f"<sup>{escape(mark)}</sup>")


def join_runs(pieces: Sequence[str | Run]) -> Run:
    runs = [Run(each, text_html(each)) if isinstance(each, str) else each for each in pieces]
    text = "".join(run.text for run in runs)
    # A price in one run could pair with a dollar sign in another, and the target would lie.
    if "$" in text and INLINE_MATHS.findall(text) != [
        maths for run in runs for maths in INLINE_MATHS.findall(run.text)
    ]:
        raise Rejected("ambiguous_maths", text[:80])
    return Run(text, "".join(run.html for run in runs))


def text_html(text: str) -> str:
    return "".join(
        f'<span data-maths="inline">{escape(part)}</span>' if index % 2 else escape(part)
        for index, part in enumerate(INLINE_MATHS.split(text))
    )


def table_html(cells: Sequence[Cell], head: int | None) -> str:
    """`head` counts the header rows; by default, as many as the first row's deepest cell spans."""
    if head is None:
        head = max((cell.rowspan for cell in cells if cell.row == 0), default=0)
    body = [cell for cell in cells if cell.row >= head and cell.text and cell.colspan == 1]
    votes = dict.fromkeys((cell.column for cell in body), 0)
    for cell in body:
        votes[cell.column] += 1 if _FIGURE.fullmatch(cell.text) else -1
    across = max((cell.column + cell.colspan for cell in cells), default=0)
    rows = [""] * max((cell.row + cell.rowspan for cell in cells), default=0)
    for cell in sorted(cells, key=lambda cell: (cell.row, cell.column)):
        looks = {
            "th": cell.row < head,
            "lowest": cell.row + cell.rowspan == head,
            "wide": cell.colspan > 1 and cell.column > 0,
            "division": cell.colspan == across > 2,
            "number": cell.column > 0 and votes.get(cell.column, 0) > 0,
            "short": len(cell.text) <= (_SHORT if cell.text.isascii() else _SHORT // 2)
            or bool(_FIGURE.fullmatch(cell.text)),
        }
        names = " ".join(name for name, holds in looks.items() if holds)
        spans = f' rowspan="{cell.rowspan}"' * (cell.rowspan > 1)
        spans += f' colspan="{cell.colspan}"' * (cell.colspan > 1)
        rows[cell.row] += f'<td{spans} class="{names}">{text_html(cell.text)}</td>'
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def code_html(language: str, source: str, theme: str) -> str:
    """`theme` is the name of a Pygments style."""
    style = get_style_by_name(theme)
    parts = []
    for token, text in _lexer(language).get_tokens(source):
        while not style.styles_token(token) and token.parent is not None:
            token = token.parent
        look = style.style_for_token(token)
        css = f"color:#{look['color']};" * bool(look["color"]) + "font-weight:700" * look["bold"]
        parts.append(
            f'<span style="{css}">{escape(text)}</span>' if css and text.strip() else escape(text)
        )
    return "".join(parts)


@cache
def _lexer(language: str) -> Lexer:
    try:
        return get_lexer_by_name(language, stripnl=False, ensurenl=False)
    except ClassNotFound:
        return TextLexer(stripnl=False, ensurenl=False)
