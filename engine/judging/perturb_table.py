"""The ways in which parsers misread tables. A rule for rows serves columns by transposing."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from random import Random

from pagemill.engine.document import Block, Cell
from pagemill.engine.judging.perturb_text import how_many, misread, pieces, some
from pagemill.engine.metrics.text import plain_text

_Rule = Callable[[list[Cell], Random, float], list[Cell] | None]


def _transposed(cells: Iterable[Cell]) -> list[Cell]:
    return [Cell(c.column, c.row, c.text, c.colspan, c.rowspan) for c in cells]


def _across(rule: _Rule) -> _Rule:
    def turned(cells: list[Cell], rng: Random, severity: float) -> list[Cell] | None:
        return _transposed(rule(_transposed(cells), rng, severity) or ())

    return turned


def _either_way(rule: _Rule) -> _Rule:
    return lambda cells, rng, severity: rng.choice([rule, _across(rule)])(cells, rng, severity)


def _height(cells: list[Cell]) -> int:
    return max(cell.row + cell.rowspan for cell in cells)


def _without_row(cells: list[Cell], row: int) -> list[Cell]:
    shrunk = (
        replace(c, row=c.row - (c.row > row), rowspan=c.rowspan - (0 <= row - c.row < c.rowspan))
        for c in cells
    )
    return [cell for cell in shrunk if cell.rowspan]


def _row_missing(cells: list[Cell], rng: Random, severity: float) -> list[Cell] | None:
    if (height := _height(cells)) < 2:
        return None
    count = how_many(height, severity, 0.5)
    row = rng.choice([rng.randint(0, height - count), height - count])  # outputs are often cut off
    for _ in range(count):
        cells = _without_row(cells, row)
    return cells


def _row_extra(cells: list[Cell], rng: Random, severity: float) -> list[Cell]:
    """An empty row, a repeated one, or one for the second line of wrapped cells."""
    row, way = rng.randrange(_height(cells)), rng.choice(["empty", "repeated", "wrapped"])
    grown = []
    for cell in cells:
        if cell.row == row and cell.rowspan == 1:
            parts = pieces(cell.text)
            half = (len(parts) + 1) // 2 if way == "wrapped" else len(parts)
            upper, lower = "".join(parts[:half]).strip(), "".join(parts[half:])
            lower = cell.text if way == "repeated" else lower
            grown += [replace(cell, text=upper), replace(cell, row=row + 1, text=lower)]
        else:
            rowspan = cell.rowspan + (0 <= row - cell.row < cell.rowspan)
            grown.append(replace(cell, row=cell.row + (cell.row > row), rowspan=rowspan))
    return grown


def _stacked(cells: list[Cell]) -> list[tuple[Cell, Cell]]:
    """Each cell with the one below it, where the two are equally wide."""
    at = {(cell.row, cell.column, cell.colspan): cell for cell in cells}
    below = ((c, at.get((c.row + c.rowspan, c.column, c.colspan))) for c in cells)
    return [(upper, lower) for upper, lower in below if lower]


def _joined(cells: list[Cell], pairs: list[tuple[Cell, Cell]]) -> list[Cell]:
    gone = {cell for pair in pairs for cell in pair}
    return [cell for cell in cells if cell not in gone] + [
        replace(a, text=f"{a.text} {b.text}".strip(), rowspan=a.rowspan + b.rowspan)
        for a, b in pairs
    ]


def _rows_merged(cells: list[Cell], rng: Random, severity: float) -> list[Cell] | None:
    if not (pairs := _stacked(cells)):
        return None
    row = rng.choice(pairs)[1].row
    return _without_row(_joined(cells, [pair for pair in pairs if pair[1].row == row]), row)


def _cells_merged(cells: list[Cell], rng: Random, severity: float) -> list[Cell] | None:
    for _ in range(how_many(len(cells), severity, 0.15)):
        if not (pairs := _stacked(cells)):
            break
        # An empty neighbour is what parsers most often take for part of a span.
        cells = _joined(cells, rng.choices(pairs, [1 if b.text else 5 for _, b in pairs]))
    return cells


def _span_split(cells: list[Cell], rng: Random, severity: float) -> list[Cell]:
    """The text stays in the first place, or is copied to all, as in a pipe table."""
    spanning = [cell for cell in cells if cell.rowspan * cell.colspan > 1]
    split, copied = some(spanning, rng, severity, 1), rng.random() < 0.3
    return [cell for cell in cells if cell not in split] + [
        Cell(cell.row + down, cell.column + across, cell.text * (copied or down + across == 0))
        for cell in split
        for down in range(cell.rowspan)
        for across in range(cell.colspan)
    ]


def _retexted(cells: list[Cell], texts: dict[Cell, str]) -> list[Cell]:
    return [replace(cell, text=texts[cell]) if cell in texts else cell for cell in cells]


def _cells_swapped(cells: list[Cell], rng: Random, severity: float) -> list[Cell] | None:
    if not (pairs := [(a, b) for a, b in _stacked(cells) if a.text != b.text]):
        return None
    chosen = rng.choice(pairs)
    whole_row = [pair for pair in pairs if pair[1].row == chosen[1].row]
    pairs = whole_row if severity > 0.6 else [chosen]
    return _retexted(cells, {x: y.text for a, b in pairs for x, y in ((a, b), (b, a))})


def _cells_shifted(cells: list[Cell], rng: Random, severity: float) -> list[Cell] | None:
    """One cell is skipped, and the rest of its row moves up to fill the gap."""
    first = rng.choice(cells)
    rest = [cell for cell in cells if cell.row == first.row and cell.column >= first.column]
    if len(rest) < 2:
        return None
    rest.sort(key=lambda cell: cell.column)
    return _retexted(cells, dict(zip(rest, [*(c.text for c in rest[1:]), ""], strict=True)))


def _content_misread(cells: list[Cell], rng: Random, severity: float) -> list[Cell]:
    chosen = some([cell for cell in cells if cell.text], rng, severity, 0.4)
    return _retexted(cells, {cell: misread(cell.text, rng, severity) for cell in chosen})


def _wrong_digit(cells: list[Cell], rng: Random, severity: float) -> list[Cell]:
    chosen = some([c for c in cells if any(map(str.isdecimal, c.text))], rng, severity, 0.3)
    return _retexted(cells, {cell: misread(cell.text, rng, 0, digits=True) for cell in chosen})


def _content_missing(cells: list[Cell], rng: Random, severity: float) -> list[Cell]:
    return _retexted(
        cells, dict.fromkeys(some([c for c in cells if c.text], rng, severity, 0.4), "")
    )


def _on_cells(rule: _Rule) -> Callable[[Block, Random, float], Block | None]:
    def perturb(block: Block, rng: Random, severity: float) -> Block | None:
        if not block.cells or not (cells := rule(list(block.cells), rng, severity)):
            return None
        return replace(block, cells=tuple(sorted(cells, key=lambda c: (c.row, c.column))))

    return perturb


def _misclassified(block: Block, rng: Random, severity: float) -> Block:
    return replace(block, kind="text", text=" ".join(plain_text(block).split()), cells=())


RULES: dict[str, Callable[[Block, Random, float], Block | None]] = {
    "row_missing": _on_cells(_row_missing),
    "column_missing": _on_cells(_across(_row_missing)),
    "row_extra": _on_cells(_row_extra),
    "column_extra": _on_cells(_across(_row_extra)),
    "lines_merged": _on_cells(_either_way(_rows_merged)),
    "cells_merged": _on_cells(_either_way(_cells_merged)),
    "span_split": _on_cells(_span_split),
    "cells_swapped": _on_cells(_either_way(_cells_swapped)),
    "cells_shifted": _on_cells(_cells_shifted),
    "content_misread": _on_cells(_content_misread),
    "wrong_digit": _on_cells(_wrong_digit),
    "content_missing": _on_cells(_content_missing),
    "misclassified": _misclassified,
}
