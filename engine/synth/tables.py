"""Random cell grids: labelled rows of figures, some with grouped columns or grouped rows."""

from random import Random

from pagemill.engine.document import Cell
from pagemill.engine.synth.grammar import expand, pattern, phrase


def draw_cells(rng: Random, rows: int, columns: int) -> tuple[Cell, ...]:
    """A grid with that many rows and columns of values, beside their labels."""
    stubs = 2 if rows >= 4 and rng.random() < 0.3 else 1
    depth = 2 if columns >= 2 and rng.random() < 0.35 else 1
    cells = [Cell(0, 0, phrase(rng, "<stub_label>"), rowspan=depth, colspan=stubs)]
    if depth == 2:
        for start, span, label in _groups(rng, columns):
            cells.append(Cell(0, stubs + start, label, colspan=span))
    if stubs == 2:
        for start, span, label in _groups(rng, rows):
            cells.append(Cell(depth + start, 0, label, rowspan=span))
    for row, label in enumerate(_labels(rng, pattern(rng, "row_label"), rows), depth):
        cells.append(Cell(row, stubs - 1, label))
    for column, label in enumerate(_labels(rng, "<measure>", columns), stubs):
        cells.append(Cell(depth - 1, column, label))
        values = pattern(rng, "value")
        for row in range(depth, depth + rows):
            cells.append(Cell(row, column, "" if rng.random() < 0.03 else expand(rng, values)))
    return tuple(sorted(cells, key=lambda cell: (cell.row, cell.column)))


def _groups(rng: Random, count: int) -> list[tuple[int, int, str]]:
    """The start, span and label of one or two groups that share `count` rows or columns."""
    first = rng.randint(2, count - 2) if count >= 4 else count
    labels = _labels(rng, pattern(rng, "group_label"), 2)
    groups = [(0, first, labels[0]), (first, count - first, labels[1])]
    return [group for group in groups if group[1]]


def _labels(rng: Random, kind: str, count: int) -> list[str]:
    labels: list[str] = []
    while len(labels) < count:
        if (label := phrase(rng, kind)) not in labels:
            labels.append(label)
    return labels
