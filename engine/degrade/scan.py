"""The scan path: ink, paper and the print on its back, then a binding, a flatbed and a sensor."""

from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from pagemill.engine.degrade.effects import add_noise, blur, fewest_channels, size_of, spread_ink
from pagemill.engine.degrade.fields import bumps, times, tint, to_pixels
from pagemill.engine.degrade.flat import affine_warp, askew, lay, speckle, streak
from pagemill.engine.degrade.mesh import lookup_of, pull
from pagemill.engine.degrade.shots import Assets, Parameters, Shot
from pagemill.engine.degrade.warp import Points, Warp
from pagemill.engine.geometry import Box
from pagemill.engine.images import Pixels, grey

_COARSE = 4  # pixels of the page to one of the paper's shading: two halvings


def scan(page: Pixels, rng: Generator, severity: float, assets: Assets) -> Shot:
    in_colour, bound, thin, dark_lid = (rng.random(4) < (0.65, 0.35, 0.6, 0.25)).tolist()
    spread, fade = severity * rng.uniform(-0.4, 0.7), 0.04 + severity * rng.uniform(0, 0.2)
    bleed = thin * (0.03 + severity * rng.uniform(0.08, 0.25))
    age = in_colour * rng.uniform(0.1, 0.4 + 0.6 * severity) ** 1.5
    gutter = bound * rng.choice([-1, 1]) * (0.3 + 0.7 * severity) * rng.uniform(0.6, 1)
    skew = rng.uniform(-1, 1) * (0.4 + 2.1 * severity)
    softness, noise = 0.3 + severity * rng.uniform(0.1, 0.6), 1.5 + severity * rng.uniform(1, 6)
    quality = round(90 - severity * rng.uniform(15, 50))
    lid = int(rng.integers(15, 60) if dark_lid else rng.integers(225, 256))

    sheet = spread_ink(fewest_channels(page) if in_colour else grey(page), spread, fade)
    paper = _paper(sheet, rng, severity, bleed, gutter)
    tone = 1 - age * np.array([0.24, 0.09, 0.03])
    sheet = times(sheet, tint(paper, tone) if sheet.ndim == 3 else paper)
    speckle(sheet, rng, round(severity * rng.uniform(5, 120)), 90)
    matrix, size = askew(size_of(page), skew, 1, rng)
    warp = affine_warp(matrix, size_of(page), size)
    view, warp = (
        _bind(sheet, warp, gutter, lid) if gutter else (lay(sheet, matrix, size, lid), warp)
    )
    view = blur(view, softness)
    streak(view, rng, rng.poisson(1.2 * severity), 0.2)
    view = add_noise(view, rng, noise)
    if age and view.ndim == 2:  # last, so that a black and white page is one channel until here
        view = tint(view, tone)
    parameters: Parameters = {
        "ink_spread": spread,
        "fade": fade,
        "bleed_through": bleed,
        "age": age,
        "gutter": float(gutter),
        "skew": skew,
        "blur": softness,
        "noise": noise,
        "quality": quality,
    }
    return Shot(view, quality, warp, parameters, in_colour=in_colour)


def _paper(sheet: Pixels, rng: Generator, severity: float, bleed: float, gutter: float) -> Pixels:
    """Everything that dims the sheet, gathered in one coarse gain."""
    size = cast(tuple[int, int], tuple(-(-n // _COARSE) for n in size_of(sheet)))
    across, down = (np.linspace(0, 1, side, dtype=np.float32) for side in size)
    down = down[:, None]
    mottle = bumps(rng, (5, 7), size) + 0.6 * bumps(rng, (60, 80), size)
    gain = (0.97 + (0.004 + 0.014 * severity) * mottle).astype(np.float32)
    # Paper browns from its edges inwards.
    for along in (across, down):
        gain *= 1 - 0.1 * severity * rng.random() * np.exp(-np.minimum(along, 1 - along) / 0.03)
    if rng.random() < 0.3:  # a letter that was folded in two or three
        parts = rng.integers(2, 4)
        for fold in np.arange(1, parts) / parts:
            away = down - fold - rng.normal(0, 0.004) * (1 + across)
            ridge = np.exp(-np.abs(away) / 0.0015) + 0.3 * (away > 0) * np.exp(-np.abs(away) / 0.02)
            gain *= 1 - (0.08 + 0.15 * severity) * ridge * (1 + 0.3 * mottle)
    if bleed:
        # The page's own mirror image stands for its back, too soft to be read as text.
        back = cv2.GaussianBlur(cv2.pyrDown(cv2.pyrDown(grey(sheet))), (3, 3), 0)
        back = np.roll(back[:, ::-1], rng.integers(-6, 7, 2), (0, 1))
        gain *= 1 - bleed * (1 - back / np.float32(max(1, back.max())))
    if gutter:
        inwards = across if gutter < 0 else 1 - across
        gain *= 1 - abs(gutter) * (0.6 * np.exp(-inwards / 0.02) + 0.3 * np.exp(-inwards / 0.09))
    return to_pixels(gain)


def _bind(sheet: Pixels, laid: Warp, gutter: float, lid: int) -> tuple[Pixels, Warp]:
    """Towards the spine, on the left if `gutter` is negative, a page lifts off the glass.

    Its columns crowd together there, and its lines bow towards the middle.
    """
    width, height = laid.page_size
    xs = np.linspace(-width, 2 * width, 1537)
    lift = abs(gutter) * np.exp(-np.maximum(0, xs if gutter < 0 else width - xs) / (0.07 * width))
    seen, shrink = xs - np.sign(gutter) * 0.025 * width * lift, 1 - 0.035 * lift

    def bend(points: Points) -> Points:
        x, y = points.T
        y = (y - height / 2) * np.interp(x, xs, shrink) + height / 2
        return laid.page_to_view(np.column_stack([np.interp(x, xs, seen), y]))

    def flatten(points: Points) -> Points:
        x, y = laid.view_to_page(points).T
        y = (y - height / 2) / np.interp(x, seen, shrink) + height / 2
        return np.column_stack([np.interp(x, seen, xs), y])

    warp = Warp(laid.page_size, laid.view_size, bend, flatten)
    view = pull(sheet, Box(0, 0, width, height), lookup_of(warp), lid)
    return view[: warp.view_size[1], : warp.view_size[0]], warp
