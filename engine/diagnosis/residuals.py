"""The student's error in each cluster of the probe, and the weight that it earns in Stage II.

WeVisDoc says only that the weights follow the residuals and are clipped. The shrinkage and the
test for weakness are ours: without them, small clusters are boosted for their noise.
"""

import math
from dataclasses import dataclass

import polars as pl

MIN_FAMILIES = 10
MAX_WEIGHT = 3.0
_Z_90 = 1.28


@dataclass(frozen=True)
class Residual:
    cluster: int
    families: int
    error: float | None  # None if no probe sample fell in the cluster
    shrunk: float | None
    weight: float


def residuals(scores: pl.DataFrame, clusters: int) -> list[Residual]:
    """`scores` has `cluster`, `family` and `error`. Views of one document count once."""
    families = scores.group_by("cluster", "family").agg(pl.col("error").mean())
    errors = {
        cluster: families.filter(cluster=cluster)["error"].sort().to_numpy()
        for cluster in range(clusters)
    }
    filled = [each for each in errors.values() if len(each)]
    total = sum(map(len, filled))
    overall = float(sum(each.sum() for each in filled)) / max(total, 1)
    within = between = 0.0
    if total > len(filled) > 1:
        within = sum(((e - e.mean()) ** 2).sum() for e in filled) / (total - len(filled))
        spread = sum(len(e) * (e.mean() - overall) ** 2 for e in filled)
        size = total - sum(len(e) ** 2 for e in filled) / total
        between = max(0.0, (spread - (len(filled) - 1) * within) / size)

    def residual(cluster: int) -> Residual:
        if not (count := len(errors[cluster])):
            return Residual(cluster, 0, None, None, 1.0)
        mean = float(errors[cluster].mean())
        trust = between / (between + within / count) if between else 0.0
        shrunk = float(overall + trust * (mean - overall))
        doubt = math.sqrt(trust * within / count + (1 - trust) ** 2 * within / total)
        weak = count >= MIN_FAMILIES and shrunk - _Z_90 * doubt > overall
        return Residual(
            cluster, count, mean, shrunk, min(shrunk / overall, MAX_WEIGHT) if weak else 1
        )

    return [residual(cluster) for cluster in range(clusters)]
