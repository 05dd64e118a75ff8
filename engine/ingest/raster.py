"""Opens image files as a viewer does: upright, with square pixels and without their metadata."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from PIL import ExifTags, Image, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError

from pagemill.engine.errors import Rejected
from pagemill.engine.ingest.colour import as_pixels, in_8_bits
from pagemill.engine.ingest.drawn import LONGEST_SIDE, MAX_PAGES, Draw, Drawn
from pagemill.engine.ingest.tiff import WithHeader, page_headers

MAX_PIXELS = 260_000_000  # the largest phone cameras give 200 million
SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "TIFF": rb"II[*+]\0|MM\0[*+]|II\0\*|MM\*\0",
    "WEBP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(avi[fs]|m[is]f1(....){1,6}avi[fs])",
    "HEIF": rb"....ftyp(he[iv][cxms]|m[is]f1)",
    "JPEG2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "BMP": rb"BM.{13}\0\0\0",
    "GIF": rb"GIF8[79]a",
    "PPM": rb"P[1-6]\s+(#|\d+\s+\d)",
}
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow refuses twice this, before it decodes
PngImagePlugin.MAX_TEXT_CHUNK = 32 << 20  # editors leave more than its 1 MiB of metadata


def image_format(head: bytes) -> str | None:
    return next((name for name, mark in SIGNATURES.items() if re.match(mark, head, re.S)), None)


def count_pages(path: Path, format: str) -> int:
    """Only a TIFF's frames are pages; those of other formats are previews or animation."""
    if format == "TIFF":
        headers = list(islice(page_headers(path), MAX_PAGES + 1))
        if len(headers) != 1:
            return len(headers)
    with _open(path, format, headers[0] if format == "TIFF" else b""):
        return 1


def open_pages(path: Path, format: str) -> Draw:
    unread = page_headers(path) if format == "TIFF" else iter([b""])
    headers: list[bytes] = []

    def draw(number: int, dpi: int) -> Drawn:
        headers.extend(islice(unread, max(0, number - len(headers))))
        if not 0 < number <= len(headers):
            raise Rejected("unreadable", f"the file has no page {number}")
        with _open(path, format, headers[number - 1]) as image:
            return _draw(image)

    return draw


@contextmanager
def _open(path: Path, format: str, header: bytes) -> Iterator[Image.Image]:
    if format == "HEIF":
        import pi_heif  # only those who bring such files pay for loading its codecs

        pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    try:
        with WithHeader(path, header) as file, Image.open(file, formats=[format]) as image:
            yield image
    except Image.DecompressionBombError as error:
        raise Rejected("too_large", f"the image has over {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        raise Rejected("unreadable", f"a damaged or unusual kind of {format} image") from error


def _draw(image: Image.Image) -> Drawn:
    width, height = _square_size(image)
    scale = min(1, LONGEST_SIDE / max(width, height))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    image.draft(None, size)  # a large JPEG is decoded at a half, a quarter or an eighth
    orientation, photographed = _read_exif(image)
    plain = in_8_bits(image)
    if plain.size != size:
        plain = plain.resize(size, Image.Resampling.HAMMING)
    # The decoders of TIFF and HEIF have turned the pixels already.
    if orientation in _UPRIGHT and image.format not in ("TIFF", "HEIF"):
        plain = plain.transpose(_UPRIGHT[orientation])
    pixels = as_pixels(plain, image.info.get("icc_profile"))
    return Drawn(pixels, "photo" if photographed else "unknown")


def _read_exif(image: Image.Image) -> tuple[int, bool]:
    """The orientation tag, and whether a camera took the picture."""
    if image.format == "PNG":
        image.load()  # its tags may follow its pixels, whose faults must not be forgiven below
    orientation, photographed = 1, False
    try:
        exif = image.getexif()
        orientation = int(exif.get(ExifTags.Base.Orientation, 1))
        photographed = ExifTags.Base.ExposureTime in exif.get_ifd(ExifTags.IFD.Exif)
    except Exception:  # noqa: BLE001 (viewers show a picture whose metadata is damaged)
        pass
    return orientation, photographed


def _square_size(image: Image.Image) -> tuple[float, float]:
    """A fax has half, or twice, as many rows to the inch as columns."""
    width, height = image.size
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return width, height
    across, down = image.info.get("dpi") or image.info.get("resolution") or (1, 1)
    stretch = float(across) / float(down) if down else 1
    if not any(math.isclose(stretch, ratio, rel_tol=0.1) for ratio in (0.5, 2)):
        return width, height
    if image.tag_v2.get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
        stretch = 1 / stretch
    return (width, height * stretch) if stretch > 1 else (width / stretch, height)
