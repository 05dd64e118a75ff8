"""The pages of a page folder, or of a plain folder of images, for a command that reads them."""

import io
import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from PIL import Image

from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.filenames import loose_finder, relative_name
from pagemill.engine.formats.page_folder import METADATA, Row, has_metadata
from pagemill.engine.identity import image_digest
from pagemill.engine.images import Pixels, encode_png
from pagemill.engine.ingest.decode import open_document
from pagemill.engine.ingest.drawn import LONGEST_SIDE, Drawn
from pagemill.engine.ingest.listing import is_regular, list_paths
from pagemill.engine.ingest.raster import count_pages, image_format
from pagemill.engine.textfiles import parse_records, read_text

_SUFFIXES = "avif bmp gif heic heif jp2 jpeg jpg pbm pdf pgm png ppm tif tiff webp"
SUFFIXES = frozenset(_SUFFIXES.split())
_LONGEST_ID = 240  # bytes, so that `<id>.md` is a file name everywhere
_INGEST = "run pagemill ingest on it first"


class _LayeredRow(Row):
    text_layer: str | None = None
    flags: list[str] | None = None


@dataclass(frozen=True, slots=True)
class FolderPage:
    id: str
    path: Path
    text: str = ""  # a PDF's text layer
    flags: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Seen:
    """A page as it was opened."""

    page: FolderPage
    pixels: str  # digest of its file
    width: int
    height: int


def list_pages(folder: Path) -> list[FolderPage]:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder; name a page folder or a folder of images")
    if has_metadata(folder):
        pages = _listed(folder / METADATA)
    else:
        paths = list_paths([folder])
        pages = [FolderPage(p.stem, p) for p in paths if p.suffix[1:].lower() in SUFFIXES]
    if all(page.path.suffix.lower() == ".pdf" for page in pages):
        raise UserError(f"no page images in {folder}; make them with pagemill ingest")
    uses = Counter(page.id.casefold() for page in pages)
    for page in pages:
        if uses[page.id.casefold()] > 1:
            raise UserError(f"two pages in {folder} are named {page.id!r}; rename one")
        if not _names_a_file(page.id):
            raise UserError(f"{page.id!r} in {folder} cannot name a file; rename that page")
    return pages


def _listed(metadata: Path) -> list[FolderPage]:
    pages: list[FolderPage] = []
    folder = metadata.parent
    for row in parse_records(_LayeredRow, read_text(metadata), metadata, "a page"):
        if not (name := relative_name(row.file_name)):
            raise UserError(
                f"row {len(pages) + 1} of {metadata} names no file in it ({row.file_name!r}); "
                "make file_name relative to that folder"
            )
        pages.append(
            FolderPage(row.name, folder / name, row.text_layer or "", tuple(row.flags or ()))
        )
    # A name in another case cannot mean the image of another row.
    alike = loose_finder(lambda: set(list_paths([folder])) - {page.path for page in pages})
    for number, page in enumerate(pages):
        if not os.path.lexists(page.path):
            found = alike(folder, str(page.path.relative_to(folder)))
            pages[number] = replace(page, path=found[0]) if len(found) == 1 else page
    return pages


def _names_a_file(id: str) -> bool:
    plain = id[:1] not in ("", ".") and not {"/", "\\", "\0"} & set(id)
    spelt = id.encode(errors="replace")  # a file's name need not be UTF-8
    return plain and spelt.decode() == id and len(spelt) <= _LONGEST_ID


def file_digest(page: FolderPage) -> str | None:
    try:
        return image_digest(_read(page.path))
    except Rejected:
        return None


def open_page(page: FolderPage) -> tuple[Seen, bytes]:
    """With its image as a PNG, upright and as `pagemill ingest` would draw it."""
    data = _read(page.path)
    plain = _plain_pixels(data)
    pixels = draw_page(page).pixels if plain is None else plain
    seen = Seen(page, image_digest(data), pixels.shape[1], pixels.shape[0])
    return seen, encode_png(pixels) if plain is None else data


def draw_page(page: FolderPage) -> Drawn:
    data = _read(page.path)
    if (pixels := _plain_pixels(data)) is not None:
        return Drawn(pixels, "unknown")
    if (format := image_format(data[:64])) is None:
        raise Rejected("unsupported", f"not an image; if it is a PDF, {_INGEST}")
    with open_document(page.path, format) as draw:
        drawn = draw(1, 0)
        if count_pages(page.path, format) > 1:
            raise Rejected("page_count", f"the file has several pages; {_INGEST}")
    return drawn


def _read(path: Path) -> bytes:
    try:
        if not is_regular(path):
            raise Rejected("unreadable", "not a regular file")
        return path.read_bytes()
    except OSError as error:
        raise Rejected("unreadable", error.strerror or str(error)) from None


def _plain_pixels(png: bytes) -> Pixels | None:
    """Of a sound PNG that drawing would not change, as a page folder's are, in less time."""
    try:
        with Image.open(io.BytesIO(png), formats=["PNG"]) as image:
            special = {"icc_profile", "transparency", "Raw profile type exif"} & set(image.info)
            if special or image.mode not in ("L", "RGB") or max(image.size) > LONGEST_SIDE:
                return None
            image.verify()  # or libpng would complain on standard error
    except Exception:  # noqa: BLE001 (drawing it gives the reason)
        return None
    pixels, metadata, _ = cv2.imdecodeWithMetadata(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)
    return None if len(metadata) else cast(Pixels | None, pixels)
