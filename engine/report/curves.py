"""A training's losses as a curve of bounded size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pagemill.engine.checkpoint import Step

MOST_POINTS = 240


@dataclass(frozen=True)
class Curve:
    """Places are percentages of the plot, from its top left."""

    line: list[tuple[float, float]]
    band: list[tuple[float, float]]  # around the least and the greatest loss of each point's steps
    steps: list[tuple[float, int]]  # the ticks, each with its place
    losses: list[tuple[float, float]]
    steps_per_point: int
    first: float
    last: float


def loss_curve(steps: Sequence[Step]) -> Curve | None:
    """A point is the loss for each token over its steps, which is not the mean of their losses."""
    rows = [(n, each.loss, each.supervised_tokens or 1) for n, each in enumerate(steps, 1)]
    if not (rows := [row for row in rows if math.isfinite(row[1])]):
        return None
    size = math.ceil(len(rows) / MOST_POINTS)
    lots = [np.array(rows[start : start + size]).T for start in range(0, len(rows), size)]
    means = [float(np.average(losses, weights=tokens)) for _, losses, tokens in lots]
    # The scale follows the line: one wild step would flatten it.
    ticks = _ticks(min(0, *means), max(0, *means))

    def across(step: float) -> float:
        return round(100 * (step - 1) / (len(steps) - 1), 2) if len(steps) > 1 else 50

    def down(loss: float) -> float:
        return round(float(np.clip(100 * (ticks[-1] - loss) / (ticks[-1] - ticks[0]), 0, 100)), 2)

    places = [across(float(numbers.mean())) for numbers, _, _ in lots]
    upper = [(x, down(lot[1].max())) for x, lot in zip(places, lots, strict=True)]
    lower = [(x, down(lot[1].min())) for x, lot in zip(places, lots, strict=True)]
    marked = [1, *(int(n) for n in _ticks(0, len(steps)) if 1 < n <= len(steps) and n % 1 == 0)]
    return Curve(
        line=list(zip(places, map(down, means), strict=True)),
        band=upper + lower[::-1] if size > 1 else [],
        steps=[(across(step), step) for step in marked],
        losses=[(down(loss), loss) for loss in ticks],
        steps_per_point=size,
        first=means[0],
        last=means[-1],
    )


def _ticks(low: float, high: float) -> list[float]:
    """Up to seven round values that span the range."""
    span = high - low or 1
    unit = 10.0 ** math.floor(math.log10(span / 5))
    gap = next(each * unit for each in (1, 2, 5, 10, 20) if span <= 5 * each * unit)
    return [n * gap for n in range(math.floor(low / gap), math.ceil((low + span) / gap) + 1)]
