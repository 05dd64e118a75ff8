"""Where two tables differ: in rows and columns, in how their cells relate, or in content."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pagemill.engine.document import Block, Cell
from pagemill.engine.judging.differences_text import edits, explained, quoted, tokens_of
from pagemill.engine.judging.labels import Finding

_SHORT = 12  # characters of a cell that is quoted whole


class _Entry(NamedTuple):
    down: int
    across: int
    tokens: list[str]
    source: str

    @property
    def text(self) -> str:
        return "".join(self.tokens)


_Grid = dict[tuple[int, int], _Entry]


def table_errors(truth: Sequence[Cell], given: Sequence[Cell]) -> Iterator[Finding]:
    right, other = _grid(truth), _grid(given)
    shapes = [_lines(right, axis) for axis in (0, 1)], [_lines(other, axis) for axis in (0, 1)]
    reshaped = False
    for name, ours, theirs in zip(("row", "column"), *shapes, strict=True):
        if len(ours) != len(theirs):
            reshaped = True
            yield Finding("grid", _miscounted(name, ours, theirs))
    places = sorted(right.keys() | other.keys())
    respanned = [
        p for p in places if p not in right or p not in other or right[p][:2] != other[p][:2]
    ]
    if reshaped or respanned:
        if not reshaped:
            yield _respanned(respanned[0], right, other)
        # The cells no longer pair by place, so only text that is nowhere in the other is wrong.
        yield from _strange(other, right, "adds")
        if not reshaped:
            yield from _strange(right, other, "lacks")
        return
    changed = [place for place in places if right[place].text != other[place].text]
    displaced = Counter(right[place].text for place in changed)
    moved = [place for place in changed if other[place].text and other[place].text in displaced]
    if moved:
        yield Finding(
            "cells", f"{quoted(other[moved[0]].tokens)} does not belong in {_at(moved[0])}"
        )
    lost = displaced - Counter(other[place].text for place in changed)
    for place in changed:
        true, read = right[place], other[place]
        if true.text in lost and true.text and (not read.text or place in moved):
            yield Finding("content", f"{_at(place)}: lacks {quoted(true.tokens)}")
        elif read.text and place not in moved:
            found = edits(true.tokens, read.tokens)
            error = explained(found, true.source, read.source)[0]
            if true.text and max(len(true.source), len(read.source)) <= _SHORT:
                error = f'"{read.source}" should be "{true.source}"'
            yield Finding("content", f"{_at(place)}: {error}")


def _grid(cells: Sequence[Cell]) -> _Grid:
    """Without the rows and columns in which no cell starts or ends, since no print shows them."""
    rows = _ranks({edge for cell in cells for edge in (cell.row, cell.row + cell.rowspan)})
    columns = _ranks({edge for cell in cells for edge in (cell.column, cell.column + cell.colspan)})
    return {
        (rows[cell.row], columns[cell.column]): _Entry(
            rows[cell.row + cell.rowspan] - rows[cell.row],
            columns[cell.column + cell.colspan] - columns[cell.column],
            # A lone dash or dot is a cell's whole content, although a text would call it a bullet.
            tokens_of([Block("", "text", cell.text)]) or ["•"] * bool(cell.text.strip()),
            cell.text,
        )
        for cell in cells
    }


def _ranks(edges: set[int]) -> dict[int, int]:
    return {edge: rank for rank, edge in enumerate(sorted(edges))}


def _lines(grid: _Grid, axis: int) -> list[str]:
    """The text of each row, or of each column."""
    lines = [""] * max((place[axis] + entry[:2][axis] for place, entry in grid.items()), default=0)
    for place in sorted(grid):
        lines[place[axis]] += grid[place].text
    return lines


def _miscounted(name: str, ours: list[str], theirs: list[str]) -> str:
    longer, shorter = sorted((ours, theirs), key=len, reverse=True)
    if len(longer) == len(shorter) + 1:
        n = next((n for n, line in enumerate(shorter) if line != longer[n]), len(shorter))
        if longer[n + 1 :] == shorter[n:]:
            return f"{name} {n + 1} is {'missing' if longer is ours else 'extra'}"
    return f"has {len(theirs)} {name}{'s' * (len(theirs) != 1)}, not {len(ours)}"


def _respanned(place: tuple[int, int], right: _Grid, other: _Grid) -> Finding:
    if place not in right or place not in other:
        return Finding("grid", f"{_at(place)} is {'missing' if place in right else 'extra'}")
    ours, theirs = right[place], other[place]
    if ours.across != theirs.across:
        return Finding("cells", f"{_at(place)} is {theirs.across} wide, not {ours.across}")
    return Finding("cells", f"{_at(place)} is {theirs.down} tall, not {ours.down}")


def _strange(grid: _Grid, other: _Grid, verb: str) -> Iterator[Finding]:
    known = "".join(entry.text for entry in other.values())
    for place in sorted(grid):
        if tokens := [token for token in grid[place].tokens if token not in known]:
            yield Finding("content", f"{verb} {quoted(tokens[:1])}")
            return


def _at(place: tuple[int, int]) -> str:
    return f"row {place[0] + 1} column {place[1] + 1}"
