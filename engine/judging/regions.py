"""The original that a block's label is compared with, and what its rendering takes from it."""

import math
from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np

from pagemill.engine.document import Block
from pagemill.engine.images import Pixels, grey, shrink
from pagemill.engine.judging.labels import Label
from pagemill.engine.samples.crops import crop

LONGEST_SIDE = 1024


def region(page: Pixels, block: Block, longest_side: int = LONGEST_SIDE) -> Pixels:
    """Turned upright by quarters. Raises `Rejected` if the block's outline is off the page."""
    upright = np.rot90(crop(page, block.outline), round(block.rotation / 90))
    return shrink(np.ascontiguousarray(upright), longest_side)


def block_label(blocks: Sequence[Block], original: Pixels | None) -> Label:
    """The claim that `original` says what `blocks` do. Without one, they take their own size."""
    if original is None:
        return Label(tuple(blocks))
    height, width = original.shape[:2]
    return Label(tuple(blocks), width, height, lines=printed_lines(original))


def printed_lines(original: Pixels) -> float:
    """The bands of ink, the last counted by its length. 0 unless they look like lines of text."""
    levels = grey(original)
    _, dark = cv2.threshold(levels, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    ink = cast(Pixels, dark if dark.mean() < 0.5 else 1 - dark)
    profile = ink.sum(axis=1)
    edges = np.flatnonzero(np.diff(np.r_[0, profile > 0.03 * profile.max(), 0]))
    bands = edges.reshape(-1, 2)
    heights = bands[:, 1] - bands[:, 0]
    # Accents, underlines and the edges of neighbours make thin bands of their own.
    bands = bands[heights > 0.4 * heights.max(initial=0)]
    if not len(bands) or np.ptp(bands).item() < 0.6 * len(levels):
        return 0
    pitches = np.diff(bands.mean(axis=1))
    if len(pitches) and pitches.max() > 1.4 * pitches.min():
        return 0
    top, bottom = bands[-1]
    whole, last = (np.ptp(np.flatnonzero(part.any(axis=0))) + 1 for part in (ink, ink[top:bottom]))
    return len(bands) - 1 + math.ceil(100 * last / whole) / 100
