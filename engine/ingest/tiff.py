"""Finds the pages of a TIFF, and lets each be opened as though it were the first.

Pillow's own seeking carries state from one frame to the next and stops at a frame that it cannot
decode. Pages of mixed sizes and modes, and pages after a bad one, need a fresh start.
"""

import io
from collections.abc import Iterator
from pathlib import Path

from PIL import TiffImagePlugin

_NEW_SUBFILE_TYPE, _THUMBNAIL_OR_MASK = 254, 0b101


def page_headers(path: Path) -> Iterator[bytes]:
    """For each page, the file's header rewritten to point at it."""
    with path.open("rb") as file:
        header = file.read(16)
    big = b"+" in header[2:4]
    header = header[: 16 if big else 8]
    width = len(header) // 2
    tags = TiffImagePlugin.ImageFileDirectory_v2(header)
    offset, seen, pages = tags.next, set(), 0
    while offset and offset not in seen:  # a damaged chain may form a ring
        seen.add(offset)
        tags.next = 0  # a directory that is cut short leaves it as it was
        with path.open("rb") as file:
            file.seek(offset)
            tags.load(file)
        kind = tags.get(_NEW_SUBFILE_TYPE, 0)
        is_page = not (isinstance(kind, int) and kind & _THUMBNAIL_OR_MASK)
        if is_page or not (pages or tags.next):
            pages += 1
            yield header[:width] + offset.to_bytes(width, "little" if header[0] == 73 else "big")
        offset = tags.next


class WithHeader(io.BufferedReader):
    """A file that reads as though it began with other bytes."""

    def __init__(self, path: Path, header: bytes) -> None:
        super().__init__(io.FileIO(path))
        self.header = header

    def read(self, size: int | None = -1, /) -> bytes:
        start = self.tell()
        data = super().read(size)
        patch = self.header[start : start + len(data)]
        return patch + data[len(patch) :]
