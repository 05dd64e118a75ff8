"""Describes a sample by its structure and its pixels, never by the student's error on it."""

import math
from collections.abc import Sequence

from pagemill.engine.document import Block
from pagemill.engine.formats.markdown import block_markdown
from pagemill.engine.images import Pixels, grey
from pagemill.engine.legibility import Legibility

# Each feature, as the words for its low and its high end. Structure and pixels have four each, so
# they weigh the same.
FEATURES = (
    ("short", "long"),
    ("one block", "many blocks"),
    ("no tables", "tables"),
    ("no formulas", "formulas"),
    ("small print", "large print"),
    ("faint", "high contrast"),
    ("soft", "sharp"),
    ("dim", "bright"),
)


def describe(blocks: Sequence[Block], look: Legibility, pixels: Pixels) -> tuple[float, ...]:
    lengths = [(block.kind, len(block_markdown(block))) for block in blocks]
    total = max(1, sum(length for _, length in lengths))  # a chart has no Markdown
    return (
        math.log1p(total),
        math.log(max(1, len(blocks))),
        sum(length for kind, length in lengths if kind == "table") / total,
        sum(length for kind, length in lengths if kind == "formula") / total,
        math.log(max(1.0, look.glyph_height)),
        look.contrast,
        look.sharpness,
        float(grey(pixels).mean()) / 255,
    )
