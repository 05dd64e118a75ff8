"""Random cell grids: measurements, statements that add up, prose and maths."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import Literal

from pagemill.engine.document import Cell
from pagemill.engine.synth.text import Writer

TableKind = Literal["data", "financial", "text", "maths"]

_STATEMENTS = (("assets", "holdings"), ("debts", "equity"), ("revenue",), ("costs",))
_TRIES = 6  # for a label that the table does not have yet


def draw_cells(
    rng: Random, writer: Writer, rows: int, columns: int, kind: TableKind = "data"
) -> tuple[Cell, ...]:
    """A full grid with that many rows and columns of values, beside their labels."""
    if rows < 1 or columns < 1:
        raise ValueError(f"A table needs a row and a column, not {rows} by {columns}")
    if kind == "financial":
        cells = _statement(rng, writer, rows, columns)
    else:
        cells = _listing(rng, writer, rows, columns, kind)
    return tuple(sorted(cells, key=lambda cell: (cell.row, cell.column)))


def _listing(rng: Random, writer: Writer, rows: int, columns: int, kind: str) -> Iterator[Cell]:
    stubs = 2 if rows >= 4 and rng.random() < 0.3 else 1
    levels = [[(0, columns)]] if columns >= 4 and rng.random() < 0.1 else []
    if columns >= 2 and kind != "text" and (levels or rng.random() < 0.4):
        levels.append(_groups(rng, columns))
    depth = len(levels) + 1
    corner = "" if rng.random() < 0.15 else writer.label("<stub_label>")
    yield Cell(0, 0, corner, rowspan=depth, colspan=stubs)

    heads = _labels(writer, "<phrase2>" if kind == "text" else "<column_label>", columns)
    if kind == "maths":
        heads = [writer.say("<symbol>") if rng.random() < 0.5 else head for head in heads]
    alone = set()  # columns outside any group, whose head takes the group's row as well
    for row, groups in enumerate(levels):
        for (start, span), label in _named(rng, writer, groups):
            if span == 1:
                alone.add(start)
            else:
                yield Cell(row, stubs + start, label, colspan=span)
    for column, head in enumerate(heads):
        span = 2 if column in alone else 1
        yield Cell(depth - span, stubs + column, head, rowspan=span)

    if stubs == 2:
        for (start, span), label in _named(rng, writer, _groups(rng, rows)):
            yield Cell(depth + start, 0, label, rowspan=span)
    for row, label in enumerate(_labels(writer, _pattern(rng, writer, "row_label"), rows), depth):
        yield Cell(row, stubs - 1, label)

    gaps, blank = rng.choice((0, 0, 0.04, 0.15)), rng.choice(("", "", "–", "-"))
    merges = rng.choice((0, 0, 0, 0.15))
    for column in range(columns):
        if kind == "text":
            values = "<short>" if column == columns - 1 else f"<phrase{rng.randint(1, 5)}>"
        else:
            maths = kind == "maths" and (column == 0 or rng.random() < 0.4)
            values = _pattern(rng, writer, "maths_value" if maths else "value")
        row = 0
        while row < rows:
            # Only every other column merges, so that each row keeps cells of its own.
            span = min(rng.randint(2, 3), rows - row) if column % 2 and rng.random() < merges else 1
            text = blank if rng.random() < gaps else writer.label(values)
            yield Cell(depth + row, stubs + column, text, rowspan=span)
            row += span


def _statement(rng: Random, writer: Writer, rows: int, columns: int) -> Iterator[Cell]:
    """Sections of items, each with its sum, then the sum of those. All count towards `rows`."""
    year = rng.randint(2009, 2026)
    depth = 2 if columns >= 2 and rng.random() < 0.4 else 1
    yield Cell(0, 0, rng.choice(("", writer.term("item"))), rowspan=depth)
    if depth == 2:
        yield Cell(0, 1, writer.term("amount"), colspan=columns)
    yield from (Cell(depth - 1, 1 + back, str(year - back)) for back in range(columns))

    places, scale = rng.choice((0, 0, 1, 2)), 10 ** rng.randint(3, 7)
    negative, zero = rng.choice(("({})", "-{}")), rng.choice(("–", "-", ""))

    def line(row: int, label: str, amounts: Sequence[int]) -> Iterator[Cell]:
        yield Cell(row, 0, label)
        for column, amount in enumerate(amounts, 1):
            text = f"{abs(amount) / 10**places:,.{places}f}"
            yield Cell(
                row, column, negative.format(text) if amount < 0 else text if amount else zero
            )

    def item() -> list[int]:
        size = scale * rng.lognormvariate(0, 1) * (-0.1 if rng.random() < 0.1 else 1)
        return [round(size * rng.uniform(0.7, 1.3)) * (rng.random() > 0.04) for _ in range(columns)]

    count = min(len(_STATEMENTS) + 2, (rows - 1) // 6) if rows >= 11 else 0
    start = rng.choice((0, 2, 4)) if count <= 2 else 0
    keys = [key for statement in _STATEMENTS for key in statement][start:]
    items: list[list[int]] = []
    row = depth
    if count < 2:
        _, labels = _accounts(rng, writer, rng.choice(keys), max(1, rows - 1))
        items = [item() for _ in labels]
        for row, (label, amounts) in enumerate(zip(labels, items, strict=True), depth):
            yield from line(row, label, amounts)
        row += 1
    for section in range(count if count >= 2 else 0):
        size = (rows - 1 + section) // count - 2
        head, labels = _accounts(rng, writer, keys[section], size)
        yield Cell(row, 0, head, colspan=columns + 1)
        for offset, label in enumerate(labels, 1):
            items.append(item())
            yield from line(row + offset, label, items[-1])
        yield from line(row + size + 1, writer.term("subtotal"), _sums(items[-size:]))
        row += size + 2
    if rows > 1:
        yield from line(row, writer.term("total"), _sums(items))


def _accounts(rng: Random, writer: Writer, key: str, count: int) -> tuple[str, list[str]]:
    """A section's head and items. Phrases stand in past the end of the writer's list."""
    known = writer.rules.get(key)
    head, *names = known if isinstance(known, list) else ["<phrase2>"]
    chosen = sorted(rng.sample(range(len(names)), min(count, len(names))))
    labels = [writer.label(names[place]) for place in chosen]
    return writer.label(head), labels + _labels(writer, "<phrase2>", count - len(labels))


def _sums(items: Sequence[Sequence[int]]) -> list[int]:
    return [sum(column) for column in zip(*items, strict=True)]


def _groups(rng: Random, count: int) -> list[tuple[int, int]]:
    """The start and span of the groups that share `count` rows or columns."""
    groups, start = [], 0
    while start < count:
        span = min(rng.randint(2, max(2, min(5, count // 2))), count - start)
        groups.append((start, span))
        start += span
    return groups


def _named(
    rng: Random, writer: Writer, groups: Sequence[tuple[int, int]]
) -> Iterator[tuple[tuple[int, int], str]]:
    labels = _labels(writer, _pattern(rng, writer, "group_label"), len(groups))
    return zip(groups, labels, strict=True)


def _pattern(rng: Random, writer: Writer, rule: str) -> str:
    """One of a rule's alternatives, unexpanded, for texts that must be alike."""
    alternatives = writer.rules[rule]
    return f"<{rule}>" if callable(alternatives) else rng.choice(alternatives)


def _labels(writer: Writer, template: str, count: int) -> list[str]:
    """All different: numbered once the template has no new ones to give."""
    labels: dict[str, None] = {}
    while len(labels) < count:
        tries = (writer.label(template) for _ in range(_TRIES))
        fresh = next((label for label in tries if label not in labels), None)
        labels[fresh or f"{writer.label(template)} {len(labels) + 1}"] = None
    return list(labels)
