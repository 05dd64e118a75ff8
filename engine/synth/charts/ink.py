"""Matplotlib's part: measuring and shaping text, colour maps, and writing the SVG.

Marks go straight to its renderer. A Figure with Axes costs ten times as much, and cannot promise
that labels stay apart. Letters are written as outlines, so the browser needs no font.
"""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from io import StringIO
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.colors import to_hex, to_rgb, to_rgba
from matplotlib.font_manager import FontProperties, get_font
from matplotlib.path import Path as Curve
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from pagemill.engine.identity import digest
from pagemill.engine.synth.charts.marks import Label, Shape

# The salt replaces random ids. The rest undo what a user's matplotlibrc may have changed.
_SETTINGS: Any = {
    "svg.hashsalt": "pagemill",
    "svg.fonttype": "path",
    "path.simplify": False,
    "path.sketch": None,
    "hatch.linewidth": 0.6,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_IDLE = re.compile(r"<!--.*?-->|<style.*?</style>|\n *", re.DOTALL)
_LONG_NUMBER = re.compile(r"(?<=\.\d{4})\d+")
_ID = re.compile(r'(?: id="|href="#|url\(#)')


@cache
def _face(font: Path) -> FontProperties:
    return FontProperties(fname=font, size=1)


@cache
def has_glyph(font: Path, character: str) -> bool:
    return bool(get_font(font).get_char_index(ord(character)))


@lru_cache(maxsize=8192)
def extent(font: Path, text: str) -> tuple[float, float, float]:
    """Width, ascent and descent, in ems."""
    width, height, descent = text_to_path.get_text_width_height_descent(text, _face(font), False)
    return width, height - descent, descent


@cache
def shade(colour_map: str, level: float) -> str:
    return to_hex(mpl.colormaps[colour_map](level))


@cache
def contrast(background: str) -> str:
    red, green, blue = to_rgb(background)
    return "#000000" if 0.3 * red + 0.59 * green + 0.11 * blue > 0.5 else "#ffffff"


def write_svg(shapes: Sequence[Shape], labels: Sequence[Label], width: float, height: float) -> str:
    out = StringIO()
    with mpl.rc_context(_SETTINGS):
        renderer = RendererSVG(width, height, out, metadata=_NO_METADATA)
        y_up = Affine2D().scale(1, -1).translate(0, height)
        for shape in shapes:
            _draw_shape(renderer, shape, y_up)
        for label in labels:
            _draw_label(renderer, label)
        renderer.finalize()
    whole = out.getvalue()
    body = whole[whole.index(">", whole.index("<svg")) + 1 :].replace(" \n", " ")
    body = _LONG_NUMBER.sub("", _IDLE.sub("", body))
    # Ids are shared by the whole page, and by the pages printed beside it.
    body = _ID.sub(rf"\g<0>c{digest(body)[:6]}", body)
    style = "display:block;stroke-linejoin:round"
    return f'<svg width="{width:g}" height="{height:g}" style="{style}">{body}'


def _draw_shape(renderer: RendererSVG, shape: Shape, y_up: Affine2D) -> None:
    points, codes = [], []
    for run in shape.runs:
        points += [*run, run[0]] if shape.fill else list(run)
        codes += [Curve.MOVETO, *[Curve.LINETO] * (len(run) - 1)]
        codes += [Curve.CLOSEPOLY] if shape.fill else []
    pen = renderer.new_gc()
    pen.set_foreground(shape.stroke or "#000000")
    pen.set_linewidth(shape.weight if shape.stroke else 0)
    if shape.dashes:
        pen.set_dashes(0, shape.dashes)
    if shape.hatch:
        pen.set_hatch(shape.hatch)
        pen.set_hatch_color((0.15, 0.15, 0.15, 1))
    fill = to_rgba(shape.fill, shape.opacity) if shape.fill else None
    renderer.draw_path(pen, Curve(points, codes), y_up, fill)


def _draw_label(renderer: RendererSVG, label: Label) -> None:
    pen = renderer.new_gc()
    pen.set_foreground(label.colour)
    face = _face(label.font).copy()
    face.set_size(label.size)
    below = line_depth(label.font, label.text)[1] * label.size
    box = label.box
    x, y = (box.right - below, box.bottom) if label.turned else (box.left, box.bottom - below)
    renderer.draw_text(pen, x, y, label.text, face, 90 if label.turned else 0)


def line_depth(font: Path, text: str) -> tuple[float, float]:
    """Ascent and descent in ems: at least a usual line's, so that labels share a baseline."""
    _, ascent, descent = extent(font, text)
    return max(ascent, 0.88), max(descent, 0.22)
