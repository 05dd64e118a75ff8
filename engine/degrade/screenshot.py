"""The screenshot path: a page at a viewer's zoom, within its window.

The window has icons but no words, which the target would lack.
"""

from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from pagemill.engine.degrade.effects import resolution, size_of
from pagemill.engine.degrade.flat import affine_warp, resample, scaled
from pagemill.engine.degrade.shots import Assets, Parameters, Shot
from pagemill.engine.images import Pixels

Colour = tuple[int, int, int]
# The canvas, the bars and their icons, in BGR.
_THEMES: dict[str, tuple[Colour, Colour, Colour]] = {
    "dark": ((89, 86, 82), (57, 54, 50), (235, 235, 235)),
    "black": ((34, 32, 32), (48, 45, 45), (190, 190, 190)),
    "light": ((232, 230, 230), (250, 249, 249), (95, 90, 90)),
    "blue": ((222, 218, 216), (154, 87, 43), (255, 255, 255)),
}
# Strokes within a square of side 2: a menu, minus, plus, two arrows, a download and a sheet.
_ICONS = (
    [[(-1, y), (1, y)] for y in (-0.7, 0, 0.7)],
    [[(-1, 0), (1, 0)]],
    [[(-1, 0), (1, 0)], [(0, -1), (0, 1)]],
    [[(-1, 0.5), (0, -0.5), (1, 0.5)]],
    [[(-1, -0.5), (0, 0.5), (1, -0.5)]],
    [[(0, -1), (0, 0.4)], [(-0.6, -0.2), (0, 0.4), (0.6, -0.2)], [(-1, 1), (1, 1)]],
    [[(-0.8, -1), (0.3, -1), (0.8, -0.5), (0.8, 1), (-0.8, 1), (-0.8, -1)]],
)


def screenshot(page: Pixels, rng: Generator, severity: float, assets: Assets) -> Shot:
    zoom = (0.95 - severity * rng.uniform(0.15, 0.38)) / max(1, resolution(page)) ** (severity / 2)
    theme = str(rng.choice(list(_THEMES)))
    subpixel, lossless = bool(rng.random() < 0.4), bool(rng.random() < 0.5 - 0.4 * severity)
    quality = round(92 - severity * rng.uniform(10, 40))

    matrix, (width, height) = scaled(size_of(page), zoom)
    unit = max(8, round(max(width, height) * rng.uniform(0.025, 0.04)))  # the toolbar's height
    left, right = (unit * (0.6 + rng.uniform(0, 6) * rng.uniform(0.8, 1, 2))).astype(int).tolist()
    top, bottom = (unit * rng.uniform((1.2, 0.2), (1.7, 1))).astype(int).tolist()
    size = left + width + right, top + height + bottom
    matrix[:, 2] = left, top

    view = np.empty((size[1], size[0], 3), np.uint8)
    _draw_window(view, unit, theme, rng)
    shadow = tuple(0.75 * level for level in _THEMES[theme][0])
    cv2.rectangle(view, (left - 1, top - 1), (left + width + 1, top + height + 2), shadow, -1)
    shown = resample(page, (width, height))
    if shown.ndim == 2:
        shown = cast(Pixels, cv2.cvtColor(shown, cv2.COLOR_GRAY2BGR))
    view[top : top + height, left : left + width] = _fringed(shown) if subpixel else shown
    parameters: Parameters = {"zoom": zoom, "theme": theme, "subpixel": subpixel}
    warp = affine_warp(matrix, size_of(page), size)
    if lossless:
        return Shot(view, None, warp, parameters)
    return Shot(view, quality, warp, parameters | {"quality": quality})


def _draw_window(view: Pixels, unit: int, theme: str, rng: Generator) -> None:
    canvas, bar, ink = _THEMES[theme]
    width, height = size_of(view)
    cv2.rectangle(view, (0, 0), (width, height), canvas, -1)
    cv2.rectangle(view, (0, 0), (width, unit), bar, -1)
    thumb, x = round(rng.uniform(unit * 1.3, max(unit * 1.3, 0.8 * height))), width - unit // 4
    cv2.line(view, (x, thumb), (x, thumb + height // 6), (150, 150, 150), max(1, unit // 5))
    groups = (unit * 0.7, 1), (width / 2 - 2 * unit, 4), (width - 2.7 * unit, 3)
    places = [start + n * unit for start, count in groups for n in range(count)]
    for centre, icon in zip(places, rng.permutation(len(places)) % len(_ICONS), strict=True):
        strokes = [np.array(each) * unit / 6 + (centre, unit / 2) for each in _ICONS[icon]]
        lines = [np.rint(each).astype(np.int32) for each in strokes]
        cv2.polylines(view, lines, False, ink, max(1, unit // 24), cv2.LINE_AA)


def _fringed(shown: Pixels) -> cv2.typing.MatLike:
    """Text drawn for an LCD: red is sampled a third of a pixel to the left, blue to the right."""
    blue, green, red = cv2.split(shown)
    kernel = np.array([[1 / 3, 2 / 3, 0]])
    return cv2.merge(
        [cv2.filter2D(blue, -1, kernel[:, ::-1]), green, cv2.filter2D(red, -1, kernel)]
    )
