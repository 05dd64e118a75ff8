"""The student's error in each cluster of the probe.

WeVisDoc says only that the weights follow the residuals and are clipped. The shrinkage and the
test for weakness are ours: without them, small clusters are boosted for their noise.
"""

import math

import polars as pl
from pydantic import BaseModel

Z_WEAK = 1.28  # one-sided, at 90%
Z_INTERVAL = 1.96


class Residual(BaseModel):
    families: int = 0
    error: float | None = None  # None if no probe sample fell in the cluster
    shrunk: float | None = None
    interval: tuple[float, float] | None = None  # 95%, around `shrunk`
    weak: bool = False


def by_family(scores: pl.DataFrame, column: str = "error") -> pl.DataFrame:
    """One `error` for each family in each cluster, so that views of one document count once."""
    known = scores.drop_nulls(column)
    means = known.group_by("cluster", "family").agg(error=pl.col(column).cast(pl.Float64).mean())
    return means.sort("cluster", "error")  # sums must not depend on the order of the groups


def residuals(
    scores: pl.DataFrame, clusters: int, column: str = "error"
) -> tuple[float | None, list[Residual]]:
    """The mean over all families, and each cluster's, shrunk towards it."""
    families = by_family(scores, column)
    errors = [families.filter(cluster=n)["error"].to_numpy() for n in range(clusters)]
    filled = [each for each in errors if len(each)]
    if not (total := sum(map(len, filled))):
        return None, [Residual() for _ in errors]
    overall = float(sum(each.sum() for each in filled)) / total
    within = between = 0.0
    if total > len(filled):
        within = sum(((e - e.mean()) ** 2).sum() for e in filled) / (total - len(filled))
    if total > len(filled) > 1:
        spread = sum(len(e) * (e.mean() - overall) ** 2 for e in filled)
        size = total - sum(len(e) ** 2 for e in filled) / total
        between = max(0.0, (spread - (len(filled) - 1) * within) / size)

    def residual(cluster: int) -> Residual:
        if not (count := len(errors[cluster])):
            return Residual()
        mean = float(errors[cluster].mean())
        trust = between / (between + within / count) if between > 1e-12 else 0.0
        shrunk = float(overall + trust * (mean - overall))
        doubt = math.sqrt(trust * within / count + (1 - trust) ** 2 * within / total)
        reach = Z_INTERVAL * doubt
        known = total > len(filled)  # one family in each cluster says nothing of the noise
        return Residual(
            families=count,
            error=mean,
            shrunk=shrunk,
            interval=(max(0.0, shrunk - reach), min(1.0, shrunk + reach)) if known else None,
            weak=shrunk - Z_WEAK * doubt > overall,
        )

    return overall, [residual(cluster) for cluster in range(clusters)]
