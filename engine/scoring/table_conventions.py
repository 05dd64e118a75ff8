"""The ways of writing one printed table that say the same."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from pagemill.engine.document import Block, Cell
from pagemill.engine.metrics.text import printed


def untitled(table: Block, other: Sequence[Block]) -> list[Block]:
    """A table's first row, where the other side has it as text above the table, is that text."""
    if table.kind != "table" or not any(block.kind == "table" for block in other):
        return [table]
    top = [cell for cell in table.cells if cell.row == 0]
    title = Block(table.id, "text", " ".join(dict.fromkeys(cell.text for cell in top)).strip())
    above = printed(takewhile(lambda block: block.kind != "table", other))
    if not (text := printed([title])) or not above.endswith(text) or len(top) == len(table.cells):
        return [table]
    rest = [replace(cell, row=cell.row - 1) for cell in table.cells if cell.row]
    rest += [replace(cell, text="", rowspan=cell.rowspan - 1) for cell in top if cell.rowspan > 1]
    return [title, _with(table, rest)]


def side_by_side(blocks: Sequence[Block], other: Sequence[Block]) -> list[Block]:
    """Joins a table's halves on two facing pages, where the other side has them as one."""
    halves, whole = ([b for b in side if b.kind == "table"] for side in (blocks, other))
    widths = [_shape(each)[1] for each in halves]
    if len(halves) != 2 or len(whole) != 1 or sum(widths) != _shape(whole[0])[1]:
        return list(blocks)
    height = max(_shape(each)[0] for each in halves)
    cells = []
    for half, left in zip(halves, (0, widths[0]), strict=True):
        lower = height - _shape(half)[0]  # its heading has fewer rows
        for cell in half.cells:
            row, span = (cell.row + lower, 0) if cell.row else (0, lower)
            cells.append(
                replace(cell, row=row, column=cell.column + left, rowspan=cell.rowspan + span)
            )
    joined = _with(halves[0], cells)
    return [joined if b is halves[0] else b for b in blocks if b is not halves[1]]


def merged_as(table: Block, other: Sequence[Block]) -> Block:
    """A pipe table cannot merge cells, so it repeats their text or leaves blanks."""
    true = next((b for b in other if b.kind == "table" and _shape(b) == _shape(table)), None)
    if table.kind != "table" or not true:
        return table
    cells = {(cell.row, cell.column): cell for cell in table.cells}
    for wide in (cell for cell in true.cells if cell.rowspan * cell.colspan > 1):
        rows = range(wide.row, wide.row + wide.rowspan)
        places = [(r, c) for r in rows for c in range(wide.column, wide.column + wide.colspan)]
        texts = {cells[place].text for place in places if place in cells} - {""}
        if len(texts) <= 1:
            for place in places:
                cells.pop(place, None)
            cells[places[0]] = replace(wide, text="".join(texts))
    return _with(table, list(cells.values()))


def _shape(table: Block) -> tuple[int, int]:
    return (
        max((cell.row + cell.rowspan for cell in table.cells), default=0),
        max((cell.column + cell.colspan for cell in table.cells), default=0),
    )


def _with(table: Block, cells: list[Cell]) -> Block:
    return replace(table, cells=tuple(sorted(cells, key=lambda cell: (cell.row, cell.column))))
