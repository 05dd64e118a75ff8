"""OTSL, the table grammar of DocTags: one token for each place in the grid, row by row."""

import re
from collections.abc import Sequence

from pagemill.engine.document import Cell
from pagemill.engine.formats.tables import check_length, full_grid

_TOKEN = re.compile(r"<(fcel|ecel|ched|rhed|srow|lcel|ucel|xcel|nl)>")
_MERGED = {"lcel", "ucel", "xcel"}


def parse_otsl(otsl: str) -> tuple[Cell, ...]:
    """Raises ValueError on a ragged grid or a broken span: padding would invent cells."""
    check_length(otsl)
    _, *parts = _TOKEN.split(otsl)
    grid: list[list[tuple[str, str]]] = [[]]
    for token, text in zip(parts[::2], parts[1::2], strict=True):
        if token == "nl":
            grid.append([])
        else:
            grid[-1].append((token, " ".join(text.split())))
    if not grid[-1]:
        grid.pop()
    if len({len(row) for row in grid}) != 1 or not grid[0]:
        raise ValueError("the table's rows are missing or differ in length")
    height, width = len(grid), len(grid[0])

    cells = []
    for row, tokens in enumerate(grid):
        for column, (token, text) in enumerate(tokens):
            if token in _MERGED:
                continue
            right, bottom = column + 1, row + 1
            while right < width and tokens[right][0] == "lcel":
                right += 1
            while bottom < height and grid[bottom][column][0] == "ucel":
                bottom += 1
            inside = (
                grid[r][c][0] for r in range(row + 1, bottom) for c in range(column + 1, right)
            )
            if any(each != "xcel" for each in inside):
                raise ValueError("a merged cell is not a rectangle")
            cells.append(Cell(row, column, text, bottom - row, right - column))
    if sum(cell.rowspan * cell.colspan for cell in cells) != height * width:
        raise ValueError("a merge token joins no cell")
    return tuple(cells)


def write_otsl(cells: Sequence[Cell]) -> str:
    """Raises ValueError unless the cells tile a rectangle and no text holds an OTSL token."""
    return "".join(
        "".join(_place(cell, row, column) for column, cell in enumerate(covering)) + "<nl>"
        for row, covering in enumerate(full_grid(cells))
    )


def _place(cell: Cell, row: int, column: int) -> str:
    if row > cell.row:
        return "<xcel>" if column > cell.column else "<ucel>"
    if column > cell.column:
        return "<lcel>"
    if token := _TOKEN.search(cell.text):
        raise ValueError(f"OTSL has no way to write {token[0]} in a cell's text")
    return f"<fcel>{cell.text}" if cell.text else "<ecel>"
