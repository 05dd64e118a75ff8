"""The one picture that a judge is shown: an original, its rendering, and where they differ most.

Both are shown whole, and below them are close-ups, each with the original's print above the
rendering's. So a small model can read the doubtful letters of a long block in a single tile.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from pagemill.engine.images import Pixels, shrink
from pagemill.engine.judging.labels import Label
from pagemill.engine.judging.ribbons import HEIGHT, Alignment, align, ink, without_rules

VERSION = 1  # raise it when the picture changes: a calibration holds for one version only

_CLOSE_UP = 2 * HEIGHT
_MISFITS = 0.11, 0.3  # at which the red behind the letters starts, and is full
_GREY, _RED = 200, (40, 40, 255)
_MOST_ZOOM = 2


def block_composite(original: Pixels, rendering: Pixels, label: Label, side: int) -> Pixels:
    kind = label.blocks[0].kind if label.blocks else "text"
    count = max(2, side // 256)
    fitted = align(original, rendering, kind)
    wholes = _both(original, rendering, side, side - count * _CLOSE_UP)
    return np.vstack([wholes, *_close_ups(fitted, side, count)])


def layout_composite(page: Pixels, overlay: Pixels, label: Label, side: int) -> Pixels:
    """The overlay shows the page too, so it takes the room. Print outside every box is red."""
    small = shrink(page, max(overlay.shape[:2]))
    bare = (without_rules(ink(small)) > 0.5).astype(np.uint8)
    for block in label.blocks:
        outline = [np.rint(np.multiply(block.outline, len(small) / len(page))).astype(np.int32)]
        cv2.polylines(cv2.fillPoly(bare, outline, (0,)), outline, True, (0,), 5)
    thick = cv2.dilate(bare, np.ones((max(1, len(small) // side) * 2 + 1,) * 2, np.uint8))
    marked = overlay.copy()
    marked[cv2.resize(thick, overlay.shape[1::-1], interpolation=cv2.INTER_NEAREST) > 0] = _RED
    canvas = np.full((side, side, 3), _GREY, np.uint8)
    upright = len(page) >= page.shape[1]
    room = (side * 3 // 4, side) if upright else (side, side * 3 // 4)
    wide, tall = _paste(canvas, marked, min(np.divide(room, marked.shape[1::-1])), 0, 0)
    left, top = (wide + 1, 0) if upright else (0, tall + 1)
    _paste(canvas, page, min((side - left) / page.shape[1], (side - top) / len(page)), left, top)
    return canvas


def _both(original: Pixels, rendering: Pixels, width: int, height: int) -> Pixels:
    """The original on the left or on top, whichever leaves it larger."""
    tall, wide = np.maximum(original.shape[:2], rendering.shape[:2])
    beside, above = min(width / 2 / wide, height / tall), min(width / wide, height / 2 / tall)
    scale = min(max(beside, above), _MOST_ZOOM) * 0.98
    canvas = np.full((height, width, 3), _GREY, np.uint8)
    _paste(canvas, original, scale, 0, 0)
    _paste(canvas, rendering, scale, *((width // 2, 0) if beside > above else (0, height // 2)))
    return canvas


def _paste(canvas: Pixels, pixels: Pixels, scale: float, left: int, top: int) -> tuple[int, int]:
    wide, tall = max(1, int(pixels.shape[1] * scale)), max(1, int(len(pixels) * scale))
    way = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    canvas[top : top + tall, left : left + wide] = cv2.resize(pixels, (wide, tall), None, 0, 0, way)
    return wide, tall


def _close_ups(fitted: Alignment, width: int, count: int) -> Iterator[Pixels]:
    """The worst first, each with its worst column in the middle."""
    red = np.interp(fitted.misfit, _MISFITS, (0, 1))[None, :, None]
    paper = 255 * (1 - red) + red * _RED
    letters = np.vstack([fitted.original, fitted.rendering])[..., None]
    strip = (paper * (1 - letters)).astype(np.uint8)
    strip[-1] = _GREY
    strip = np.pad(strip, ((0, 0), (width // 2, width), (0, 0)), constant_values=255)
    unseen = fitted.misfit.copy()
    for _ in range(count):
        worst = int(unseen.argmax())
        yield strip[:, worst : worst + width] if unseen[worst] > -1 else strip[:, -width:]
        unseen[max(0, worst - width // 2) : worst + width // 2] = -1
