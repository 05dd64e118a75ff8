"""Opens a document in a browser of its own, and takes it apart page by page.

The document keeps its own layout. Blocks are read from what the browser shows, and each page then
passes the checks of a built-in one. Pages are screenshots, since printing would lay them out anew.
"""

import json
import re
import time
from base64 import b64decode
from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files
from typing import Any

from pagemill.engine.browser import katex_assets
from pagemill.engine.devtools import Killed, PipedPage, despite_kills
from pagemill.engine.document import Block, Cell
from pagemill.engine.errors import Outage, Rejected
from pagemill.engine.formats.markdown import BULLET
from pagemill.engine.images import decode
from pagemill.engine.synth.compile import CSS_DPI, MAX_SIDE, Compiled, checked_page
from pagemill.engine.synth.html.generated import generated_text
from pagemill.engine.synth.html.site import Site
from pagemill.engine.synth.survey import SCRIPT, read_survey

WIDTH, HEIGHT = 794, 1123  # A4, in CSS px
MAX_WIDTH = 2000
MAX_PAGES = 200
MAX_ELEMENTS = 100_000
PATIENCE_S = 20  # for loading, and for each step after it
_LOADS_FOR_A_BROWSER = 300  # documents and pages

_TEMPLATES = files("pagemill.engine.synth.html") / "templates"
_SHEET = (_TEMPLATES / "still.css").read_text("utf-8")
_STEPS = "".join(
    (_TEMPLATES / f"{name}.js").read_text("utf-8")
    for name in ("edits", "maths", "printed", "blocks", "order", "pages")
)
_EXPORTS = "{attempt, begin, findMaths, reveal, findSpeakers, speak, findBlocks, nextPage, seePage}"
_SCRIPT = f"void (window.pagemill = (() => {{{SCRIPT}\n{{{_STEPS}\nreturn {_EXPORTS}}}}})())"
_PLAIN_SCRIPT = re.compile(r"\$[\^_]\{[^$\\]*\}\$")
_TWO_SCRIPTS = re.compile(r"(\$([\^_])\{[^${}]*)\}\$\$([\^_])\{")


class Reader:
    """A browser that starts when it is needed, and is replaced when it is old or has failed."""

    def __init__(self) -> None:
        self._page: PipedPage | None = None
        self._loads = 0

    def read(self, site: Site, dpi: int) -> list[Compiled | Rejected]:
        """Each page, or why it is refused. Raises Rejected if the whole document is."""
        try:
            return despite_kills(lambda: self._read(site, dpi), self.close)
        except Killed as error:  # the kernel does that to a document which takes all memory
            raise Rejected("browser_failed", str(error)) from error

    def _read(self, site: Site, dpi: int) -> list[Compiled | Rejected]:
        if self._loads >= _LOADS_FOR_A_BROWSER:
            self.close()
        page = self._page = self._page or _open_browser()
        site.rewind()
        page.serve = site.respond
        self._loads += 1
        try:
            width = _load(page, site.url, dpi / CSS_DPI)
            _prepare(page)
            pages = list(_pages(page, width, dpi / CSS_DPI))
        except Killed:
            raise
        except Outage as error:
            self.close()
            raise Rejected("browser_failed", str(error).splitlines()[0]) from error
        self._loads += len(pages)
        return pages

    def close(self) -> None:
        if self._page:
            self._page.close()
        self._page, self._loads = None, 0


def _open_browser() -> PipedPage:
    page = PipedPage("")
    page.patience = PATIENCE_S
    page.call("Fetch.enable", patterns=[{"urlPattern": "*"}])
    page.call("Emulation.setScrollbarsHidden", hidden=True)
    return page


def _load(page: PipedPage, url: str, scale: float) -> int:
    """Returns the width of the document's pages."""
    _resize(page, WIDTH, HEIGHT, scale)
    if failure := page.call("Page.navigate", url=url).get("errorText"):
        raise Outage(f"Chromium could not open it ({failure})")
    deadline = time.monotonic() + PATIENCE_S
    while page.evaluate("document.readyState") != "complete":
        if time.monotonic() > deadline:
            raise Outage("it did not load in time")
        time.sleep(0.004)
    page.evaluate(_SCRIPT)
    width = min(MAX_WIDTH, max(WIDTH, _step(page, "begin", _SHEET, MAX_ELEMENTS)))
    if width > WIDTH:
        _resize(page, width, HEIGHT, scale)
    return int(width)


def _prepare(page: PipedPage) -> None:
    if _step(page, "findMaths"):
        script, sheet = katex_assets()
        page.evaluate(f"{script}\n;0")
        _step(page, "reveal", sheet)
    else:
        _step(page, "reveal", "")
    if _step(page, "findSpeakers"):
        snapshot = page.call("DOMSnapshot.captureSnapshot", computedStyles=[])
        _step(page, "speak", generated_text(snapshot))
    page.evaluate("document.body.offsetHeight, document.fonts.ready.then(() => 0)")
    _step(page, "findBlocks", MAX_PAGES, HEIGHT)


def _pages(page: PipedPage, width: int, scale: float) -> Iterator[Compiled | Rejected]:
    height = HEIGHT
    for _ in range(MAX_PAGES + 1):
        if not (wanted := _step(page, "nextPage", HEIGHT, MAX_SIDE)):
            return
        if wanted != height:
            _resize(page, width, height := wanted, scale)
        try:
            report = _step(page, "seePage", width, height)
            shot = page.call("Page.captureScreenshot", optimizeForSpeed=True)
            blocks = [_block(**fields) for fields in report["said"]]
            pixels = decode(b64decode(shot["data"]))
            compiled = checked_page(blocks, read_survey(report), pixels, scale)
            yield replace(compiled, blocks=tuple(map(_valid_scripts, compiled.blocks)))
        except Rejected as why:
            detail = _named(page, why.detail.replace("\\x01", "$"))
            if why.reason == "text_mismatch" and "$" in detail:
                detail += r"; printed dollar signs would be read as maths, so write TeX in \( \)"
            yield Rejected(why.reason, detail)
    raise Rejected("too_many_pages", f"a document may have {MAX_PAGES} pages; split it")


def _step(page: PipedPage, name: str, *arguments: object) -> Any:
    call = f"pagemill.{name}(...{json.dumps(arguments)})"
    result = json.loads(page.evaluate(f"JSON.stringify(pagemill.attempt(() => {call}) ?? null)"))
    if isinstance(result, dict) and "rejected" in result:
        raise Rejected(*result["rejected"])
    return result


def _resize(page: PipedPage, width: int, height: int, scale: float) -> None:
    size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
    page.call("Emulation.setDeviceMetricsOverride", **size)


def _block(cells: list[list[Any]], **fields: Any) -> Block:
    block = Block(**fields, cells=tuple(Cell(*cell) for cell in cells))
    rest = BULLET.sub("", block.text)
    # A dash or a star opens much that is no list item.
    bulleted = block.kind == "text" and rest != block.text and block.text[0] not in "-–*"
    if rest and (bulleted or block.kind == "list"):
        return replace(block, kind="list", text=rest)
    return block


def _valid_scripts(block: Block) -> Block:
    """Raised and lowered text as LaTeX that compiles, spelt as the other readers spell it."""

    def mend(text: str) -> str:
        text = _PLAIN_SCRIPT.sub(lambda script: re.sub("[%#&]", r"\\\g<0>", script[0]), text)
        return _TWO_SCRIPTS.sub(lambda m: m[1] if m[2] == m[3] else f"{m[1]}}}{m[3]}{{", text)

    if block.kind in ("code", "formula"):
        return block
    cells = tuple(replace(cell, text=mend(cell.text)) for cell in block.cells)
    return replace(block, text=mend(block.text), cells=cells)


def _named(page: PipedPage, detail: str) -> str:
    """Says how each block that is mentioned begins: its id is nowhere in the user's file."""

    def opening(name: re.Match[str]) -> str:
        element = f"document.querySelector('[data-block={name[0]}]')"
        text = " ".join(page.evaluate(f"{element}?.textContent.trim().slice(0, 80) ?? ''").split())
        return f'"{text[:40]}"' if text else "a picture"

    return re.sub(r"\bblock-\d+", opening, detail).encode(errors="replace").decode()
