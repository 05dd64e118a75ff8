"""A store's pools under fixed clusters."""

import numpy as np
import polars as pl

from pagemill.engine.diagnosis.clusters import Clusters, cluster_count, fit_clusters
from pagemill.engine.diagnosis.kmeans import FITTED_ON
from pagemill.engine.identity import digest
from pagemill.engine.recipe import Recipe
from pagemill.engine.release import Manifest, read_columns
from pagemill.engine.samples.pool import pool_parts, read_pool
from pagemill.engine.store import Store


def clusters_of(store: Store, recipe: Recipe, first: Manifest) -> Clusters:
    """Fitted once, on the training samples that Stage I had on offer, and kept for every round."""
    pool, settings = first.lineage.pool, recipe.diagnosis
    size = settings.clusters or f"for {settings.probe_samples}"
    name = f"clusters/{digest('clusters', 1, pool, size, recipe.seed)}.json"
    if not store.exists(name):
        probe = read_pool(store, pool, "split", "family").filter(split="probe")
        families = min(probe["family"].n_unique(), settings.probe_samples)
        # A pool is in the order of its ids, which are digests, so its first rows are a fair sample.
        some = next(pool_parts(store, pool)).select("split", "features").filter(split="train")
        features = some.head(FITTED_ON).collect()["features"].to_numpy()
        fitted = fit_clusters(features, settings.clusters or cluster_count(families), recipe.seed)
        store.create(name, fitted.model_dump_json(indent=1).encode())
    return Clusters.model_validate_json(store.read(name))


def clustered_pool(store: Store, pool: str, clusters: Clusters, first: Manifest) -> pl.DataFrame:
    """With each sample's `cluster`, its `uses` in Stage I, and whether it is a `resolved` one."""
    assigned = [
        clusters.assign(some["features"].to_numpy()).astype(np.int16)
        for part in pool_parts(store, pool)
        for some in part.select("features").collect().iter_slices(FITTED_ON)
    ]
    samples = read_pool(store, pool, more=("origin", "content", "added"))
    keys = _keys(samples["id"])
    taken = np.sort(_keys(pl.Series(read_columns(store, first, ["id"])["id"])).to_numpy())
    places = (np.searchsorted(taken, keys.to_numpy(), side) for side in ("right", "left"))
    resolved = pl.lit(False)
    if pool != first.lineage.pool:
        earlier = _keys(read_pool(store, first.lineage.pool, "id")["id"])
        resolved = ~pl.col("added") & pl.lit(~keys.is_in(earlier.implode()))
    return samples.with_columns(
        cluster=np.concatenate(assigned),
        uses=np.subtract(*places).astype(np.int32),
        resolved=resolved,
    )


def inherited_tasks(first: Manifest) -> dict[str, float]:
    return {task: share.planned for task, share in first.task_shares.items()}


def _keys(ids: pl.Series) -> pl.Series:
    """Ids are hexadecimal digests, and numbers match many times faster than strings."""
    return ids.str.head(15).str.to_integer(base=16)
