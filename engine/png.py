"""PNG through ISA-L, for synthesis and samples, where encoding would be the largest cost.

OpenCV, Pillow, libpng and libspng all deflate with zlib, and take three to four times as long at
their quickest settings. fpng's files of a clean page are four times as large.
"""

import struct

import cv2
import numpy as np
from isal import isal_zlib

from pagemill.engine.images import Pixels

_GREY, _RGB = 0, 2  # PNG's colour types
_UP = 2  # its filter that takes away the row above
_BAND = 48  # rows


def quick_png(pixels: Pixels, levels: Pixels, shaded: bool = False) -> bytes:
    """Grey if the picture is; `levels` is `pixels` in grey.

    A row filter packs `shaded` colours, as of a photograph, and only harms flat ink on flat paper.
    """
    height, width = levels.shape
    # In bands, which stay in the cache. The first colour ends the search.
    bands = [slice(top, top + _BAND) for top in range(0, height, _BAND)]
    plain = not any(
        cv2.norm(cv2.cvtColor(levels[band], cv2.COLOR_GRAY2BGR), pixels[band], cv2.NORM_INF)
        for band in bands
    )
    buffer = np.zeros((_BAND, 1 + width * (1 if plain else 3)), np.uint8)  # a filter, then a row
    if shaded and not plain:
        buffer[:, 0] = _UP
        pixels = np.concatenate([pixels[:1], pixels[1:] - pixels[:-1]])
    deflater, data = isal_zlib.compressobj(1), [b"IDAT"]
    for band in bands:
        rows = buffer[: len(levels[band])]
        if plain:
            rows[:, 1:] = levels[band]
        else:
            cv2.cvtColor(pixels[band], cv2.COLOR_BGR2RGB, rows[:, 1:].reshape(-1, width, 3))
        data.append(deflater.compress(rows.data))
    header = struct.pack(">2I5B", width, height, 8, _GREY if plain else _RGB, 0, 0, 0)
    chunks = (b"IHDR" + header, b"".join(data) + deflater.flush(), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", isal_zlib.crc32(chunk))
        for chunk in chunks
    )
