"""Describes a sample by its structure and its pixels, never by the student's error on it."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from pagemill.engine.diagnosis.appearance import appearance, columns_of, without_mask
from pagemill.engine.document import Block, Capture
from pagemill.engine.formats.markdown import block_markdown, parse_markdown
from pagemill.engine.geometry import bounds
from pagemill.engine.images import Pixels, grey
from pagemill.engine.ingest.capture import detect_capture
from pagemill.engine.legibility import Legibility, measure
from pagemill.engine.metrics.text import CJK, plain_text


class Feature(NamedTuple):
    name: str
    half: Literal["structure", "pixels"]
    unit: float  # the least difference that matters, so that no near-constant is magnified
    low: str  # the words for its two ends; empty where there is nothing to say
    high: str


# Only ever appended to: a stored pool has the first so many.
FEATURES = (
    Feature("length", "structure", 0.7, "short", "long"),
    Feature("blocks", "structure", 0.5, "few blocks", "many blocks"),
    Feature("tables", "structure", 0.15, "", "with tables"),
    Feature("formulas", "structure", 0.15, "", "with formulas"),
    Feature("glyph_height", "pixels", 0.2, "small print", "large print"),
    Feature("contrast", "pixels", 0.12, "faint", "high contrast"),
    Feature("sharpness", "pixels", 0.12, "blurred", "sharp"),
    Feature("brightness", "pixels", 0.1, "dark", "bright"),
    Feature("code", "structure", 0.2, "", "with code"),
    Feature("lists", "structure", 0.3, "", "with lists"),
    Feature("columns", "structure", 0.3, "", "partly in columns"),
    Feature("spans", "structure", 0.3, "", "merged cells"),
    Feature("chinese", "structure", 0.2, "", "some Chinese"),
    Feature("other_script", "structure", 0.2, "", "some non-Latin script"),
    Feature("digits", "structure", 0.15, "", "many figures"),
    Feature("capitals", "structure", 0.25, "", "in capitals"),
    Feature("weight", "pixels", 0.15, "light type", "heavy type"),
    Feature("slant", "pixels", 4.0, "", "italic"),
    Feature("noise", "pixels", 0.4, "", "noisy"),
    Feature("lighting", "pixels", 0.1, "", "unevenly lit"),
    Feature("skew", "pixels", 2.0, "", "skewed"),
    Feature("colour", "pixels", 0.1, "", "coloured"),
    Feature("photographed", "pixels", 0.3, "", "often photographed"),
    Feature("scanned", "pixels", 0.4, "", "often scanned"),
)
NAMES = tuple(feature.name for feature in FEATURES)

_CHINESE = re.compile(f"[{CJK}]")
_OTHER_SCRIPT = re.compile("[\u0400-\u1cff\uac00-\ud7af]")
_PAGE_SIDE = 400  # pixels; a smaller picture shows too little paper to tell its capture


def features_of(
    pixels: Pixels, label: str | Sequence[Block], capture: Capture | None = None
) -> tuple[float, ...]:
    """Of a page or a crop at the size that the parser sees, and its Markdown or its blocks."""
    if capture is None:
        capture = detect_capture(pixels) if min(pixels.shape[:2]) >= _PAGE_SIDE else "unknown"
    blocks = parse_markdown(label) if isinstance(label, str) else label
    pixels = without_mask(pixels)
    return describe(blocks, measure(pixels), pixels, capture)


def describe(
    blocks: Sequence[Block], look: Legibility, pixels: Pixels, capture: Capture
) -> tuple[float, ...]:
    lengths: Counter[str] = Counter()
    for block in blocks:
        lengths[block.kind] += len(block_markdown(block))
    total = max(1, lengths.total())  # a chart has no Markdown
    text = "".join("".join(map(plain_text, blocks)).split())
    letters = max(1, len(text))
    height = max(1.0, look.glyph_height)
    seen = appearance(pixels, look.glyph_height)
    values = {
        "length": math.log1p(total),
        "blocks": math.log(max(1, len(blocks))),
        "tables": lengths["table"] / total,
        "formulas": lengths["formula"] / total,
        "glyph_height": math.log(height),
        "contrast": look.contrast,
        "sharpness": look.sharpness,
        "brightness": float(grey(pixels).mean()) / 255,
        "code": lengths["code"] / total,
        "lists": lengths["list"] / total,
        "columns": _columns(blocks, look, pixels),
        "spans": any(cell.rowspan * cell.colspan > 1 for b in blocks for cell in b.cells),
        "chinese": len(_CHINESE.findall(text)) / letters,
        "other_script": len(_OTHER_SCRIPT.findall(text)) / letters,
        "digits": sum(map(str.isdigit, text)) / letters,
        "capitals": sum(map(str.isupper, text)) / letters,
        "weight": math.log(min(max(seen.stroke / height, 0.03), 1)),
        "slant": seen.slant,
        "noise": math.log1p(seen.noise),
        "lighting": seen.lighting,
        "skew": seen.skew,
        "colour": seen.colour,
        "photographed": capture in ("photo", "screen"),
        "scanned": capture in ("scan", "copy"),
    }
    return tuple(float(values[name]) for name in NAMES)


def _columns(blocks: Sequence[Block], look: Legibility, pixels: Pixels) -> float:
    """How many paragraphs stand side by side, where the typical letter is. Four is many."""
    prose = [block for block in blocks if block.kind in ("text", "list") and block.text]
    if len(prose) < 2:
        return 1.0
    if not all(block.outline for block in prose):
        return min(columns_of(pixels, look.glyph_height), 4)
    left, top, right, bottom = np.array([bounds(block.outline) for block in prose]).T
    middle = ((top + bottom) / 2)[:, None]
    # Under perspective the boxes of two columns overlap a little, but neither holds the other's
    # centre.
    centre = ((left + right) / 2)[:, None]
    beside = (top <= middle) & (middle <= bottom) & ((centre < left) | (right < centre))
    weights = [len(block.text) for block in prose]
    return min(float(np.average(1 + beside.sum(axis=1), weights=weights)), 4)
