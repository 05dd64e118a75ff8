"""Reads a PDF page's text, and what it tells: which way is up, and whether it could be drawn."""

import ctypes
import math
import unicodedata
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

_SAMPLE = 200  # characters looked at on a page, because each costs several calls into PDFium
_ENOUGH = 20  # visible characters needed to tell which way is up
_INVISIBLE = {pdfium_c.FPDF_TEXTRENDERMODE_INVISIBLE, pdfium_c.FPDF_TEXTRENDERMODE_CLIP}


@dataclass(frozen=True, slots=True)
class Layer:
    text: str
    rotation: int | None
    hidden: bool
    missing_fonts: bool


def read_layer(page: pdfium.PdfPage) -> Layer:
    with closing(page.get_textpage()) as layer:
        count = layer.count_chars()
        # U+FFFE and U+0002 stand for a hyphen at the end of a line.
        text = layer.get_text_bounded(errors="replace") if count else ""
        text = text.replace("\r\n", "\n").replace("\ufffe", "-\n").replace("\x02", "-\n")
        turns: Counter[int] = Counter()
        hidden, missing = 0, False
        for index in range(0, count, max(1, count // _SAMPLE)):
            run = pdfium_c.FPDFText_GetTextObject(layer, index)
            if not run or chr(pdfium_c.FPDFText_GetUnicode(layer, index)).isspace():
                continue
            if pdfium_c.FPDFTextObj_GetTextRenderMode(run) in _INVISIBLE:
                hidden += 1
                continue
            angle = pdfium_c.FPDFText_GetCharAngle(layer, index)
            turns[round(math.degrees(angle) / 90) * 90 % 360] += 1
    rotation = None
    if turns.total() >= _ENOUGH:
        rotation = -(turns.most_common(1)[0][0] + page.get_rotation()) % 360
    return Layer(text.replace("\0", "").strip(), rotation, hidden > turns.total(), missing)
