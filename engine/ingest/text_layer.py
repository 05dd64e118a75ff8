"""Reads a PDF page's text, and what it tells: which way is up, and whether it could be drawn."""

import ctypes
import math
import re
import sys
import unicodedata
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

_SAMPLE = 200  # characters looked at on a page, because each costs several calls into PDFium
_ENOUGH = 20  # visible characters needed to tell which way is up
_INVISIBLE = {pdfium_c.FPDF_TEXTRENDERMODE_INVISIBLE, pdfium_c.FPDF_TEXTRENDERMODE_CLIP}
_PICTORIAL = re.compile(rb"(wing|web)dings|dingbats", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Layer:
    text: str
    rotation: int | None  # clockwise degrees that make most of the visible text upright
    hidden: bool
    missing_fonts: bool


def read_layer(page: pdfium.PdfPage) -> Layer:
    with closing(page.get_textpage()) as layer:
        sample = range(0, count := layer.count_chars(), max(1, count // _SAMPLE))
        printed = [index for index in sample if _is_printed(layer, index)]
        visible = [index for index in printed if _is_visible(layer, index)]
        turns = Counter(_turn(layer, index) for index in visible)
        rare = [i for i in _first_uses(layer) if _is_printed(layer, i) and _is_visible(layer, i)]
        missing_fonts = any(_lacks_glyph(layer, index) for index in visible + rare)
        text = layer.get_text_bounded(errors="replace")  # without what the CropBox cuts off
    rotation = None
    if len(visible) >= _ENOUGH:
        rotation = -(turns.most_common(1)[0][0] + page.get_rotation()) % 360
    # PDFium gives U+0002 for a hyphen at the end of a line.
    text = text.replace("\r\n", "\n").replace("\2", "-\n").replace("\0", "").strip()
    return Layer(text, rotation, len(visible) < len(printed) / 2, missing_fonts)


def _first_uses(layer: pdfium.PdfTextPage) -> list[int]:
    """Where each character beyond ASCII first occurs: a sample would miss one foreign word."""
    text = layer.get_text_range(errors="replace")
    places = (text.index(each) for each in set(text) if not each.isascii())
    return [pdfium_c.FPDFText_GetCharIndexFromTextIndex(layer, place) for place in places]


def _is_printed(layer: pdfium.PdfTextPage, index: int) -> bool:
    if pdfium_c.FPDFText_HasUnicodeMapError(layer, index) == 1:
        return True
    character = chr(min(pdfium_c.FPDFText_GetUnicode(layer, index), sys.maxunicode))
    return unicodedata.category(character) not in ("Cc", "Cf", "Cn", "Zl", "Zp", "Zs")


def _is_visible(layer: pdfium.PdfTextPage, index: int) -> bool:
    run = pdfium_c.FPDFText_GetTextObject(layer, index)
    return pdfium_c.FPDFTextObj_GetTextRenderMode(run) not in _INVISIBLE


def _turn(layer: pdfium.PdfTextPage, index: int) -> int:
    """Clockwise degrees, to the nearest quarter turn, before the page's own rotation."""
    degrees = round(math.degrees(pdfium_c.FPDFText_GetCharAngle(layer, index)) / 90) * 90
    return (degrees + 180 * bool(pdfium_c.FPDFText_GetFontSize(layer, index) < 0)) % 360


def _lacks_glyph(layer: pdfium.PdfTextPage, index: int) -> bool:
    """Asks for the outline itself, as PDFium names a substitute even when it has no such glyph."""
    font = pdfium_c.FPDFTextObj_GetFont(pdfium_c.FPDFText_GetTextObject(layer, index))
    if not font or pdfium_c.FPDFFont_GetIsEmbedded(font):
        return False
    wanted, substitute = ctypes.create_string_buffer(128), ctypes.create_string_buffer(128)
    pdfium_c.FPDFFont_GetBaseFontName(font, wanted, len(wanted))
    pdfium_c.FPDFFont_GetFamilyName(font, substitute, len(substitute))
    if not substitute.value:  # a Type 3 font, whose glyphs are drawings in the file
        return False
    if _PICTORIAL.search(wanted.value) and not _PICTORIAL.search(substitute.value):
        return True  # ticks and bullets come out as letters
    return not pdfium_c.FPDFFont_GetGlyphPath(font, pdfium_c.FPDFText_GetUnicode(layer, index), 12)
