"""Spots on a page that can be found again at another size, each with a 64-bit code.

A spot is a peak of the Hessian's determinant over position and scale (Lindeberg, 1998), at about
the size of a word. Its code is the signs of the low frequencies of the ink around it. Pages are
upright, so nothing is spent on invariance to rotation.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.images import Pixels

LANDMARK = np.dtype([("code", "<u8"), ("xy", "<f4", 2)])
Landmarks = NDArray[np.void]
Plane = NDArray[Any]

_MOST = 512
_OCTAVES = 3
_STEPS = 3  # scales in an octave
_SIGMA = 1.6  # of an octave's first scale, in its own pixels
_FAINTEST = 0.5  # the weakest peak, in grey levels
_REACH = 8  # half the side of the patch that is coded, in sigmas
_SAMPLES = 20  # along each side of the patch
_CELL = 128  # pixels
_CLOSE = 18  # bits that may differ between two codes of one spot
_FEWEST_MATCHES = 3
_LEAST_MATCHED = 0.03  # of the landmarks; chance lines up a few between any two pages of text
_MATCHES_FOR_STRETCH = 20

_GRID = (np.arange(_SAMPLES, dtype=np.float32) + 0.5) / _SAMPLES
# Tapered, because the rim of a patch moves most under skew or an error in scale.
_WAVES = np.cos(np.pi * np.arange(1, 9)[:, None] * _GRID) * np.sin(np.pi * _GRID) ** 0.5
_WAVES = (_WAVES - _WAVES.mean(axis=1, keepdims=True)).astype(np.float32)


def find_landmarks(ink: Pixels) -> Landmarks:
    """The best first, so that any prefix is a fair sample of the page."""
    found, strengths = [np.empty(0, LANDMARK)], [np.empty(0)]
    base: Plane = cv2.GaussianBlur(cv2.pyrDown(ink).astype(np.float32), (0, 0), 1.5)
    sigmas = _SIGMA * 2 ** (np.arange(_STEPS + 2) / _STEPS)
    for octave in range(1, _OCTAVES + 1):
        levels = [base]
        for added in np.sqrt(np.diff(sigmas**2)):
            levels.append(cv2.GaussianBlur(levels[-1], (0, 0), added))
        responses = np.stack([_blobs(*pair) for pair in zip(levels, sigmas, strict=True)])
        for step in range(1, _STEPS + 1):
            xy, offset, strength = _peaks(responses[step - 1 : step + 2])
            if len(xy):
                marks = np.empty(len(xy), LANDMARK)
                marks["xy"] = xy * 2**octave
                marks["code"] = _codes(levels[step - 1], xy, sigmas[step] * 2 ** (offset / _STEPS))
                found.append(marks)
                strengths.append(strength * sigmas[step] ** 0.5 * 2 ** (octave / 2))
        base = levels[_STEPS][::2, ::2]
    return _spread(np.concatenate(found), np.concatenate(strengths))


def align(a: Landmarks, b: Landmarks) -> Plane | None:
    """The affine map from the first page's pixels to the second's, if enough landmarks agree."""
    fewest = max(_FEWEST_MATCHES, _LEAST_MATCHED * min(len(a), len(b)))
    if min(len(a), len(b)) < fewest:
        return None
    distances = np.bitwise_count(a["code"][:, None] ^ b["code"])
    nearest = distances.argmin(axis=1)
    mutual = distances.argmin(axis=0)[nearest] == np.arange(len(a))
    matched = mutual & (distances.min(axis=1) <= _CLOSE)
    if matched.sum() < fewest:
        return None
    here, there = a["xy"][matched], b["xy"][nearest[matched]]
    warp, agree = cv2.estimateAffinePartial2D(here, there, ransacReprojThreshold=5, maxIters=500)
    if warp is None or agree.sum() < fewest:
        return None
    if agree.sum() >= _MATCHES_FOR_STRETCH:
        # Landmarks along a single line of text leave the freer fit undetermined.
        freer, more = cv2.estimateAffine2D(here, there, ransacReprojThreshold=5, maxIters=500)
        if more.sum() > 1.05 * agree.sum():
            warp = freer
    return np.asarray(warp) if 1 / 16 < np.linalg.det(warp[:, :2]) < 16 else None


def _blobs(level: Plane, sigma: float) -> Plane:
    xx = cv2.Sobel(level, -1, 2, 0, ksize=1)
    yy = cv2.Sobel(level, -1, 0, 2, ksize=1)
    xy = cv2.Sobel(level, -1, 1, 1, ksize=3, scale=0.25)
    return np.asarray((xx * yy - xy * xy) * float(sigma) ** 4)


def _peaks(scales: Plane) -> tuple[Plane, Plane, Plane]:
    """The middle scale's peaks: their places, their offsets in scale and their strengths."""
    middle = scales[1]
    around = cv2.dilate(scales.max(axis=0), np.ones((3, 3), np.uint8))
    peak = ((middle >= around) & (middle > _FAINTEST**2))[1:-1, 1:-1]
    y, x = (index + 1 for index in np.unravel_index(np.flatnonzero(peak), peak.shape))
    best = np.argsort(-middle[y, x], kind="stable")[:_MOST]
    y, x = y[best], x[best]
    top = middle[y, x]

    def vertex(before: Plane, after: Plane) -> Plane:
        return np.asarray((after - before) / np.maximum(2 * (2 * top - before - after), 1e-6))

    across = x + vertex(middle[y, x - 1], middle[y, x + 1])
    down = y + vertex(middle[y - 1, x], middle[y + 1, x])
    return np.stack([across, down], axis=1), vertex(scales[0, y, x], scales[2, y, x]), np.sqrt(top)


def _codes(level: Plane, xy: Plane, sigmas: Plane) -> NDArray[np.uint64]:
    steps = (2 * _GRID - 1) * _REACH * sigmas[:, None]
    x = np.tile(xy[:, :1] + steps, _SAMPLES).astype(np.float32)
    y = np.repeat(xy[:, 1:] + steps, _SAMPLES, axis=1).astype(np.float32)
    patches = cv2.remap(level, x, y, cv2.INTER_LINEAR).reshape(-1, _SAMPLES, _SAMPLES)
    signs = (_WAVES @ patches @ _WAVES.T > 0).reshape(-1, 64)
    return np.packbits(signs, axis=1).view("<u8")[:, 0]


def _spread(marks: Landmarks, strengths: Plane) -> Landmarks:
    """Marks down crowded spots, or a picture or a letterhead would take every place."""
    cells = (marks["xy"] // _CELL) @ (1, 1024)
    order = np.lexsort((-strengths, cells))
    rank = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return marks[order[np.argsort(-strengths[order] / np.sqrt(1 + rank), kind="stable")[:_MOST]]]
