"""PNG for freshly drawn pages.

Flat ink on flat paper needs no row filter, and ISA-L deflates it seven times as fast as the zlib
inside OpenCV and Pillow, with which encoding would be a third of a page's cost.
"""

import struct

import cv2
import numpy as np
from isal import isal_zlib

from pagemill.engine.images import Pixels

_GREY, _RGB = 0, 2  # PNG's colour types


def page_png(pixels: Pixels, levels: Pixels) -> bytes:
    """Grey if the page is; `levels` is `pixels` in grey."""
    height, width = levels.shape
    # In bands, which stay in the cache, and the first colour ends the search.
    bands = (slice(top, top + 64) for top in range(0, height, 64))
    plain = not any(
        cv2.norm(cv2.cvtColor(levels[band], cv2.COLOR_GRAY2BGR), pixels[band], cv2.NORM_INF)
        for band in bands
    )
    rows = np.empty((height, 1 + width * (1 if plain else 3)), np.uint8)
    rows[:, 0] = 0  # each row's filter
    if plain:
        rows[:, 1:] = levels
    else:
        cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, rows[:, 1:].reshape(pixels.shape))
    header = struct.pack(">2I5B", width, height, 8, _GREY if plain else _RGB, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + isal_zlib.compress(rows.data, 1), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", isal_zlib.crc32(chunk))
        for chunk in chunks
    )
