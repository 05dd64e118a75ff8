"""Images inside the engine: upright, 8-bit and in OpenCV's BGR order."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]


def decode(image: bytes) -> Pixels:
    """Decodes an image that the engine encoded. Users' files go through `ingest.decode`."""
    return cast(Pixels, cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_COLOR))


def encode_png(pixels: Pixels) -> bytes:
    # As quick on pages as OpenCV's default, which only packs runs, and about a third smaller.
    options = [cv2.IMWRITE_PNG_COMPRESSION, 1, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP]
    return cv2.imencode(".png", pixels, options)[1].tobytes()


def encode_jpeg(pixels: Pixels, quality: int) -> bytes:
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def grey(pixels: Pixels) -> Pixels:
    return pixels if pixels.ndim == 2 else cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY))


def shrink(pixels: Pixels, longest_side: int) -> Pixels:
    height, width = pixels.shape[:2]
    scale = longest_side / max(height, width)
    if scale >= 1:
        return pixels
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cast(Pixels, cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
