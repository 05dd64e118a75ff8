"""Dual compilation (WeVisDoc 3.2): one program gives both the image and its target.

The HTML and the target are written from the same blocks. Only geometry is read back from the
browser, by block id, and a page that might not show exactly its blocks is rejected.
"""

import re
import subprocess
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.resources import files

from playwright.sync_api import CDPSession, Page
from playwright.sync_api import Error as BrowserError

from pagemill.engine.browser import katex_assets, open_page, require_chromium
from pagemill.engine.document import Block
from pagemill.engine.errors import Outage, Rejected, UserError
from pagemill.engine.formats.inline import INLINE_MATHS
from pagemill.engine.geometry import Box
from pagemill.engine.identity import digest
from pagemill.engine.images import decode
from pagemill.engine.synth.fonts import (
    Faces,
    draws,
    font_sheet,
    require_fonts,
)
from pagemill.engine.synth.markup import page_html
from pagemill.engine.synth.outlines import Placement, check_placements, ink_boxes
from pagemill.engine.synth.programs import Program

_CSS_DPI = 96
_TEMPLATES = files("pagemill.engine.synth") / "templates"
_PLACE = (_TEMPLATES / "place.js").read_text("utf-8")
_PDF_DATE = re.compile(rb"(/(?:Creation|Mod)Date \(D:)\d{14}")


@dataclass(frozen=True, slots=True)
class Compiler:
    page: Page
    devtools: CDPSession
    fonts: dict[str, Faces]


@dataclass(frozen=True, slots=True)
class Compiled:
    image: bytes  # PNG
    width: int
    height: int
    blocks: tuple[Block, ...]


@contextmanager
def open_compiler() -> Iterator[Compiler]:
    fonts = require_fonts()
    with open_page(font_sheet(fonts) + (_TEMPLATES / "page.css").read_text("utf-8")) as page:
        yield Compiler(page, page.context.new_cdp_session(page), fonts)


def compile_page(compiler: Compiler, program: Program, dpi: int) -> Compiled:
    # The page is laid out once and then scaled, so lines break alike at every resolution.
    scale = dpi / _CSS_DPI
    # Rounded down, so that no edge pixel is only partly paper.
    width, height = int(program.style.width * scale), int(program.style.height * scale)
    with _outage_on_failure():
        compiler.page.set_viewport_size({"width": width, "height": height})
        placements = _place(compiler, program, scale)
        # Playwright's own screenshot waits for things that are settled here, and compresses slowly.
        capture = compiler.devtools.send("Page.captureScreenshot", {"optimizeForSpeed": True})
    image = b64decode(capture["data"])
    boxes = ink_boxes(decode(image), placements, scale)
    blocks = tuple(replace(block, outline=boxes[block.id].outline) for block in program.blocks)
    return Compiled(image, width, height, blocks)


def print_pdf(compiler: Compiler, program: Program) -> bytes:
    """The page as a vector PDF, with a fixed date so that its bytes, and so its id, repeat."""
    width, height = f"{program.style.width}px", f"{program.style.height}px"
    with _outage_on_failure():
        _place(compiler, program, 1)
        pdf = compiler.page.pdf(width=width, height=height, print_background=True, page_ranges="1")
    return _PDF_DATE.sub(rb"\g<1>20000101000000", pdf)


def toolchain() -> dict[str, str]:
    """What is installed that shapes the pixels, for a shard's key."""
    chromium = require_chromium()
    banner = subprocess.run([chromium, "--version"], capture_output=True, text=True, check=False)
    if not (version := re.search(r"\d+(\.\d+){3}", banner.stdout)):
        raise UserError(
            f"{chromium} did not give its version: "
            "run `playwright install-deps chromium`, or set PAGEMILL_CHROMIUM"
        )
    fonts = [path.read_bytes() for faces in require_fonts().values() for path in faces]
    return {"chromium": version[0], "katex": digest(*katex_assets()), "fonts": digest(*fonts)}


def _place(compiler: Compiler, program: Program, scale: float) -> dict[str, Placement]:
    _check_glyphs(compiler, program)
    report = compiler.page.evaluate(_PLACE, {"html": page_html(program), "scale": scale})
    if "rejected" in report:
        raise Rejected(*report["rejected"])
    placements = {name: Placement(*(Box(*e) for e in boxes)) for name, boxes in report["blocks"]}
    assert len(placements) == len(program.blocks), "block ids must be unique"
    check_placements(placements, scale)
    return placements


def _check_glyphs(compiler: Compiler, program: Program) -> None:
    """For a character that its font lacks, the browser would borrow a host font or draw a box."""
    for block in program.blocks:
        family = program.style.title_font if block.kind == "title" else program.style.font
        if family not in compiler.fonts:
            raise Rejected("font_not_loaded", family)
        for text in (block.text, *(cell.text for cell in block.cells)):
            parts = ["", text] if block.kind == "formula" else INLINE_MATHS.split(text)
            prose, maths = "".join("".join(parts[::2]).split()), "".join(parts[1::2])
            lacking = {c for c in set(prose) for f in compiler.fonts[family] if not draws(f, c)}
            lacking |= {c for c in maths if not c.isascii()}
            if lacking:
                raise Rejected("missing_glyph", f"U+{ord(min(lacking)):04X} in {block.id}")


@contextmanager
def _outage_on_failure() -> Iterator[None]:
    try:
        yield
    except BrowserError as error:
        raise Outage(f"Chromium failed: {error.message.splitlines()[0]}") from error
