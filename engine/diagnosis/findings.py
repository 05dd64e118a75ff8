"""What the student's errors say: the weight of each cluster, and the hard training samples."""

from dataclasses import asdict

import numpy as np
import polars as pl
from pydantic import BaseModel

from pagemill.engine.diagnosis.clusters import FITTED_ON, Clusters, fit_clusters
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
    described = read_pool(store, pool, "split", "features")
    # The pool is in the order of its ids, which are digests, so its first rows are a fair sample.
    train = (described["split"] == "train").arg_true().head(FITTED_ON)
    some = described["features"].gather(train).to_numpy().astype(np.float64)
    clusters = fit_clusters(some, recipe.diagnosis.clusters, recipe.seed)
    parts = described.iter_slices(FITTED_ON)
    assigned = np.concatenate([clusters.assign(part["features"].to_numpy()) for part in parts])
    del described
    return read_pool(store, pool).with_columns(cluster=assigned), clusters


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
