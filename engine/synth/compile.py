"""Dual compilation (WeVisDoc 3.2): one program gives both the image and its target.

The HTML and the target are written from the same blocks. The browser decides only what fits and
where it lies, and a page that might not show exactly its blocks is rejected. The page is printed
and then drawn by PDFium, which costs far less than a screenshot.
"""

import json
import re
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from importlib import metadata

import numpy as np
import pypdfium2

from pagemill.engine.browser import chromium_version, katex_assets
from pagemill.engine.devtools import Killed, PipedPage, despite_kills
from pagemill.engine.document import Block, Page, Split
from pagemill.engine.errors import Outage, Rejected
from pagemill.engine.identity import digest, image_digest
from pagemill.engine.images import Pixels, grey
from pagemill.engine.png import quick_png
from pagemill.engine.synth import fonts
from pagemill.engine.synth.outlines import outlined
from pagemill.engine.synth.programs import Program
from pagemill.engine.synth.survey import SCRIPT, TEMPLATES, Survey, read_survey
from pagemill.engine.synth.targets import shown_blocks

CSS_DPI = 96
MAX_SIDE = 4000  # CSS pixels
PAGES_FOR_A_BROWSER = 400
PATIENCE_S = 20
_CANVAS_BYTES = 32 << 20  # kept from page to page, since fresh memory is slow to touch
# The screen is only measured and nothing is fetched, so neither needs a process of its own.
_FLAGS = (
    "--disable-threaded-compositing",
    "--in-process-gpu",
    "--enable-features=NetworkServiceInProcess2",
    "--js-flags=--max-opt=1 --single-threaded-gc",  # optimising costs more than it saves
)
_PDF_DATE = re.compile(rb"(/(?:Creation|Mod)Date \(D:)\d{14}")


@dataclass(frozen=True, slots=True)
class Compiled:
    image: bytes  # PNG
    width: int
    height: int
    blocks: tuple[Block, ...]


def exact_page(
    compiled: Compiled, family: str, split: Split, source: str, number: int | None = None
) -> Page:
    """Its record. `number` is for a family of several pages, which may look the same."""
    pixels = image_digest(compiled.image)
    id = digest(family, number, pixels) if number else digest(family, pixels)
    shape = compiled.width, compiled.height
    page = Page(id, family, split, source, number or 1, "digital", *shape, pixels)
    return replace(page, origin="exact", blocks=compiled.blocks, complete=True)


class Compiler:
    """A browser that starts when it is needed, and is replaced when it is old or has failed."""

    def __init__(self) -> None:
        self._page: PipedPage | None = None
        self._served = 0
        self.canvas = np.empty(_CANVAS_BYTES, np.uint8)

    def lay_out(self, program: Program) -> tuple[Survey, bytes]:
        """What the page shows, and its PDF."""
        if not all(1 <= side <= MAX_SIDE for side in (program.width, program.height)):
            raise Rejected("page_size", f"a side must have 1 to {MAX_SIDE:,} CSS pixels")
        return despite_kills(lambda: self._lay_out(program), self.close)

    def _lay_out(self, program: Program) -> tuple[Survey, bytes]:
        # A second browser tells the page's fault from the first browser's.
        for _ in range(2):
            page = self.browser()
            try:
                survey, scale = place_page(page, program)
                return survey, print_page(page, program.width, program.height, scale)
            except Killed:
                raise
            except Outage as error:
                cause = str(error)
                self.close()
        raise Rejected("browser_failed", cause)

    def close(self) -> None:
        if self._page:
            self._page.close()
            self._page = None

    def browser(self) -> PipedPage:
        if self._served >= PAGES_FOR_A_BROWSER:
            self.close()
        if not self._page:
            sheet = fonts.font_sheet() + (TEMPLATES / "stage.css").read_text("utf-8")
            self._page, self._served = PipedPage(sheet, *_FLAGS), 0
            self._page.evaluate(SCRIPT)
            # Hit tests reach only what is in the viewport.
            size = {"width": MAX_SIDE, "height": MAX_SIDE, "deviceScaleFactor": 1, "mobile": False}
            self._page.call("Emulation.setDeviceMetricsOverride", dontSetVisibleSize=True, **size)
            self._page.call("Emulation.setEmulatedMedia", media="print")
            self._page.patience = PATIENCE_S
        self._served += 1
        return self._page


@contextmanager
def open_compiler() -> Iterator[Compiler]:
    fonts.require_fonts()
    with closing(Compiler()) as compiler:
        yield compiler


def compile_page(compiler: Compiler, program: Program, dpi: int) -> Compiled:
    survey, pdf = compiler.lay_out(program)
    # The page is laid out once and then scaled, so lines break alike at every resolution.
    scale = dpi / CSS_DPI
    pixels = rasterise(pdf, program.width, program.height, scale, compiler.canvas)
    return checked_page(program.blocks, survey, pixels, scale)


def checked_page(blocks: Sequence[Block], survey: Survey, pixels: Pixels, scale: float) -> Compiled:
    """For any page that a browser has surveyed and drawn, at `scale` pixels to the CSS pixel."""
    levels = grey(pixels)
    placed = outlined(shown_blocks(blocks, survey), levels, scale)
    height, width = levels.shape
    return Compiled(quick_png(pixels, levels), width, height, tuple(placed))


def check_glyphs(survey: Survey) -> None:
    """For a character that its fonts lack, the browser would borrow a host font or draw a box."""
    for family, characters in survey.glyphs.items():
        if missing := fonts.lacking(family, "".join(characters.split())):
            raise Rejected("missing_glyph", f"U+{ord(min(missing)):04X} in {family}")


def rasterise(
    pdf: bytes, width: float, height: float, scale: float, canvas: Pixels | None = None
) -> Pixels:
    """The top left `width` by `height` CSS pixels of the first page, on `canvas` if they fit."""
    with pypdfium2.PdfDocument(pdf) as document:
        return draw_page(document[0], width, height, scale, canvas)


def draw_page(
    page: pypdfium2.PdfPage, width: float, height: float, scale: float, canvas: Pixels | None = None
) -> Pixels:
    # Rounded down, so that no edge pixel is only partly paper.
    columns, rows = int(width * scale), int(height * scale)
    if canvas is None or len(canvas) < rows * columns * 3:
        canvas = np.empty(rows * columns * 3, np.uint8)
    pixels = canvas[: rows * columns * 3].reshape(rows, columns, 3)
    pixels.fill(255)
    buffer, layout = np.ctypeslib.as_ctypes(pixels.reshape(-1)), pypdfium2.raw.FPDFBitmap_BGR
    bitmap = pypdfium2.PdfBitmap.new_native(columns, rows, layout, buffer=buffer)
    # PDFium's own scaling stretches a page to whole pixels, which would move the ink off its boxes.
    zoom = scale * CSS_DPI / 72
    matrix = pypdfium2.raw.FS_MATRIX(zoom, 0, 0, zoom, 0, 0)
    area = pypdfium2.raw.FS_RECTF(0, 0, columns, rows)
    pypdfium2.raw.FPDF_RenderPageBitmapWithMatrix(bitmap, page, matrix, area, 0)
    return pixels


def print_pdf(compiler: Compiler, program: Program) -> bytes:
    """The page as a vector PDF, with a fixed date so that its bytes, and so its id, repeat."""
    return _PDF_DATE.sub(rb"\g<1>20000101000000", compiler.lay_out(program)[1])


def toolchain() -> dict[str, str]:
    """What is installed that shapes the pixels, for a shard's key."""
    return {
        "chromium": chromium_version(),
        "pdfium": str(pypdfium2.PDFIUM_INFO),
        "matplotlib": metadata.version("matplotlib"),
        "katex": digest(*katex_assets()),
        "fonts": fonts.fonts_digest(),
    }


def place_page(page: PipedPage, program: Program) -> tuple[Survey, float]:
    """With the scale at which to print it. It stays in the document until it is printed."""
    given = {name: getattr(program, name) for name in ("html", "css", "width", "height")}
    given["kinds"] = {block.id: block.kind for block in program.blocks}
    # One string crosses the protocol much faster than a tree of values.
    report = json.loads(page.evaluate(f"JSON.stringify(attempt(() => place({json.dumps(given)})))"))
    survey = read_survey(report)
    check_glyphs(survey)
    return survey, report["scale"]


def print_page(page: PipedPage, width: int, height: int, scale: float) -> bytes:
    reply = page.call(
        "Page.printToPDF",
        # With room to spare, since Chromium shrinks a page that is wider than its paper.
        paperWidth=(width + 2) / CSS_DPI,
        paperHeight=(height + 2) / CSS_DPI,
        scale=scale,
        printBackground=True,
        generateTaggedPDF=False,
        **dict.fromkeys(("marginTop", "marginRight", "marginBottom", "marginLeft"), 0),
    )
    return b64decode(reply["data"])
