"""Decides which pages are copies of one another: rescaled, re-encoded or scanned again.

A sketch holds the codes of a page's best landmarks, and only proposes pairs. A detail holds all its
landmarks and its ink, since pages of one template differ in too few places for a summary to show.
"""

import struct
import zlib
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from pagemill.engine.images import Pixels, grey
from pagemill.engine.ingest.landmarks import LANDMARK, find_landmarks
from pagemill.engine.ingest.neighbours import likely_pairs
from pagemill.engine.ingest.overlay import Tracing, coincide

_AREA = 800_000  # pixels: A4 at 90 dpi, where digits of 8 points can still be told apart
_SIDES = 64, 4096
_STROKE = 13  # pixels; anything wider is ground, such as a shadow or a scanner's lid
_LEVELS = 6  # of ink, above none
_FAINTEST_INK = 40  # grey levels; the grain of an empty page is not stretched into marks
_SHADE_CELL = 8  # pixels
_SKETCH_CODES = 127
_HEADER = struct.Struct("<HHH?")  # height, width, landmarks, bilevel
_DIGEST = struct.Struct("<II")  # of the detail: its checksum and length


class Fingerprint(NamedTuple):
    sketch: bytes  # 1 kB at most, for `candidates`
    detail: bytes  # for `same_page`


def fingerprint(pixels: Pixels) -> Fingerprint:
    page = grey(pixels)
    ink, shaded = _separate(_resize(page))
    landmarks = find_landmarks(ink * (255 // _LEVELS))
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    detail = (
        _HEADER.pack(*ink.shape, len(landmarks), _is_bilevel(page))
        + landmarks.tobytes()
        + packer.compress(ink.tobytes() + shaded.tobytes())
        + packer.flush()
    )
    digest = _DIGEST.pack(zlib.crc32(detail), len(detail))
    return Fingerprint(digest + landmarks["code"][:_SKETCH_CODES].tobytes(), detail)


def candidates(sketches: Sequence[bytes]) -> list[tuple[int, int]]:
    """Sorted pairs of indices (i < j) that are worth giving to `same_page`."""
    equal: dict[bytes, list[int]] = {}
    for index, sketch in enumerate(sketches):
        equal.setdefault(sketch, []).append(index)
    firsts = np.array([indices[0] for indices in equal.values()], np.int64)
    likely = firsts[likely_pairs([np.frombuffer(each[_DIGEST.size :], "<u8") for each in equal])]
    chains = [pair for indices in equal.values() for pair in pairwise(indices)]
    return sorted([*map(tuple, likely.tolist()), *chains])


def same_page(a: bytes, b: bytes) -> bool:
    """Whether two details show one page."""
    return a == b or coincide(*map(_unpack, sorted((a, b))))


def _resize(page: Pixels) -> Pixels:
    scale = (_AREA / page.size) ** 0.5
    height, width = (int(np.clip(side * scale, *_SIDES)) for side in page.shape)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(page, (width, height), interpolation=method))


def _separate(page: Pixels) -> tuple[Pixels, Pixels]:
    """The level of ink at each pixel, and the cells whose ground is darker than the paper."""
    stroke = np.ones((_STROKE, _STROKE), np.uint8)
    # Smoothed, or the brightest grain of a noisy scan would set the level of the ground.
    ground = cv2.morphologyEx(cv2.blur(page, (3, 3)), cv2.MORPH_CLOSE, stroke)
    ink = cv2.subtract(ground, page)
    counts = cv2.calcHist([ink], [0], None, [256], [0, 256]).ravel()
    mass = np.cumsum(counts * np.arange(256) ** 3)
    full = max(int(np.searchsorted(mass, 0.7 * mass[-1])), _FAINTEST_INK)
    levels = np.minimum(np.arange(256) * _LEVELS / full + 0.3, _LEVELS).astype(np.uint8)
    cells = ground[::_SHADE_CELL, ::_SHADE_CELL]
    shaded = (cells < 0.85 * np.percentile(cells, 95)).astype(np.uint8)
    return np.asarray(cv2.LUT(ink, levels)), np.asarray(cv2.dilate(shaded, stroke[:5, :5]))


def _is_bilevel(page: Pixels) -> bool:
    counts = cv2.calcHist([page], [0], None, [4], [0, 256]).ravel()
    return bool(counts[1:3].sum() < 0.1 * min(counts[0], counts[3]))


def _unpack(detail: bytes) -> Tracing:
    height, width, count, bilevel = _HEADER.unpack_from(detail)
    landmarks = np.frombuffer(detail, LANDMARK, count, _HEADER.size)
    planes = np.frombuffer(zlib.decompress(detail[_HEADER.size + landmarks.nbytes :]), np.uint8)
    ink = planes[: height * width].reshape(height, width) * (255 // _LEVELS)
    shaded = planes[height * width :].reshape(-(-height // _SHADE_CELL), -1)
    return Tracing(ink, shaded, landmarks, bilevel)
