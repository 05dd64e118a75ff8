"""Numbers that a reader can recover: whole levels of a scale, printed or lying on its lines."""

from decimal import Decimal
from random import Random
from typing import NamedTuple

from pagemill.engine.synth.charts.canvas import Canvas, require

MIN_PITCH = 8  # CSS px between lines that must be told apart


class Scale(NamedTuple):
    """Level n stands for `(first + n) * unit`."""

    unit: Decimal
    top: int  # the highest level
    major: int  # levels from one labelled tick to the next
    first: int = 0
    printed: bool = False  # values are written out; otherwise every level has a line

    def value(self, level: int) -> str:
        """Trailing zeros appear only where they are printed."""
        number = (self.first + level) * self.unit
        return f"{number if self.printed else number.normalize():f}"

    def values(self, levels: list[int]) -> list[str]:
        return [self.value(level) for level in levels]

    def ticks(self) -> dict[int, str]:
        plain = self._replace(printed=False)
        return {level: plain.value(level) for level in range(0, self.top + 1, self.major)}


def pick_scale(
    canvas: Canvas, length: float, *, printed: bool = False, least: int = 4, gap: float = 1.7
) -> Scale:
    """A scale from zero with `least` levels or more, and its labels `gap` ems apart or more."""
    rng = canvas.rng
    power = Decimal(10) ** rng.choice((-2, -1, -1, 0, 0, 0, 0, 1))
    options = [
        Scale(power * unit, major * ticks, major, printed=printed)
        for unit, major in (
            ((1, 20), (1, 50), (1, 100)) if printed else ((1, 1), (2, 1), (5, 1), (1, 2), (5, 2))
        )
        for ticks in range(3, 9)
        if length / ticks >= gap * canvas.em
        and (printed or least <= major * ticks <= length / MIN_PITCH)
    ]
    require(bool(options))
    return rng.choice(options)


def walk(rng: Random, count: int, low: int, high: int) -> list[int]:
    """Levels with a trend and noise, as measurements have."""
    start, end, noise = rng.uniform(low, high), rng.uniform(low, high), 0.17 * (high - low) + 0.3
    line = (start + (end - start) * step / max(count - 1, 1) for step in range(count))
    return [min(high, max(low, round(rng.gauss(level, noise)))) for level in line]


def apportion(total: int, weights: list[float], least: int = 0) -> list[int]:
    """Whole parts that sum to `total`, by largest remainder."""
    spare = total - least * len(weights)
    require(spare >= 0)
    exact = [spare * weight / sum(weights) for weight in weights]
    parts = [int(share) for share in exact]
    by_remainder = sorted(range(len(parts)), key=lambda index: parts[index] - exact[index])
    for index in by_remainder[: spare - sum(parts)]:
        parts[index] += 1
    return [least + part for part in parts]


def amounts(rng: Random, parts: list[int]) -> list[str]:
    """Whole numbers as they are, or as tenths or hundredths."""
    unit = Decimal(10) ** rng.choice((0, 0, 0, -1, -2))
    return [f"{part * unit:f}" for part in parts]
