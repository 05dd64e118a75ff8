"""Cell grids as HTML and as pipe tables. A short row is never padded: that would invent cells."""

import re
from collections.abc import Iterator, Sequence
from html import escape
from itertools import pairwise
from operator import attrgetter

from pagemill.engine.document import Cell
from pagemill.engine.formats.cell_text import TAG_REST, read_html_cell, tag_attributes
from pagemill.engine.formats.inline import escape_inline, parse_inline

MAX_CHARACTERS = 1_000_000
MAX_ROWS = 50_000
MAX_PLACES = 1_000_000  # rows times columns
_MAX_COLSPAN = 1_000  # as in browsers

_TABLE = re.compile(rf"<table{TAG_REST}", re.IGNORECASE)
_STRUCTURE = re.compile(rf"<(/?(?:t[dhr]|table|thead|tbody|tfoot)){TAG_REST}", re.IGNORECASE)
_UNSEEN = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(?=s)(script|style)\b.*?(?:</\1>|\Z))", re.IGNORECASE | re.DOTALL
)
_CUT_TAG = re.compile(r"/?(?:[a-zA-Z][^>]*)?")
_SPAN = re.compile(r"\s*\+?(\d{1,9})")
_BAR = re.compile(r"\|(?<!\\\|)")
_RULE = re.compile(r"\s*+\|?+(?:\s*+:?-++:?\s*+(?:\||$))++\s*+")


class NoTable(ValueError):
    """The text holds no table, as against one that is too large."""


def parse_table(text: str) -> tuple[Cell, ...]:
    """The first table, whether it is HTML or a pipe table."""
    if _TABLE.search(text) and not text.lstrip().startswith("|"):
        return parse_html_table(text)
    return parse_pipe_table(text)


def parse_html_table(html: str) -> tuple[Cell, ...]:
    """The first table, read as a browser would. A nested table is text in its cell.

    End tags are optional, a span that is not a number is 1, and a rowspan stops at the last row.
    Raises ValueError if there is no table, or past the limits.
    """
    check_length(html)
    html = _UNSEEN.sub("", html)
    if not (opening := _TABLE.search(html)):
        raise NoTable("there is no <table> in the text")
    whole, _, cut = html.rpartition("<")
    rows = _html_rows((whole if _CUT_TAG.fullmatch(cut) else html)[opening.end() :])

    cells = []
    free_from: dict[int, int] = {}  # for a column under a rowspan, the first row below it
    for row, entries in enumerate(rows):
        column = 0
        for attributes, content in entries:
            while free_from and free_from.get(column, 0) > row:
                column += 1
            rowspan, colspan = _spans(attributes, len(rows) - row) if attributes else (1, 1)
            if rowspan > 1:
                _check_size(len(rows), column + colspan)
                free_from.update(dict.fromkeys(range(column, column + colspan), row + rowspan))
            cells.append(Cell(row, column, read_html_cell(content), rowspan, colspan))
            column += colspan
        _check_size(len(rows), column)
    return tuple(cells)


def _html_rows(body: str) -> list[list[tuple[str, str]]]:
    """The attributes and content of each cell, in what follows a table's start tag."""
    rows: list[list[tuple[str, str]]] = []
    in_row = in_cell = False
    parts = iter(_STRUCTURE.split(body)[1:])
    tags = zip(parts, parts, parts, strict=True)
    for tag, attributes, text in tags:
        tag = tag.lower()
        if tag in ("td", "th"):
            if not in_row:
                rows.append([])
            rows[-1].append((attributes, text))
            in_row = in_cell = True
        elif tag in ("/td", "/th"):
            in_cell = False
        elif tag == "table" and in_cell:
            attributes, before = rows[-1][-1]
            rows[-1][-1] = attributes, " ".join([before, text, *_nested_texts(tags)])
        elif tag in ("table", "/table"):
            break
        else:
            in_row, in_cell = tag == "tr", False
            if in_row:
                rows.append([])
    return rows


def _nested_texts(tags: Iterator[tuple[str, str, str]]) -> Iterator[str]:
    depth = 1
    for tag, _, text in tags:
        yield text
        depth += {"table": 1, "/table": -1}.get(tag.lower(), 0)
        if not depth:
            return


def _spans(attributes: str, rows_left: int) -> tuple[int, int]:
    if "span" not in attributes.lower():
        return 1, 1
    stated = tag_attributes(attributes)
    down, across = (_SPAN.match(stated.get(name, "")) for name in ("rowspan", "colspan"))
    rowspan, colspan = int(down[1]) if down else 1, int(across[1]) if across else 1
    return min(rowspan or rows_left, rows_left), min(colspan or 1, _MAX_COLSPAN)


def write_html_table(cells: Sequence[Cell]) -> str:
    rows = ("".join(map(_html_cell, row)) for row in grid_rows(cells))
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def _html_cell(cell: Cell) -> str:
    spans = {"rowspan": cell.rowspan, "colspan": cell.colspan}
    attributes = "".join(f' {name}="{span}"' for name, span in spans.items() if span > 1)
    return f"<td{attributes}>{escape(cell.text, quote=False)}</td>"


def parse_pipe_table(text: str) -> tuple[Cell, ...]:
    """The first table: a row, a rule of dashes, then rows up to a line without a bar.

    Raises ValueError if there is no table, or past the limits.
    """
    check_length(text)
    rows: list[list[str]] = []
    for above, line in pairwise(text.split("\n")):
        if rows and "|" not in line:
            break
        if rows:
            rows.append(_pipe_row(line))
        elif "|" in above and "|" in line and _RULE.fullmatch(line):
            rows.append(_pipe_row(above))
    if not rows:
        raise NoTable("there is no table in the text: no row has a rule such as |---| under it")
    _check_size(len(rows), max(map(len, rows)))
    return tuple(
        Cell(row, column, parse_inline(content.replace("\\|", "|")))
        for row, contents in enumerate(rows)
        for column, content in enumerate(contents)
    )


def _pipe_row(line: str) -> list[str]:
    contents = _BAR.split(line.strip().removeprefix("|"))
    return contents if contents[-1] else contents[:-1]


def write_pipe_table(cells: Sequence[Cell]) -> str:
    """The first row is the header. Raises ValueError on spans, which only HTML and OTSL hold."""
    if any(cell.rowspan > 1 or cell.colspan > 1 for cell in cells):
        raise ValueError("a pipe table cannot hold merged cells; write it as HTML")
    lines = [[_pipe_cell(cell) for cell in row] for row in full_grid(cells)]
    lines.insert(1, ["---"] * len(lines[0]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _pipe_cell(cell: Cell) -> str:
    """Escapes only a text that would be misread, so that `0.01**` stays as printed."""
    text = " ".join(cell.text.split())
    return (text if parse_inline(text) == text else escape_inline(text)).replace("|", "\\|")


def grid_rows(cells: Sequence[Cell]) -> list[list[Cell]]:
    """The cells that start in each row, from left to right."""
    height = max([cell.row + cell.rowspan for cell in cells], default=0)
    _check_size(height, 1)
    rows: list[list[Cell]] = [[] for _ in range(height)]
    for cell in sorted(cells, key=attrgetter("column")):
        rows[cell.row].append(cell)
    return rows


def full_grid(cells: Sequence[Cell]) -> list[list[Cell]]:
    """The cell that covers each place. Raises ValueError unless they tile a rectangle."""
    height = max((cell.row + cell.rowspan for cell in cells), default=0)
    width = max((cell.column + cell.colspan for cell in cells), default=0)
    _check_size(height, width)
    if cells and sum(cell.rowspan * cell.colspan for cell in cells) == height * width:
        places = {
            (row, column): cell
            for cell in cells
            for row in range(cell.row, cell.row + cell.rowspan)
            for column in range(cell.column, cell.column + cell.colspan)
        }
        if len(places) == height * width:
            return [[places[row, column] for column in range(width)] for row in range(height)]
    raise ValueError("the table's cells are missing, overlap or leave a gap")


def check_length(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"a table may have {MAX_CHARACTERS:,} characters, not {len(text):,}")


def _check_size(height: int, width: int) -> None:
    if height > MAX_ROWS or height * width > MAX_PLACES:
        raise ValueError(
            f"a table may have {MAX_ROWS:,} rows and {MAX_PLACES:,} places in its grid, "
            f"not {height:,} rows of {width:,}"
        )
