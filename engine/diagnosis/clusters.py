"""Fixed visual-structural clusters: fitted on training samples, then applied to all."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.diagnosis.features import FEATURES

Floats = NDArray[np.float64]
FITTED_ON = 100_000


@dataclass(frozen=True)
class Clusters:
    mean: Floats
    spread: Floats
    centres: Floats  # in standard deviations from the mean

    def assign(self, features: Floats) -> NDArray[np.intp]:
        points = (features - self.mean) / self.spread
        # The nearest centre, without the term that is the same for all of them.
        closeness = 2 * points @ self.centres.T - (self.centres**2).sum(axis=1)
        return np.asarray(closeness.argmax(axis=1))

    def description(self, cluster: int) -> str:
        centre = self.centres[cluster]
        marked = [n for n in np.argsort(-np.abs(centre))[:3] if abs(centre[n]) > 0.3]
        return ", ".join(FEATURES[n][int(centre[n] > 0)] for n in marked) or "typical"


def fit_clusters(features: Floats, count: int, seed: int) -> Clusters:
    mean, spread = features.mean(axis=0), np.maximum(features.std(axis=0), 1e-3)
    some = np.random.default_rng(seed).permutation(len(features))[:FITTED_ON]
    points = ((features[some] - mean) / spread).astype(np.float32)
    count = min(count, len(np.unique(points, axis=0)))
    if count == 1:
        return Clusters(mean, spread, np.zeros((1, len(mean))))
    cv2.setRNGSeed(seed % 2**31)
    until = (cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_MAX_ITER, 50, 1e-3)
    labels = np.zeros(len(points), np.int32)
    _, _, centres = cv2.kmeans(points, count, labels, until, 5, cv2.KMEANS_PP_CENTERS)
    return Clusters(mean, spread, centres.astype(np.float64))
