"""Draws the pages of a PDF as a viewer does. PDFium must not be shared between threads."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from pagemill.engine.errors import Rejected
from pagemill.engine.images import Pixels
from pagemill.engine.ingest.drawn import LONGEST_SIDE, Draw, Drawn
from pagemill.engine.ingest.text_layer import read_layer

# PDFium keeps every stream that it has read until the document is closed.
_PAGES_PER_OPENING = 50

# It warns of each XFA form, although the same form's ordinary fields are drawn.
logging.getLogger("pypdfium2").setLevel(logging.ERROR)


def count_pages(path: Path, passwords: Sequence[str]) -> int:
    with _open(path, passwords) as document:
        return len(document)


@contextmanager
def open_pages(path: Path, passwords: Sequence[str]) -> Iterator[Draw]:
    document, drawn = _open(path, passwords), 0

    def draw(number: int, dpi: int) -> Drawn:
        nonlocal document, drawn
        if drawn == _PAGES_PER_OPENING:
            fresh = _open(path, passwords)
            document.close()
            document, drawn = fresh, 0
        drawn += 1
        document.init_forms()  # or filled-in fields are drawn empty
        with closing(document[number - 1]) as page:
            return _draw(page, dpi)

    try:
        yield draw
    finally:
        document.close()


def _open(path: Path, passwords: Sequence[str]) -> pdfium.PdfDocument:
    for password in ("", *passwords):
        if handle := pdfium_c.FPDF_LoadDocument(os.fsencode(path), os.fsencode(password)):
            return pdfium.PdfDocument(handle)
        error = pdfium_c.FPDF_GetLastError()
        if error == pdfium_c.FPDF_ERR_SECURITY:
            raise Rejected("unsupported", "the PDF is locked by a certificate or a rights manager")
        if error != pdfium_c.FPDF_ERR_PASSWORD:
            raise Rejected("unreadable", "the PDF is damaged or incomplete")
    tried = ", and none of those given opens it" if passwords else ""
    raise Rejected("password_required", f"the PDF needs a password{tried}")


def _draw(page: pdfium.PdfPage, dpi: int) -> Drawn:
    pixels = _render(page, dpi)
    layer = read_layer(page)
    scanned = _picture_share(page) > 0.8
    flags = {"missing_fonts": layer.missing_fonts, "hidden_text": layer.hidden}
    raised = tuple(flag for flag, holds in flags.items() if holds)
    return Drawn(pixels, "scan" if scanned else "digital", layer.text, layer.rotation, raised)


def _render(page: pdfium.PdfPage, dpi: int) -> Pixels:
    size = page.get_size()
    if min(size) <= 0:
        raise Rejected("unreadable", "the page's CropBox lies outside its MediaBox")
    scale = min(dpi / 72, LONGEST_SIDE / max(size))
    # Rounding up, as pypdfium2 does, would resample a scan that fits the page exactly.
    width, height = (max(1, round(side * scale)) for side in size)
    pixels = np.full((height, width, 3), 255, np.uint8)
    bitmap = pdfium_c.FPDFBitmap_CreateEx(
        width, height, pdfium_c.FPDFBitmap_BGR, pixels.ctypes.data, width * 3
    )
    try:
        view = (bitmap, page, 0, 0, width, height, 0, pdfium_c.FPDF_ANNOT)
        pdfium_c.FPDF_RenderPageBitmap(*view)
        if page.formenv:
            pdfium_c.FPDF_FFLDraw(page.formenv, *view)
    finally:
        pdfium_c.FPDFBitmap_Destroy(bitmap)
    return pixels


def _picture_share(page: pdfium.PdfPage) -> float:
    """How much of the page its largest picture covers."""
    left, bottom, right, top = page.get_bbox()
    largest = 0.0
    for picture in page.get_objects([pdfium_c.FPDF_PAGEOBJ_IMAGE]):
        box, inner = picture.get_bounds(), picture
        while inner := inner.container:  # bounds are in the frame of the enclosing form
            box = inner.get_matrix().on_rect(*box)
        across = min(box[2], right) - max(box[0], left)
        down = min(box[3], top) - max(box[1], bottom)
        largest = max(largest, max(across, 0) * max(down, 0))
    return float(largest / ((right - left) * (top - bottom)))
