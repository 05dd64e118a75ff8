"""What the student's errors say: the weight of each cluster, and the hard training samples."""

from dataclasses import asdict

import numpy as np
import polars as pl
from pydantic import BaseModel

from pagemill.engine.diagnosis.clusters import Clusters, fit_clusters
from pagemill.engine.diagnosis.residuals import residuals
from pagemill.engine.recipe import Recipe
from pagemill.engine.samples.pool import read_pool
from pagemill.engine.store import Store


class Finding(BaseModel):
    cluster: int
    description: str
    families: int  # in the probe
    error: float | None
    shrunk: float | None
    weight: float


class Diagnosis(BaseModel):
    checkpoint: str
    clusters: list[Finding]
    probe_samples: int
    mined_samples: int
    hard: list[str]


class Score(BaseModel):
    checkpoint: str
    samples: int
    error: float | None  # None if no sample is in `eval`


def clustered_pool(store: Store, pool: str, recipe: Recipe) -> tuple[pl.DataFrame, Clusters]:
    samples = read_pool(store, pool)
    features = np.stack(samples["features"].to_list())
    train = (samples["split"] == "train").to_numpy()
    clusters = fit_clusters(features[train], recipe.diagnosis.clusters, recipe.seed)
    return samples.with_columns(cluster=clusters.assign(features)), clusters


def diagnose(
    checkpoint: str, scored: pl.DataFrame, clusters: Clusters, hard_error: float
) -> Diagnosis:
    """The probe weighs the clusters; hard examples come only from `train` (WeVisDoc 3.3)."""
    probe, mined = scored.filter(split="probe"), scored.filter(split="train")
    return Diagnosis(
        checkpoint=checkpoint,
        clusters=[
            Finding(description=clusters.description(each.cluster), **asdict(each))
            for each in residuals(probe, len(clusters.centres))
        ],
        probe_samples=len(probe),
        mined_samples=len(mined),
        hard=sorted(mined.filter(pl.col("error") >= hard_error)["id"]),
    )
