"""Seeded k-means, and the nearest of its centres."""

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
FITTED_ON = 100_000


def fit_centres(points: Floats, count: int, seed: int) -> Floats:
    """Fewer than `count` if there are fewer different points."""
    some = points[np.random.default_rng(seed).permutation(len(points))[:FITTED_ON]]
    narrow = some.astype(np.float32)
    count = min(count, len(np.unique(narrow, axis=0)))
    if count == 1:
        return np.asarray(some.mean(axis=0, keepdims=True))
    cv2.setRNGSeed(seed % 2**31)
    until = (cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_MAX_ITER, 50, 1e-3)
    labels = np.zeros(len(narrow), np.int32)
    _, _, centres = cv2.kmeans(narrow, count, labels, until, 5, cv2.KMEANS_PP_CENTERS)
    return centres.astype(np.float64)


def nearest(points: Floats, centres: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Each point's centre, and its distance from it."""
    closeness = 2 * points @ centres.T - (centres**2).sum(axis=1)
    labels = closeness.argmax(axis=1)
    squares = np.einsum("ij,ij->i", points, points) - closeness[np.arange(len(points)), labels]
    return labels, np.sqrt(squares.clip(min=0))


def groups(features: Floats, count: int, seed: int) -> NDArray[np.intp]:
    """A group for each row, whatever the columns measure."""
    points = (features - features.mean(axis=0)) / np.maximum(features.std(axis=0), 1e-3)
    return nearest(points, fit_centres(points, count, seed))[0]
