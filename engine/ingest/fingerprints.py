"""Decides which pages are copies of one another: rescaled, re-encoded or scanned again.

A sketch holds the codes of a page's best landmarks and fields, and only proposes pairs. A detail
holds its landmarks and its ink, since pages of one template differ in too few places for a summary
to show.
"""

import hashlib
import struct
import zlib
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from pagemill.engine.images import Pixels, grey
from pagemill.engine.ingest.fields import field_codes
from pagemill.engine.ingest.landmarks import LANDMARK, Landmarks, align, find_landmarks
from pagemill.engine.ingest.neighbours import likely_pairs
from pagemill.engine.ingest.overlay import Tracing, coincide

_AREA = 800_000  # pixels: A4 at 90 dpi, where digits of 8 points can still be told apart
_MOST_ENLARGED = 3
_SIDES = 96, 4096
_STROKE = 13  # pixels; anything wider is ground, such as a shadow or a scanner's lid
_LEVELS = 6  # of ink, above none
_FAINTEST_INK = 40  # grey levels; the grain of an empty page is not stretched into marks
_DARKEST_PAPER = 160  # grey level; a page that is darker all over is a dark page, not a dim scan
_GROUND_CELL = 8  # pixels
_SKETCH_LANDMARKS, _SKETCH_FIELDS = 96, 40
_DETAIL = struct.Struct("<HHH?f")  # height, width, landmarks, bilevel, grain
_SKETCH = struct.Struct("<7sB")  # a digest of the detail, landmarks


class Fingerprint(NamedTuple):
    sketch: bytes  # 1.1 kB at most, for `candidates`
    detail: bytes  # for `same_page`


def fingerprint(pixels: Pixels) -> Fingerprint:
    page = grey(pixels)
    ink, ground = _separate(_resize(page))
    tones = ink * (255 // _LEVELS)
    landmarks = find_landmarks(tones)
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    detail = (
        _DETAIL.pack(*ink.shape, len(landmarks), _is_bilevel(page), (ink.size / page.size) ** 0.5)
        + landmarks.tobytes()
        + packer.compress(ink.tobytes() + ground.tobytes())
        + packer.flush()
    )
    coarse, fine = landmarks["code"][:_SKETCH_LANDMARKS], field_codes(tones, _SKETCH_FIELDS)
    # With the digest, equal sketches mean equal pages, and a chain of pairs is enough for them.
    head = _SKETCH.pack(hashlib.sha256(detail).digest(), len(coarse))
    return Fingerprint(head + coarse.tobytes() + fine.tobytes(), detail)


def candidates(sketches: Sequence[bytes]) -> list[tuple[int, int]]:
    """Sorted pairs of indices (i < j) that are worth giving to `same_page`.

    Each page proposes a few partners, so many copies of one page are connected but not all paired.
    A copy can be missed among more pages of its template than that, when they differ in fewer
    than two fields.
    """
    equal: dict[bytes, list[int]] = {}
    for index, sketch in enumerate(sketches):
        equal.setdefault(sketch, []).append(index)
    firsts = np.array([indices[0] for indices in equal.values()], np.int64)
    codes = [
        (np.frombuffer(s, "<u8", offset=_SKETCH.size), _SKETCH.unpack_from(s)[1]) for s in equal
    ]
    by_landmarks = likely_pairs([each[:count] for each, count in codes])
    by_fields = likely_pairs([each[count:] for each, count in codes])
    likely = firsts[np.unique(np.concatenate([by_landmarks, by_fields]), axis=0)]
    chains = [pair for indices in equal.values() for pair in pairwise(indices)]
    return sorted([*map(tuple, likely.tolist()), *chains])


def same_page(a: bytes, b: bytes) -> bool:
    """Whether two details show one page."""
    if a == b:
        return True
    a, b = sorted((a, b))  # one page is laid over the other, and the answer must not ask which
    warp = align(_landmarks(a), _landmarks(b))
    return warp is not None and coincide(_tracing(a), _tracing(b), warp)


def _resize(page: Pixels) -> Pixels:
    scale = min((_AREA / page.size) ** 0.5, _MOST_ENLARGED)
    height, width = (int(np.clip(side * scale, *_SIDES)) for side in page.shape)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(page, (width, height), interpolation=method))


def _separate(page: Pixels) -> tuple[Pixels, Pixels]:
    """The level of ink at each pixel, and the ground of each cell in percent of the paper."""
    stroke = np.ones((_STROKE, _STROKE), np.uint8)
    # Smoothed, or the brightest grain of a noisy scan would set the level of the ground.
    ground = cv2.morphologyEx(cv2.blur(page, (3, 3)), cv2.MORPH_CLOSE, stroke)
    ink = cv2.subtract(ground, page)
    counts = cv2.calcHist([ink], [0], None, [256], [0, 256]).ravel()
    mass = np.cumsum(counts * np.arange(256) ** 3)
    full = max(int(np.searchsorted(mass, 0.7 * mass[-1])), _FAINTEST_INK)
    levels = np.minimum(np.arange(256) * _LEVELS / full + 0.3, _LEVELS).astype(np.uint8)
    cells = ground[::_GROUND_CELL, ::_GROUND_CELL]
    tenths = np.minimum(10.0 * cells / max(np.percentile(cells, 95), _DARKEST_PAPER), 10).round()
    return np.asarray(cv2.LUT(ink, levels)), 10 * tenths.astype(np.uint8)


def _is_bilevel(page: Pixels) -> bool:
    counts = cv2.calcHist([page], [0], None, [4], [0, 256]).ravel()
    return bool(counts[1:3].sum() < 0.1 * min(counts[0], counts[3]))


def _landmarks(detail: bytes) -> Landmarks:
    return np.frombuffer(detail, LANDMARK, _DETAIL.unpack_from(detail)[2], _DETAIL.size)


def _tracing(detail: bytes) -> Tracing:
    height, width, count, bilevel, grain = _DETAIL.unpack_from(detail)
    packed = detail[_DETAIL.size + count * LANDMARK.itemsize :]
    planes = np.frombuffer(zlib.decompress(packed), np.uint8)
    ink = planes[: height * width].reshape(height, width) * (255 // _LEVELS)
    ground = planes[height * width :].reshape(-(-height // _GROUND_CELL), -1)
    return Tracing(ink, ground, bilevel, grain)
