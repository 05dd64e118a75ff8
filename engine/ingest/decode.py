"""Opens PDFs and images by their content, and gives each page as a viewer shows it."""

import hashlib
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from pagemill.engine.document import Capture, File
from pagemill.engine.errors import Rejected
from pagemill.engine.images import Pixels, shrink
from pagemill.engine.ingest.listing import Listed, is_regular

IMAGE_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF")
LONGEST_SIDE = 4000  # larger pages are scaled down to this
MAX_PAGES = 100_000
_EXIF_IFD, _EXPOSURE_TIME = 0x8769, 0x829A


def survey(listed: Listed) -> File:
    """Identifies a file and counts its pages, without drawing any."""
    with _as_rejection():
        if not is_regular(listed.path):
            raise Rejected("unreadable", "not a regular file, or a folder that cannot be listed")
        try:
            with _open_image(listed.path) as image:
                format, pages = str(image.format), len(_page_frames(image))
        except UnidentifiedImageError:
            with _open_pdf(listed.path) as pdf:
                format, pages = "PDF", len(pdf)
        if not 0 < pages <= MAX_PAGES:
            raise Rejected("page_count", f"{pages} pages; a file may have 1 to {MAX_PAGES}")
        with listed.path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()[:24]
    return File(listed.stamp, content, format, pages)


def read_page(path: Path, format: str, number: int, dpi: int) -> tuple[Pixels, Capture]:
    with _as_rejection():
        return _pdf_page(path, number, dpi) if format == "PDF" else _image_page(path, number)


@contextmanager
def _as_rejection() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (Rejected, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise Rejected("too_large", str(error)) from error
    except Exception as error:  # decoders answer damaged bytes with every kind of exception
        if getattr(error, "err_code", None) == pdfium_c.FPDF_ERR_PASSWORD:
            raise Rejected("password_required", "the PDF needs a password") from error
        raise Rejected("unreadable", str(error) or type(error).__name__) from error


@contextmanager
def _open_pdf(path: Path) -> Iterator[pdfium.PdfDocument]:
    with path.open("rb") as file:
        head = file.read(1024)
        if not head:
            raise Rejected("unreadable", "the file is empty")
        if b"%PDF-" not in head:
            raise Rejected("unsupported", f"not a PDF or an image ({', '.join(IMAGE_FORMATS)})")
    with pdfium.PdfDocument(path) as pdf:
        yield pdf


def _pdf_page(path: Path, number: int, dpi: int) -> tuple[Pixels, Capture]:
    with _open_pdf(path) as pdf:
        pdf.init_forms()  # or filled-in fields are drawn empty
        page = pdf[number - 1]
        scale = min(dpi / 72, (LONGEST_SIDE - 1) / max(page.get_size()))
        pixels = page.render(scale=scale, force_bitmap_format=pdfium_c.FPDFBitmap_BGR).to_numpy()
        left, bottom, right, top = page.get_bbox()
        covered = max(map(_area, page.get_objects([pdfium_c.FPDF_PAGEOBJ_IMAGE])), default=0)
        scanned = covered > 0.8 * (right - left) * (top - bottom)
        return pixels.copy(), "scan" if scanned else "digital"


def _area(picture: pdfium.PdfImage) -> float:
    left, bottom, right, top = picture.get_bounds()
    return float((right - left) * (top - bottom))


def _open_image(path: Path) -> Image.Image:
    return Image.open(path, formats=IMAGE_FORMATS)


def _page_frames(image: Image.Image) -> list[int]:
    """Only a TIFF's frames are pages; those of other formats are previews or animation."""
    if image.format != "TIFF":
        return [0]
    frames = []
    for frame in range(getattr(image, "n_frames", 1)):
        image.seek(frame)
        if frame == 0 or not image.getexif().get(254, 0) & 1:  # NewSubfileType: a thumbnail
            frames.append(frame)
    return frames


def _image_page(path: Path, number: int) -> tuple[Pixels, Capture]:
    with _open_image(path) as image:
        image.seek(_page_frames(image)[number - 1])
        photographed = _EXPOSURE_TIME in image.getexif().get_ifd(_EXIF_IFD)
        # Pillow turns a TIFF as it loads, and drops the tag, so this never turns one twice.
        ImageOps.exif_transpose(image, in_place=True)
        pixels = np.asarray(_as_srgb(_square_pixels(image)))
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR).astype(np.uint8, copy=False)
    return shrink(bgr, LONGEST_SIDE), "photo" if photographed else "unknown"


def _square_pixels(image: Image.Image) -> Image.Image:
    """A standard fax has half as many rows to the inch as columns."""
    across, down = map(float, image.info.get("dpi", (1, 1)))
    if image.format != "TIFF" or not down or not math.isclose(across / down, 2, rel_tol=0.1):
        return image
    return image.resize((image.width, round(image.height * across / down)))


def _as_srgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        # convert() would clip deep greys to white.
        values = np.asarray(image, np.float32)
        white = 1 if image.mode == "F" and values.max() <= 1 else 65535
        return Image.fromarray((values * (255 / white)).round().clip(0, 255)).convert("RGB")
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(paper, image.convert("RGBA")).convert("RGB")
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        srgb = ImageCms.createProfile("sRGB")
        image = ImageCms.profileToProfile(image, BytesIO(profile), srgb, outputMode="RGB") or image
    return image.convert("RGB")
