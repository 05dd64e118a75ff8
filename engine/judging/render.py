"""Draws labels, so that a judge compares two pictures (NaviDC-OCR 3.3).

A batch is laid out in the synthesis renderer's browser and printed once, a label to a page. A
picture depends on its label alone, not on the batch.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.resources import files
from typing import Any, Literal

import cv2
import numpy as np
import pypdfium2

from pagemill.engine.devtools import Killed, despite_kills
from pagemill.engine.errors import Outage
from pagemill.engine.images import Pixels
from pagemill.engine.judging import render_blocks
from pagemill.engine.judging.labels import Label
from pagemill.engine.judging.regions import LONGEST_SIDE
from pagemill.engine.judging.render_layout import layout_svg, overlaid
from pagemill.engine.samples.crops import MARGIN
from pagemill.engine.synth.compile import Compiler, draw_page, print_page
from pagemill.engine.synth.fonts import any_script_font
from pagemill.engine.synth.survey import TEMPLATES

__all__ = ["Flaw", "Rendering", "overlaid", "render"]

Flaw = Literal["", "too_large", "missing_glyph", "overflow", "browser_failed"]

MAX_SIDE = 2048
FONT_SIZES = (8, 18, 120)  # in pixels: the least, that of a label without a region, the most
_PAPER = 12_000  # CSS pixels each way: room for the largest picture at the least font size
_LIMIT = 3_000  # pixels to which a picture may grow
_LABELS_A_CALL, _MARKUP_A_CALL = 32, 200_000
_OWN = files("pagemill.engine.judging") / "templates"


@dataclass(frozen=True, slots=True, eq=False)
class Rendering:
    pixels: Pixels
    broken: bool = False  # whether some LaTeX does not compile; its source is then drawn in red
    flaw: Flaw = ""  # why the picture does not show the whole label, so that nobody may judge by it
    strip: int = 0  # the rows at its foot that name a block's class

    @property
    def body(self) -> Pixels:
        return self.pixels[: len(self.pixels) - self.strip]


def render(
    compiler: Compiler, labels: Sequence[Label], longest_side: int = LONGEST_SIDE
) -> list[Rendering]:
    """One for each label, the size of its original once that is shrunk to `longest_side`.

    A block's class is named in a strip below it. Raises `Outage` if the browser can draw nothing.
    """
    prepared = [_tile(label, min(longest_side, MAX_SIDE)) for label in labels]
    batches = _batches([tile for tile, _ in prepared])
    attempts = (partial(_draw_or_blame, compiler, batch) for batch in batches)
    drawn = [each for attempt in attempts for each in despite_kills(attempt, compiler.close)]
    return [
        replace(each if label.layout else _with_class(each, label), flaw=flaw or each.flaw)
        for label, (_, flaw), each in zip(labels, prepared, drawn, strict=True)
    ]


def _tile(label: Label, longest_side: int) -> tuple[dict[str, Any], Flaw]:
    scale = min(1, longest_side / max(label.width, label.height, 1))
    width, height = (max(1, round(side * scale)) for side in (label.width, label.height))
    huge = len(label.blocks) > render_blocks.MAX_BLOCKS
    huge |= not label.layout and render_blocks.too_large(label.blocks)
    label = replace(label, blocks=()) if huge else label
    if label.layout:
        html, hidden = layout_svg(label, width, height)
        tile = {"html": html, "width": width, "height": height}
        return tile, "too_large" if huge else "overflow" if hidden else ""
    html, missing = render_blocks.blocks_html(label.blocks)
    placed = label.width > 0 and label.height > 0
    prose = label.subject == "text" and [b.kind != "code" for b in label.blocks] == [True]
    tile = {
        "html": html,
        "width": max(1, width - 2 * MARGIN) * placed,
        "height": max(1, height - 2 * MARGIN) * placed,
        "margin": MARGIN if placed else 3 * MARGIN,
        "lines": label.lines * prose,
        "indent": label.indent * prose,
        "looks": ["sans"] * (prose and label.sans) + ["strong"] * (prose and label.bold),
        "widest": 0.75 * longest_side,
        "limit": _LIMIT,
    }
    return tile, "too_large" if huge else "missing_glyph" if missing else ""


def _batches(tiles: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    batch: list[dict[str, Any]] = []
    for tile in tiles:
        markup = sum(len(each["html"]) for each in (*batch, tile))
        if batch and (len(batch) == _LABELS_A_CALL or markup > _MARKUP_A_CALL):
            yield batch
            batch = []
        batch.append(tile)
    if batch:
        yield batch


def _draw_or_blame(compiler: Compiler, tiles: list[dict[str, Any]]) -> list[Rendering]:
    """A failure is a label's only if it fails alone, and a new browser draws an empty label."""
    try:
        return _draw(compiler, tiles)
    except Killed:
        raise
    except Outage:
        compiler.close()
    (empty,) = _draw(compiler, [_tile(Label(()), LONGEST_SIDE)[0]])
    drawn = []
    for tile in tiles:
        try:
            drawn += _draw(compiler, [tile])
        except Killed:
            raise
        except Outage:
            compiler.close()
            drawn.append(replace(empty, flaw="browser_failed"))
    return drawn


def _draw(compiler: Compiler, tiles: list[dict[str, Any]]) -> list[Rendering]:
    script, css = _templates()
    given = {"tiles": tiles, "css": css, "macros": render_blocks.MACROS, "sizes": FONT_SIZES}
    page = compiler.browser()
    fits = json.loads(page.evaluate(f"({script})({json.dumps(given)})"))
    with pypdfium2.PdfDocument(print_page(page, _PAPER, _PAPER, 1)) as document:
        if len(document) != len(tiles):
            raise Outage(f"Chromium printed {len(document)} pages for {len(tiles)} labels")
        return [
            Rendering(_pixels(document[number], tile, fit), fit["broken"], fit["flaw"])
            for number, (tile, fit) in enumerate(zip(tiles, fits, strict=True))
        ]


def _pixels(page: pypdfium2.PdfPage, tile: dict[str, Any], fit: dict[str, Any]) -> Pixels:
    sides = []
    for name in ("width", "height"):
        region = tile[name] + 2 * tile.get("margin", 0)
        # The browser's widths are whole CSS pixels, which must not change the picture's size.
        grown = fit[name] > region + max(1, 2 * fit["scale"])
        sides.append(((round(fit[name]) if grown else region) + 0.5) / fit["scale"])
    return draw_page(page, sides[0], sides[1], fit["scale"])


@cache
def _templates() -> tuple[str, str]:
    stacks = (f"--{use}:{any_script_font(name)}" for use, name in render_blocks.FONTS.items())
    fonts = f".tile{{{';'.join(stacks)}}}"
    sheets = (TEMPLATES / "page.css", _OWN / "render.css")
    css = "".join(sheet.read_text("utf-8") for sheet in sheets)
    return (_OWN / "render.js").read_text("utf-8"), css + fonts


def _with_class(drawn: Rendering, label: Label) -> Rendering:
    """Below the content, which so keeps the original's coordinates."""
    kinds = list(dict.fromkeys(block.kind for block in label.blocks))
    name = kinds[0] if len(kinds) == 1 else "mixed" if kinds else "nothing"
    colour = render_blocks.COLOURS[kinds[0]] if len(kinds) == 1 else "#000000"
    height, width = drawn.pixels.shape[:2]
    tall = max(14, width // 48)
    framed = np.full((height + tall, max(width, 7 * tall), 3), 255, np.uint8)
    framed[:height, :width] = drawn.pixels
    framed[height:] = tuple(bytes.fromhex(colour[1:]))[::-1]
    corner, font = (2, height + round(0.78 * tall)), cv2.FONT_HERSHEY_DUPLEX
    cv2.putText(framed, name, corner, font, tall / 32, (255, 255, 255), 1, cv2.LINE_AA)
    return replace(drawn, pixels=framed, strip=tall)
