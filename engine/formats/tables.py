"""Cell grids as HTML and as pipe tables. A short row is never padded: that would invent cells."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from html import escape
from itertools import pairwise, starmap
from operator import attrgetter

from pagemill.engine.document import Cell
from pagemill.engine.formats.cell_text import TAG_REST, read_html_cell, tag_attributes
from pagemill.engine.formats.inline import parse_inline

MAX_CHARACTERS = 1_000_000
MAX_ROWS = 50_000
MAX_PLACES = 1_000_000  # rows times columns
_MAX_COLSPAN = 1_000  # as in browsers

_TABLE = re.compile(rf"<table{TAG_REST}", re.IGNORECASE)
_STRUCTURE = re.compile(
    rf"<(/?(?:t[dhr]|table|thead|tbody|tfoot)){TAG_REST}(?:([^<]*+)</td>)?",
    re.IGNORECASE | re.ASCII,
)
_UNSEEN = re.compile(r"<(?:!--.*?(?:-->|\Z)|[sS](?i:(cript|tyle)\b.*?(?:</s\1>|\Z)))", re.DOTALL)
_CUT_TAG = re.compile(r"/?(?:[a-zA-Z][^>]*)?")
_SPAN = re.compile(r"\s*\+?(\d{1,9})")
_BAR = re.compile(r"\|(?<!\\\|)")
_RULE = re.compile(r"\s*+\|?+(?>\s*+:?-++:?\s*+(?:\||$))++\s*+")


Rows = list[list[tuple[str, tuple[int, int]]]]
"""A table as it is written: for each row, the text, rowspan and colspan of the cells it starts."""


class NoTable(ValueError):
    """The text holds no table, as against one that is too large."""


def read_rows(text: str) -> Rows:
    """The first table, whether it is HTML or a pipe table."""
    is_html = _TABLE.search(text) and not text.lstrip().startswith("|")
    return _html_rows(text) if is_html else _pipe_rows(text)


def parse_html_table(html: str) -> tuple[Cell, ...]:
    """The first table, read as a browser would. A nested table is text in its cell.

    End tags are optional, a span that is not a number is 1, and a rowspan stops at the last row.
    Raises ValueError if there is no table, or past the limits.
    """
    return _place(_html_rows(html))


def parse_pipe_table(text: str) -> tuple[Cell, ...]:
    """The first table: a row, a rule of dashes, then rows up to a line without a bar.

    Raises ValueError if there is no table, or past the limits.
    """
    return _place(_pipe_rows(text))


def _place(rows: Rows) -> tuple[Cell, ...]:
    cells = []
    free_from: dict[int, int] = {}  # for a column under a rowspan, the first row below it
    for row, entries in enumerate(rows):
        column = 0
        for text, (rowspan, colspan) in entries:
            while free_from.get(column, 0) > row:
                column += 1
            _check_size(len(rows), column + colspan)
            if rowspan > 1:
                free_from.update(dict.fromkeys(range(column, column + colspan), row + rowspan))
            cells.append(Cell(row, column, text, rowspan, colspan))
            column += colspan
    return tuple(cells)


def _html_rows(html: str) -> Rows:
    check_length(html)
    html = _UNSEEN.sub("", html)
    if not (opening := _TABLE.search(html)):
        raise NoTable("there is no <table> in the text")
    whole, _, cut = html.rpartition("<")
    raw = _split_cells((whole if _CUT_TAG.fullmatch(cut) else html)[opening.end() :])
    rows = [
        [
            (read_html_cell(content), _spans(attributes, len(raw) - row) if attributes else (1, 1))
            for attributes, content in cells
        ]
        for row, cells in enumerate(raw)
    ]
    if rows and not rows[-1]:  # a grid has no empty rows at its foot, but for those under a rowspan
        feet = (row + spans[0] for row, cells in enumerate(rows) for _, spans in cells)
        del rows[max(feet, default=0) :]
    return rows


def _split_cells(body: str) -> list[list[tuple[str, str]]]:
    """The attributes and content of each cell, in what follows a table's start tag."""
    rows: list[list[tuple[str, str]]] = []
    in_row = in_cell = False
    parts = iter(_STRUCTURE.split(body)[1:])
    tags = zip(parts, parts, parts, parts, strict=True)
    for tag, attributes, closed, text in tags:
        tag = tag.lower()
        if tag in ("td", "th"):
            if not in_row:
                rows.append([])
            in_row, in_cell = True, closed is None
            rows[-1].append((attributes, text if in_cell else closed))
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


def _nested_texts(tags: Iterator[tuple[str, str, str | None, str]]) -> Iterator[str]:
    depth = 1
    for tag, _, closed, text in tags:
        depth += {"table": 1, "/table": -1}.get(tag.lower(), 0)
        if not depth:
            yield text if closed is None else closed
            return
        yield from (closed or "", text)


def _spans(attributes: str, rows_left: int) -> tuple[int, int]:
    rowspan, colspan = _stated_spans(attributes)
    return min(rowspan or rows_left, rows_left), min(colspan or 1, _MAX_COLSPAN)


@lru_cache(maxsize=64)  # some parsers give every cell the same attributes
def _stated_spans(attributes: str) -> tuple[int, int]:
    stated = tag_attributes(attributes)
    down, across = (_SPAN.match(stated.get(name, "")) for name in ("rowspan", "colspan"))
    return int(down[1]) if down else 1, int(across[1]) if across else 1


def write_html_table(cells: Sequence[Cell]) -> str:
    rows = ("".join(starmap(_html_cell, row)) for row in grid_rows(cells))
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def _html_cell(text: str, spans: tuple[int, int]) -> str:
    named = zip(("rowspan", "colspan"), spans, strict=True)
    attributes = "".join(f' {name}="{span}"' for name, span in named if span > 1)
    return f"<td{attributes}>{escape(text, quote=False)}</td>"


def _pipe_rows(text: str) -> Rows:
    check_length(text)
    rows: Rows = []
    for above, line in pairwise(text.split("\n")):
        if rows and "|" not in line:
            break
        if rows:
            rows.append(_pipe_row(line))
        elif "|" in above and "|" in line and _RULE.fullmatch(line):
            rows.append(_pipe_row(above))
    if not rows:
        raise NoTable("there is no table in the text: no row has a rule such as |---| under it")
    return rows


def _pipe_row(line: str) -> list[tuple[str, tuple[int, int]]]:
    contents = _BAR.split(line.strip().removeprefix("|"))
    if not contents[-1]:
        contents.pop()
    return [(parse_inline(content.replace("\\|", "|")), (1, 1)) for content in contents]


def grid_rows(cells: Sequence[Cell]) -> Rows:
    height = max([cell.row + cell.rowspan for cell in cells], default=0)
    _check_size(height, 1)
    rows: Rows = [[] for _ in range(height)]
    for cell in sorted(cells, key=attrgetter("column")):
        rows[cell.row].append((cell.text, (cell.rowspan, cell.colspan)))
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
