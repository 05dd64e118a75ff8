"""The copy path: generations through a photocopier, and sometimes a fax at the end."""

from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from pagemill.engine.degrade.effects import add_noise, blur, resolution, size_of
from pagemill.engine.degrade.fields import bumps, times, to_pixels
from pagemill.engine.degrade.flat import Affine, affine_warp, askew, lay, speckle, streak
from pagemill.engine.degrade.shots import Assets, Parameters, Shot
from pagemill.engine.degrade.warp import Size
from pagemill.engine.images import Pixels, grey

_FAX_RESOLUTION = 200 / 150
_BANDS = 140, 20  # the size of the field that holds them


def photocopy(page: Pixels, rng: Generator, severity: float, assets: Assets) -> Shot:
    faxed = bool(rng.random() < 0.35)
    generations = 1 + int(2.6 * severity * rng.uniform(0.4, 1) * (0.5 if faxed else 1))
    darkness, starved = rng.uniform(-0.4, 1) * (0.3 + 0.7 * severity), rng.random() < 0.5
    toner = 1 - starved * severity * rng.uniform(0.25, 0.6) * (0.4 if faxed else 1)
    skew = rng.uniform(-1, 1) * (0.5 + 2 * severity)
    lid = 0 if rng.random() < 0.5 else 255
    coarse, quality = rng.random() < 0.7 * severity, round(88 - severity * rng.uniform(10, 40))

    scale = _FAX_RESOLUTION / np.clip(resolution(page), 1, _FAX_RESOLUTION) if faxed else 1
    matrix, size = askew(size_of(page), skew, float(scale), rng)
    size = size[0], size[1] + size[1] % 2  # a coarse fax has half as many rows
    # The generations' skews add up to one, so the sheet is resampled only once.
    view = lay(grey(page), matrix, size, lid)
    if not lid:
        _edge_shadow(view, matrix, size_of(page), rng, severity)
    for _ in range(generations):
        view = _expose(view, rng, severity, darkness)
        speckle(view, rng, round(severity * rng.uniform(30, 400)), 0)
    view = _fuse(view, rng, toner)
    streak(view, rng, rng.poisson(0.3 + 2 * severity), 0.7)
    parameters: Parameters = {
        "generations": generations,
        "darkness": darkness,
        "toner": float(toner),
        "skew": skew,
        "fax": ("standard" if coarse else "fine") if faxed else "none",
    }
    warp = affine_warp(matrix, size_of(page), size)
    if faxed:
        return Shot(_fax(view, rng, coarse), None, warp, parameters, in_colour=False, two_tone=True)
    return Shot(
        view, quality, warp, parameters | {"quality": quality}, in_colour=False, two_tone=True
    )


def _edge_shadow(
    view: Pixels, matrix: Affine, page_size: Size, rng: Generator, severity: float
) -> None:
    """Under an open lid the sheet's edge curls, and prints as a ragged black band."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]) * page_size
    side = rng.integers(4)
    edge = np.linspace(corners[side], corners[side + 1], 60)
    edge += rng.normal(0, 0.0006 * min(page_size), edge.shape)
    width = 1 + round(min(page_size) * 0.02 * severity * rng.random())
    cv2.polylines(view, [(edge @ matrix[:, :2].T + matrix[:, 2]).astype(np.int32)], False, 0, width)


def _expose(view: Pixels, rng: Generator, severity: float, darkness: float) -> Pixels:
    """A soft lens, then a drum that knows few greys: strokes swell or thin, and tints go grainy."""
    seen = add_noise(blur(view, 0.45 + 0.3 * severity), rng, 6 + 9 * severity)
    middle, width = 165 + 22 * darkness, 30 - 16 * severity
    curve = 1 / (1 + np.exp((middle - np.arange(256)) / width))
    # Paper stays white however the exposure is set, as the machine measures it first.
    levels = 255 * np.minimum(1, curve / curve[238])
    return cast(Pixels, cv2.LUT(seen, levels.astype(np.uint8)))


def _fuse(view: Pixels, rng: Generator, toner: float) -> Pixels:
    """A cartridge that is running out leaves pale, gritty bands along the feed."""
    bands = bumps(rng, (14, 2), _BANDS) + 0.4 * bumps(rng, (70, 5), _BANDS)
    supply = 0.92 - (1 - toner) * (bands + 0.3).clip(0, 1)
    cover = cv2.resize(to_pixels(supply), size_of(view))
    cover = add_noise(cast(Pixels, cover), rng, 10 + 50 * (1 - toner))
    return ~times(~view, cover)


def _fax(view: Pixels, rng: Generator, coarse: bool) -> Pixels:
    """Black or white, at 200 lines to the inch or at 100."""
    width, height = size_of(view)
    lines = cv2.resize(view, (width, height // 2)) if coarse else view
    _, dots = cv2.threshold(lines, 160, 255, cv2.THRESH_BINARY)
    # A receiver repeats the last good line in place of one that came damaged.
    damaged = rng.integers(0, len(dots), rng.poisson(4))
    dots[damaged] = dots[np.maximum(0, damaged - 1)]
    return cast(Pixels, dots.repeat(2, axis=0) if coarse else dots)
