"""The part of a view that shows whole legible blocks and no other print."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pagemill.engine.degrade.warp import Size
from pagemill.engine.document import Block
from pagemill.engine.geometry import Box, bounds

_MARGIN = 4  # pixels
_LEAST_KEPT = 0.4  # of the page's print; for less, another seed is the better use of the page


def reframe(
    moved: Sequence[Block], print_in: Sequence[int], lost: set[int], strays: list[Box], size: Size
) -> tuple[Box, list[int]] | None:
    """The frame that keeps most print, in whole pixels, with the blocks that it holds.

    Frames are those of runs of blocks in reading order. `print_in` weighs each block, and `strays`
    is the print that belongs to none.
    """
    boxes = np.array([*(bounds(block.outline) for block in moved), *strays])
    barred = np.arange(len(boxes)) >= len(moved)
    barred[list(lost)] = True
    weights = np.pad(print_in, (0, len(strays)))
    best, most = None, _LEAST_KEPT * weights.sum()
    for first in range(len(moved)):
        run = boxes[first : first + np.append(barred[first:], True).argmax()]
        starts = np.floor(np.minimum.accumulate(run[:, :2]) - _MARGIN).clip(0)
        ends = np.minimum(np.ceil(np.maximum.accumulate(run[:, 2:]) + _MARGIN), size)
        whole, touched = _overlaps(starts[:, None], ends[:, None], boxes)
        kept = np.where((touched & (barred | ~whole)).any(axis=1), 0, whole @ weights)
        if kept.max(initial=0) > most:
            last = int(kept.argmax())
            frame = Box(*map(int, starts[last]), *map(int, ends[last]))
            best, most = (frame, np.flatnonzero(whole[last]).tolist()), kept[last]
    return best


def _overlaps(
    starts: NDArray[np.float64], ends: NDArray[np.float64], boxes: NDArray[np.float64]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """For each frame and box, whether the frame holds all of the box, and whether any of it."""
    whole = ((boxes[:, :2] >= starts) & (boxes[:, 2:] <= ends)).all(axis=-1)
    touched = ((boxes[:, :2] < ends) & (boxes[:, 2:] > starts)).all(axis=-1)
    return np.asarray(whole), np.asarray(touched)
