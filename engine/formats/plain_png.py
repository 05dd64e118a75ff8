"""Reads the PNGs that Pagemill writes, at a third of a general decoder's cost.

They have no metadata, and their rows are stored as they are or less the row above.
"""

import struct
from itertools import compress, pairwise
from typing import cast

import cv2
import numpy as np
from isal import isal_zlib

from pagemill.engine.images import Pixels

_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_CHANNELS = {b"\x08\0\0\0\0": 1, b"\x08\x02\0\0\0": 3}  # 8 bits, grey or RGB, not interlaced
_NONE, _UP = 0, 2


def read_plain_png(png: bytes, longest_side: int) -> Pixels | None:
    """None for any other file, and for a damaged one: a general decoder then gives the reason."""
    if not png.startswith(_START) or not (channels := _CHANNELS.get(png[24:29])):
        return None
    width, height = struct.unpack(">2I", png[16:24])
    if not (0 < width <= longest_side and 0 < height <= longest_side):
        return None
    at, parts = 33, []
    while png[at + 4 : at + 8] == b"IDAT":
        end = at + 8 + int.from_bytes(png[at : at + 4])
        parts.append(png[at + 8 : end])
        at = end + 4
    size, inflater = height * (1 + width * channels), isal_zlib.decompressobj()
    try:
        data = inflater.decompress(b"".join(parts), size + 1)
    except isal_zlib.error:  # type: ignore[misc]  # its stub says an instance
        return None
    if png[at + 4 : at + 8] != b"IEND" or len(data) != size or not inflater.eof:
        return None
    lines = np.frombuffer(data, np.uint8).reshape(height, -1)
    if not set(lines[:, 0].tolist()) <= {_NONE, _UP}:
        return None
    order = cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_RGB2BGR
    # Each channel is filtered alone, so they can be put in order first, which makes the one copy.
    pixels = cv2.cvtColor(lines[:, 1:].reshape(height, width, channels), order)
    for above, row in compress(pairwise(pixels.reshape(height, -1)), lines[1:, 0].tolist()):
        np.add(row, above, row)
    return cast(Pixels, pixels)
