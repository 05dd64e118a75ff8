"""Lays one page's ink over another's, and looks for a place where they differ."""

from typing import NamedTuple

import cv2
import numpy as np

from pagemill.engine.images import Pixels
from pagemill.engine.ingest.landmarks import Landmarks, Plane

_CLOSE = 18  # bits that may differ between the codes of one landmark
_FEWEST_MATCHES = 5
_RIM = 0.03


class Tracing(NamedTuple):
    ink: Pixels
    shaded: Pixels  # 1 where the ground is not bare paper, at a lower resolution
    landmarks: Landmarks
    bilevel: bool


def coincide(a: Tracing, b: Tracing) -> bool:
    m = measure(a, b)
    return m is not None and m[0] > 0.7 and m[1] < 0.3 and m[3] < 0.5


def measure(a, b):
    warp = _align(a.landmarks, b.landmarks)
    if warp is None:
        return None
    size = a.ink.shape[::-1]

    def move(plane, flags=cv2.INTER_LINEAR):
        return cv2.warpAffine(plane, warp, size, flags=flags | cv2.WARP_INVERSE_MAP)

    inner_a, inner_b = _inner(a.ink), _inner(b.ink)
    seen = inner_a & move(inner_b, cv2.INTER_NEAREST)
    one, other = a.ink, move(b.ink)
    area = abs(np.linalg.det(warp[:, :2]))
    frame_b = move(np.ones_like(b.ink), cv2.INTER_NEAREST)
    cover = min(
        cv2.sumElems(one * (inner_a & frame_b))[0] / (cv2.sumElems(one * inner_a)[0] + 1),
        cv2.sumElems(move(b.ink * inner_b))[0] * area / (cv2.sumElems(b.ink * inner_b)[0] + 1),
    )
    other = _settle(one, other)
    one, other = _equalise(one, other, seen)
    plain = seen
    if a.bilevel or b.bilevel:
        shaded = cv2.resize(a.shaded, size) | move(cv2.resize(b.shaded, b.ink.shape[::-1]))
        plain = seen & (1 - shaded)
    half = size[0] // 2, size[1] // 2
    aa, bb, ab = (
        cv2.resize(p[: 2 * half[1], : 2 * half[0]], half, interpolation=cv2.INTER_AREA)
        for p in (one * one, other * other, one * other)
    )
    seen, plain = (m[: 2 * half[1] : 2, : 2 * half[0] : 2] > 0 for m in (seen, plain))
    out = []
    for window in ((5, 5), (15, 7)):
        d, inked = _unlike(*(cv2.blur(p, window) for p in (aa, bb, ab)), seen)
        if not inked.any():
            return None
        out.append((np.median(d[inked]), np.percentile(d[inked & plain], 90) if (inked & plain).any() else 0, (d * plain).max(), d * plain))
    global DEBUG
    DEBUG = one, other, out[1][3]
    return cover, out[1][0], out[0][2], out[1][2], out[0][1], out[1][1], a.bilevel or b.bilevel


def _align(a: Landmarks, b: Landmarks) -> Plane | None:
    if min(len(a), len(b)) < _FEWEST_MATCHES:
        return None
    distances = np.bitwise_count(a["code"][:, None] ^ b["code"])
    nearest = distances.argmin(axis=1)
    mutual = distances.argmin(axis=0)[nearest] == np.arange(len(a))
    matched = mutual & (distances.min(axis=1) <= _CLOSE)
    if matched.sum() < _FEWEST_MATCHES:
        return None
    here, there = a["xy"][matched], b["xy"][nearest[matched]]
    warp, agree = cv2.estimateAffinePartial2D(here, there, ransacReprojThreshold=5, maxIters=500)
    if warp is None or agree.sum() < _FEWEST_MATCHES:
        return None
    if agree.sum() >= 20:
        warp, _ = cv2.estimateAffine2D(here, there, ransacReprojThreshold=3, maxIters=500)
    if warp is None or not 0.2 < np.linalg.det(warp[:, :2]) < 5:
        return None
    return warp


def _inner(ink: Pixels) -> Pixels:
    rows, columns = (round(_RIM * side) + 1 for side in ink.shape)
    inner = np.zeros_like(ink)
    inner[rows:-rows, columns:-columns] = 1
    return inner


def _settle(one: Pixels, other: Pixels) -> Pixels:
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    finder.setFinestScale(0)
    finder.setCoarsestScale(1)
    finder.setPatchSize(16)
    finder.setPatchStride(10)
    finder.setGradientDescentIterations(6)
    finder.setUseSpatialPropagation(False)
    small, small_other = cv2.pyrDown(one), cv2.pyrDown(other)
    flow = finder.calc(small, small_other, None)
    flow = cv2.resize(np.clip(2 * flow, -4, 4), one.shape[::-1])
    flow[..., 0] += np.arange(one.shape[1], dtype=np.float32)
    flow[..., 1] += np.arange(one.shape[0], dtype=np.float32)[:, None]
    return cv2.remap(other, flow, None, cv2.INTER_LINEAR)


def _equalise(one, other, seen):
    def band(ink, sigma):
        return cv2.GaussianBlur(ink, (0, 0), sigma)

    def sharpness(p):
        return cv2.norm(cv2.Laplacian(p, -1), cv2.NORM_L2, seen) / (cv2.norm(p, cv2.NORM_L2, seen) + 1e-6)

    planes = []
    for ink in (one, other):
        p = band(ink.astype(np.float32), 0.8)
        planes.append(p - cv2.blur(p, (7, 7)))
    (soft, target), (sharp, now) = sorted(((p, sharpness(p)) for p in planes), key=lambda x: x[1])
    for _ in range(6):
        if now < 1.08 * target:
            break
        sharp = band(sharp, 0.65)
        now = sharpness(sharp)
    return [p / (cv2.norm(p, cv2.NORM_L2, seen) + 1e-6) for p in (soft, sharp)]


def _unlike(aa, bb, ab, seen):
    both = np.sqrt(np.maximum(aa * bb, 0)) * seen
    typical = float((both * both).sum() / (both.sum() + 1e-20)) + 1e-20
    gain = np.clip(np.sqrt((np.abs(aa) + 1e-20) / (np.abs(bb) + 1e-20)), 0.5, 2)
    energy = aa / gain + bb * gain
    return (energy - 2 * ab) / (energy + 0.3 * typical), (energy > 0.3 * typical) & seen
