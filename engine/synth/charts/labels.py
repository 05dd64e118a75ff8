"""The words of a chart: titles, names of items and series, and the legend."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from string import ascii_uppercase

from pagemill.engine.geometry import Box
from pagemill.engine.synth.charts.canvas import LEFT, TOP, Canvas, require
from pagemill.engine.synth.charts.marks import around

Swatch = Callable[[Box, int], object]
"""Draws the sample of a series in a legend."""

_UNITS = ("%", "kg", "ms", "km", "kWh", "mm", "t", "mg/L", "MPa", "USD", "h", "GB")


def phrases(canvas: Canvas, count: int, width: float) -> list[str]:
    """Up to `count` different phrases no wider than `width`."""
    found: dict[str, str] = {}
    printed = {label.text.casefold() for label in canvas.labels}
    for _ in range(5 * count + 3):
        text = " ".join(canvas.writer.phrase(2 if width > 9 * canvas.em else 1).split())
        # A dollar would be read as maths in a cell. The length saves measuring hopeless texts.
        usable = "$" not in text and 0 < len(text) < 2.6 * width / canvas.em
        if usable and text.casefold() not in printed and canvas.width(text) <= width:
            found[text.casefold()] = text
        if len(found) == count:
            break
    return list(found.values())


def names(canvas: Canvas, count: int, width: float) -> list[str]:
    """Words where enough of them fit, else codes."""
    if len(found := phrases(canvas, count, width)) == count:
        return found
    used = {label.text[0] for label in canvas.labels}
    stem = canvas.rng.choice([letter for letter in "AGMPRSTXZ" if letter not in used] or "K")
    if "A" not in used and canvas.rng.random() < 0.4:
        return list(ascii_uppercase[:count])
    return [f"{stem}{number + 1}" for number in range(count)]


def periods(canvas: Canvas, count: int, width: float) -> list[str]:
    rng = canvas.rng
    if canvas.width("2000") < width and rng.random() < 0.7:
        last, step = rng.randint(1995, 2030), rng.choice((1, 1, 1, 2, 5))
        return [str(last - step * back) for back in reversed(range(count))]
    step = rng.choice((1, 1, 2, 5, 10))
    return [str(step * (number + 1)) for number in range(count)]


def quantity(canvas: Canvas, width: float, unit: bool = True) -> str:
    """An axis title, or nothing if none fits."""
    suffix = f" ({canvas.rng.choice(_UNITS)})" if unit and canvas.rng.random() < 0.5 else ""
    found = phrases(canvas, 1, width - len(suffix) * 0.6 * canvas.em)
    return found[0] + suffix if found and canvas.font(found[0] + suffix) else "".join(found)


def add_title(canvas: Canvas) -> None:
    if canvas.free.height < 17 * canvas.em or canvas.rng.random() > 0.45 * canvas.room:
        return
    title = canvas.writer.phrase(5)
    if canvas.width(title) * 1.15 < canvas.free.width:
        was = canvas.reserve(top=1.8 * canvas.em)
        canvas.text(title, ((was.left + was.right) / 2, was.top), TOP, scale=1.15)


def legend(canvas: Canvas, count: int, swatch: Swatch) -> list[str]:
    """Names the series in a strip of its own, where it hides no data."""
    em, free = canvas.em, canvas.free
    key = 2.2 * em
    if free.width > 1.7 * free.height and canvas.rng.random() < 0.6:
        series = names(canvas, count, free.width * 0.2)
        canvas.reserve(right=canvas.width(*series) + key + em)
        top = free.top + canvas.rng.choice((em, free.height / 2 - 0.75 * em * count))
        places = [(canvas.free.right + em, top + 1.5 * em * row) for row in range(count)]
    else:
        series = names(canvas, count, free.width / count - key - 0.7 * em)
        *starts, total = accumulate((canvas.width(n) + key + 0.7 * em for n in series), initial=0)
        require(total <= free.width)
        above = canvas.rng.random() < 0.6
        canvas.reserve(top=1.7 * em * above, bottom=1.7 * em * (not above))
        y = free.top + 0.65 * em if above else free.bottom - 0.65 * em
        places = [(free.left + (free.width - total) / 2 + start, y) for start in starts]
    for index, (name, (x, y)) in enumerate(zip(series, places, strict=True)):
        swatch(around((x + 0.9 * em, y), 0.9 * em, 0.38 * em), index)
        canvas.text(name, (x + key, y), LEFT)
    return series


def area_legend(canvas: Canvas, count: int, plain: bool = False) -> list[str]:
    return legend(canvas, count, lambda box, index: canvas.area(box.outline, index, plain=plain))


def table(
    header: Sequence[str], items: Sequence[str], columns: Sequence[Sequence[str]]
) -> list[list[str]]:
    """A row for each item, under the header unless that is blank."""
    rows = [list(row) for row in zip(items, *columns, strict=True)]
    return [list(header), *rows] if any(header) else rows
