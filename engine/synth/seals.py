"""Round, oval and square seals, in translucent ink so that the text under them shows (N A.8).

A seal's text is its upper arc clockwise, then its middle, then its lower arc from left to right.
A square seal is read by rows, or in Chinese by columns from the right.
"""

from html import escape
from itertools import pairwise
from math import ceil, cos, dist, radians, sin
from random import Random
from textwrap import wrap
from unicodedata import east_asian_width

from pagemill.engine.document import Block
from pagemill.engine.errors import Rejected
from pagemill.engine.identity import digest
from pagemill.engine.synth import fonts
from pagemill.engine.synth.drawn import Drawn
from pagemill.engine.synth.text import Writer

SHAPES = ("round", "oval", "square")

_INKS = ("#d7191c", "#e0282e", "#c8102e", "#e03c31", "#1f3fa8", "#5b2a9d")
_PURPOSES = {
    "en": ("APPROVED", "OFFICIAL", "RECEIVED", "CERTIFIED", "COMMON SEAL", "PAID", "ACCOUNTS"),
    "zh-Hans": ("合同专用章", "财务专用章", "发票专用章", "业务专用章", "检验专用章", "人事部"),
    "zh-Hant": ("合約專用章", "財務專用章", "發票專用章", "業務專用章", "收發章", "人事部"),
}
_PURPOSES["mixed"] = _PURPOSES["zh-Hans"]
_MIN_TYPE = 5  # CSS px


def draw_seal(
    rng: Random, writer: Writer, size: float, text: str | None = None, shape: str | None = None
) -> Drawn:
    """A seal in a square of `size` CSS px. `text` is its owner's name, by default a company's.

    Raises Rejected if the name is too long to be legible or the font lacks a character of it.
    """
    owner = " ".join((text or writer.company()).split())
    owner = owner if text else owner.upper()
    shape = shape or rng.choices(SHAPES, (6, 3, 2))[0]
    font = fonts.pick_font(rng, writer.language, rng.choice(("serif", "sans")))
    least = 100 * _MIN_TYPE / size  # the drawing is 100 units wide
    if shape == "square":
        lines, marks = _square(rng, owner, least)
    else:
        purpose = rng.choice(_PURPOSES.get(writer.language) or (writer.phrase(1),))
        lines, marks = _ring(rng, owner, purpose, 47 if shape == "round" else 35, least)
    if lacking := fonts.lacking(font, "".join(lines)):
        raise Rejected("missing_glyph", f"a seal's font lacks {''.join(sorted(lacking))}")
    ink = rng.choice(_INKS[:4] if _is_wide(owner) else _INKS)
    weight = 700 if _is_wide(owner) else rng.choice((400, 700))  # hairlines are lost over text
    # Whatever the page sets for its own text must not respell or respace the seal's.
    style = (
        f"display:block;direction:ltr;font:{weight} 10px {font};"
        "letter-spacing:0;text-transform:none;text-rendering:geometricPrecision"
    )
    tilt = rng.uniform(-4, 4) if shape == "square" else rng.uniform(-20, 20)
    svg = (
        f'<svg width="{size:g}" height="{size:g}" viewBox="-50 -50 100 100" color="{ink}" '
        f'style="{escape(style)}"><g fill="{ink}" opacity="{rng.uniform(0.62, 0.8):.2f}" '
        f'transform="rotate({tilt:.1f})">{marks}</g></svg>'
    )
    return Drawn(Block("seal", "seal", " ".join(lines)), svg)


def _ring(rng: Random, owner: str, purpose: str, down: int, least: float) -> tuple[list[str], str]:
    """An ellipse with half-axes of 47 and `down`."""
    rim = '<ellipse rx="{}" ry="{}" fill="none" stroke="currentColor" stroke-width="{:.1f}"/>'
    marks = rim.format(47, down, rng.uniform(1.6, 2.8))
    if rng.random() < 0.35:
        marks += rim.format(44.5, down - 2.5, 0.5)
    sweep = min(250, max(120, 27 * _ems(owner)))
    size = min(down / 3.8, 1.15 * radians(sweep) * (down + 21) / 2 / _ems(owner))
    if size < least:
        raise Rejected("crowded_seal", f"{owner!r} is too long for a seal of this size")
    inset = 4.5 + 0.88 * size
    lines = [owner]
    marks += _along(owner, 47 - inset, down - inset, -sweep / 2, sweep / 2, size)
    starred = down == 47 and rng.random() < 0.75
    if starred:
        marks += _star(rng.uniform(9, 12))
    size = min(9, (42 if starred else 50) / _ems(purpose))
    if size >= least and (not starred or rng.random() < 0.7):
        lines.append(purpose)
        marks += _across(purpose, 28 if starred else 0.35 * size + 2, size, size * _ems(purpose))
    size = max(5.5, least * 1.1)
    if size < 7 and rng.random() < 0.6:
        lines.append(str(rng.randrange(10**7, 10**8) if size > 6 else rng.randrange(10**9, 10**10)))
        marks += _along(lines[-1], 42, down - 5, 208, 152, size)
    return lines, marks


def _square(rng: Random, owner: str, least: float) -> tuple[list[str], str]:
    marks = (
        f'<rect x="-44" y="-44" width="88" height="88" rx="{rng.choice((0, 2, 6))}" fill="none" '
        f'stroke="currentColor" stroke-width="{rng.uniform(2, 4):.1f}"/>'
    )
    if _is_wide(owner):
        columns = round(len(owner) ** 0.5)
        rows = ceil(len(owner) / columns)
        lines, size = [owner], 72 / rows
        for index, character in enumerate(owner):
            column, row = divmod(index, rows)
            x, y = 38 - 76 * (column + 0.5) / columns, 76 * (row + 0.5) / rows - 38 + 0.36 * size
            marks += _across(character, y, size, size, x)
    else:
        lines = wrap(owner, max(8, int(2 * len(owner) ** 0.5)), break_long_words=False)
        size = min(20, 62 / len(lines), 84 / max(map(_ems, lines)))
        for row, line in enumerate(lines):
            y = 1.18 * size * (row - (len(lines) - 1) / 2) + 0.35 * size
            marks += _across(line, y, size, min(76, size * _ems(line)))
    if size < least:
        raise Rejected("crowded_seal", f"{owner!r} is too long for a seal of this size")
    return lines, marks


def _along(text: str, across: float, down: float, start: float, end: float, size: float) -> str:
    """Text on an ellipse between two angles, in degrees clockwise from the top."""
    turns = (radians(start + (end - start) * step / 60) for step in range(61))
    points = [(across * sin(turn), -down * cos(turn)) for turn in turns]
    path = "M" + " ".join(f"{x:.2f},{y:.2f}" for x, y in points)
    length, name = sum(dist(*step) for step in pairwise(points)), f"s{digest(path)[:8]}"
    # A stated length holds the text on its path in any font: a letter past the end is not drawn.
    adjust = "spacing" if _is_wide(text) and length > size * len(text) else "spacingAndGlyphs"
    return (
        f'<path id="{name}" d="{path}" fill="none"/><text font-size="{size:.1f}">'
        f'<textPath href="#{name}" textLength="{length - 1:.1f}" lengthAdjust="{adjust}">'
        f"{escape(text)}</textPath></text> "
    )


def _across(text: str, y: float, size: float, length: float, x: float = 0) -> str:
    return (
        f'<text x="{x - length / 2:.1f}" y="{y:.1f}" font-size="{size:.1f}" '
        f'textLength="{length:.1f}" lengthAdjust="spacingAndGlyphs">{escape(text)}</text>'
    )


def _star(radius: float) -> str:
    rays = ((radius * (0.382 if n % 2 else 1), radians(36 * n)) for n in range(10))
    points = " ".join(f"{reach * sin(turn):.1f},{-reach * cos(turn):.1f}" for reach, turn in rays)
    return f'<polygon points="{points}"/>'


def _is_wide(text: str) -> bool:
    return all(east_asian_width(character) in "WF" for character in text)


def _ems(text: str) -> float:
    return sum(1 if _is_wide(character) else 0.62 for character in text)
