"""Fixed visual-structural clusters: fitted on training samples, then applied to all."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

from pagemill.engine.diagnosis.descriptions import NOVEL, describe_clusters
from pagemill.engine.diagnosis.features import FEATURES
from pagemill.engine.diagnosis.kmeans import Floats, fit_centres, nearest
from pagemill.engine.identity import digest

FAMILIES_PER_CLUSTER = 30  # in the probe
MOST_CLUSTERS = 64
_FAMILIAR = 0.99  # the share of the training samples that are not novel
_LEAST_REACH = 1.0  # nothing is novel within about one unit of a centre, however alike the rest


class Clusters(BaseModel, frozen=True):
    mean: list[float]
    scale: list[float]
    centres: list[list[float]]  # of (features - mean) / scale
    reach: float  # a sample farther than this from every centre is novel
    descriptions: list[str]  # of each centre, then of the novel bucket

    @property
    def version(self) -> str:
        return digest(self.mean, self.scale, self.centres, self.reach)

    @property
    def novel(self) -> int:
        return len(self.centres)

    def place(self, features: ArrayLike) -> Floats:
        """Features that were added after the clusters were fitted are ignored."""
        known = np.atleast_2d(np.asarray(features, np.float64))[:, : len(self.mean)]
        return np.asarray((known.reshape(-1, len(self.mean)) - self.mean) / self.scale)

    def assign(self, features: ArrayLike) -> NDArray[np.intp]:
        labels, distances = nearest(self.place(features), np.array(self.centres))
        return np.where(distances > self.reach, self.novel, labels)

    def distances(self, features: ArrayLike) -> Floats:
        return nearest(self.place(features), np.array(self.centres))[1]


def cluster_count(probe_families: int) -> int:
    return min(max(round(probe_families / FAMILIES_PER_CLUSTER), 2), MOST_CLUSTERS)


def fit_clusters(features: ArrayLike, count: int, seed: int) -> Clusters:
    rows = np.asarray(features, np.float64)
    known = FEATURES[: rows.shape[1]]
    mean = rows.mean(axis=0)
    spread = np.maximum(rows.std(axis=0), [feature.unit for feature in known])
    # Each half has the same say, however many features describe it.
    halves = [feature.half for feature in known]
    scale = spread * np.sqrt([halves.count(half) for half in halves])
    points = (rows - mean) / scale
    centres = fit_centres(points, count, seed)
    labels, distances = nearest(points, centres)
    centres = centres[np.argsort(-np.bincount(labels, minlength=len(centres)), kind="stable")]
    return Clusters(
        mean=mean.tolist(),
        scale=scale.tolist(),
        centres=centres.tolist(),
        reach=max(float(np.quantile(distances, _FAMILIAR, method="higher")) + 1e-6, _LEAST_REACH),
        descriptions=[*describe_clusters(centres * scale + mean, mean, spread), NOVEL],
    )
