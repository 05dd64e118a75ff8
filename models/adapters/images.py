"""Pages and crops, as the models' own clients prepare them."""

import math
from io import BytesIO

import cv2
import numpy as np
from PIL import Image

from pagemill.engine.document import Outline
from pagemill.engine.geometry import bounds
from pagemill.engine.images import Pixels, decode, encode_png, shrink

MIN_SIDE = 28
MAX_ASPECT = 50


def fitted(page: bytes, longest_side: int, turn: int = 0) -> bytes:
    """The page's own bytes, unless it has to be shrunk or turned anticlockwise."""
    # By its header: one process sends every page to every expert, and decoding would hold it up.
    as_is = not turn and page.startswith((b"\x89P", b"\xff"))
    if as_is and max(Image.open(BytesIO(page)).size) <= longest_side:
        return page
    return encode_png(_turned(shrink(decode(page), longest_side), turn))


def stretched(pixels: Pixels, width: int, height: int) -> Pixels:
    # Pillow's bicubic filter widens as it shrinks. OpenCV's does not, and breaks thin strokes.
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))


def crop(pixels: Pixels, outline: Outline, rotation: int) -> Pixels:
    """Upright, black outside a polygon as NaviDC was trained, and of a shape Qwen2-VL takes."""
    box = bounds(outline)
    left, top = min(round(box.left), pixels.shape[1] - 1), min(round(box.top), pixels.shape[0] - 1)
    part = pixels[top : max(round(box.bottom), top + 1), left : max(round(box.right), left + 1)]
    if outline != box.outline:
        mask = np.zeros(part.shape[:2], np.uint8)
        cv2.fillPoly(mask, [(np.array(outline) - (left, top)).round().astype(np.int32)], 1)
        part = part * mask[..., None]
    part = _turned(part, rotation)

    least = math.ceil(max(part.shape[:2]) / MAX_ASPECT)
    lacks = [max(0, least - side) for side in part.shape[:2]]
    part = np.pad(part, [*((n // 2, n - n // 2) for n in lacks), (0, 0)], constant_values=255)

    height, width = part.shape[:2]
    if (scale := MIN_SIDE / min(height, width)) > 1:
        return stretched(part, math.ceil(width * scale), math.ceil(height * scale))
    return part


def _turned(pixels: Pixels, anticlockwise: int) -> Pixels:
    return np.ascontiguousarray(np.rot90(pixels, anticlockwise // 90))
