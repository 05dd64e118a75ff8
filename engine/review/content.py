"""A block's content as people see and type it."""

import re
from dataclasses import replace
from html import unescape
from itertools import accumulate

from pagemill.engine.document import PICTURES, Block, Cell, Kind
from pagemill.engine.errors import Rejected
from pagemill.engine.formats.latex import strip_delimiters, tokenise
from pagemill.engine.formats.markdown import BULLET
from pagemill.engine.formats.tables import (
    full_grid,
    parse_html_table,
    parse_pipe_table,
    write_html_table,
)

_TABLE_MARKUP = re.compile(
    r"</?(?:table|thead|tbody|tfoot|t[rdh]|br|sup|sub|b|i|em|strong)(?:\s[^<>]*)?/?>", re.IGNORECASE
)


def show(block: Block) -> str:
    if block.kind == "table":
        return write_html_table(block.cells).replace("<tr>", "\n<tr>")
    return block.text


def read(kind: Kind, typed: str, shown: Block | None) -> Block:
    """Raises `Rejected`. Content that was left alone is kept exactly, but is checked too."""
    typed = typed.replace("\r\n", "\n")
    if kind in PICTURES:
        return Block("", kind)
    if not typed.strip():
        raise Rejected("no_text", "has no text; type it, or delete the region")
    if kind not in ("table", "code") and typed.lstrip().lower().startswith(("<table>", "<table ")):
        raise Rejected("bad_table", f"holds a table but is labelled {kind}; label it table")
    untouched = shown and shown.kind == kind and show(shown) == typed
    block = shown if shown and untouched else _parse(kind, typed)
    if kind == "table":
        _check_grid(block.cells)
    elif kind == "formula":
        _check_balance(block.text)
    return replace(block, language=shown.language) if shown and kind == "code" else block


def _parse(kind: Kind, typed: str) -> Block:
    match kind:
        case "table":
            return Block("", kind, cells=_cells(typed.strip()))
        case "formula":
            return Block("", kind, strip_delimiters(typed))
        case "code":
            return Block("", kind, typed.strip("\n"))
        case "list":
            if any(BULLET.match(line.strip()) for line in typed.strip().splitlines()[1:]):
                raise Rejected("bad_region", "holds several list items; draw a box for each")
            return Block("", kind, BULLET.sub("", " ".join(typed.split())))
        case _:
            return Block("", kind, " ".join(typed.split()))


def _cells(typed: str) -> tuple[Cell, ...]:
    is_html = typed.startswith("<")
    try:
        cells = parse_html_table(typed) if is_html else parse_pipe_table(typed)
    except ValueError as error:
        raise Rejected("bad_table", f"is not a table ({error}); write it as HTML") from None
    # Like a browser, the parsers pass over what is outside a cell. Here that is somebody's work.
    written = unescape(_TABLE_MARKUP.sub("", typed))
    kept = "".join(cell.text for cell in cells)
    if sum(map(str.isalnum, written)) > sum(map(str.isalnum, kept)):
        fix = "put all text in the cells of one table, and write < as &lt;"
        raise Rejected("bad_table", f"has text outside its cells; {fix}")
    return cells


def _check_grid(cells: tuple[Cell, ...]) -> None:
    try:
        full_grid(cells)
    except ValueError as error:
        fix = "give every row the same width, counting spans"
        raise Rejected("bad_table", f"is not a full grid ({error}); {fix}") from None


def _check_balance(latex: str) -> None:
    tokens = tokenise(latex)
    for opening, closing in (("{", "}"), ("\\begin", "\\end"), ("\\left", "\\right")):
        depths = list(accumulate((token == opening) - (token == closing) for token in tokens))
        if not depths or min(depths) < 0 or depths[-1]:
            raise Rejected("bad_formula", f"does not pair {opening} with {closing}; mend the LaTeX")
