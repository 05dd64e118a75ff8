"""Compares two checkpoints on the same samples, with the family as the unit of evidence."""

import math

import polars as pl
from pydantic import BaseModel


class Gain(BaseModel):
    families: int
    gain: float | None  # the fall in error, averaged within each family and then over them
    interval: tuple[float, float] | None  # Student's, at 95%; None under two families

    @property
    def clear(self) -> bool:
        return self.interval is not None and self.interval[0] > 0


def compare(before: pl.DataFrame, after: pl.DataFrame) -> Gain:
    """Each has `id`, `family` and `error`. Only the samples in both count."""
    from scipy.special import stdtrit  # SciPy is slow to import

    pairs = before.select("id", "family", "error").join(after.select("id", later="error"), on="id")
    falls = pairs.group_by("family").agg(fall=(pl.col("error") - pl.col("later")).mean())
    gains = falls["fall"].sort().to_numpy()
    if (count := len(gains)) < 2:
        return Gain(families=count, gain=float(gains[0]) if count else None, interval=None)
    mean = float(gains.mean())
    reach = float(stdtrit(count - 1, 0.975) * gains.std(ddof=1)) / math.sqrt(count)
    return Gain(families=count, gain=mean, interval=(mean - reach, mean + reach))
