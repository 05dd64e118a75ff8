"""What a phone's lens and sensor add to a scene."""

from functools import cache
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from pagemill.engine.degrade.fields import Field, soften
from pagemill.engine.degrade.shots import Parameters
from pagemill.engine.images import Pixels

COARSE = 4
"""Pixels of the view to one of the scene, which holds all but the print."""

_TILE = 192


def expose(scene: Pixels, picture: Pixels) -> Pixels:
    """A coarse scene at the picture's size, darkened by the picture."""
    view = cast(Pixels, cv2.resize(scene, picture.shape[1::-1]))
    for top in range(0, len(view), 64):  # bands stay in the processor's cache
        band, gain = view[top : top + 64], picture[top : top + 64]
        gain = gain if gain.ndim == 3 else cast(Pixels, cv2.cvtColor(gain, cv2.COLOR_GRAY2BGR))
        cv2.multiply(band, gain, band, scale=1 / 255)
    return view


def through_lens(
    view: Pixels, rng: Generator, severity: float, scale: float
) -> tuple[Pixels, Parameters]:
    """Missed focus or a shaking hand. Every kernel is centred, so that no ink moves.

    `scale` is the page's resolution, so that any suffers alike.
    """
    shaken, amount, heading = rng.random() < 0.2, severity * rng.random(), rng.uniform(0, np.pi)
    if shaken:
        reach = scale * (0.5 + 1.5 * amount)
        side = 2 * int(reach) + 3
        trail = np.zeros((side, side), np.float32)
        for offset in np.linspace(-reach, reach, 15):
            x, y = (round(offset * part) + side // 2 for part in (np.cos(heading), np.sin(heading)))
            trail[y, x] += 1 / 15
        return cast(Pixels, cv2.filter2D(view, -1, trail)), {"motion": 2 * reach}
    sigma = scale * (0.25 + 0.75 * amount)
    if sigma > 0.35:  # any less is lost in the softness of resampling
        side = 2 * round(2 * sigma) + 1
        cv2.GaussianBlur(view, (side, side), sigma, view)
    return view, {"defocus": sigma}


def record(view: Pixels, rng: Generator, severity: float) -> tuple[int, Parameters]:
    """Adds the sensor's noise, in place, and chooses the JPEG's quality."""
    deviation = 0.8 + severity * rng.uniform(0.5, 4)
    quality = round(90 - severity * rng.uniform(5, 30))
    height, width = view.shape[:2]
    # Bytes have no sign, so what brightens and what darkens are kept apart.
    brighter, darker = (
        np.tile(cv2.convertScaleAbs(half, alpha=deviation), (1, width // _TILE + 2, 1))
        for half in _noise()
    )
    for top in range(0, height, _TILE):
        band, shift = view[top : top + _TILE], rng.integers(_TILE)
        window = np.s_[: len(band), shift : shift + width]
        cv2.subtract(cv2.add(band, brighter[window], band), darker[window], band)
    return quality, {"noise": deviation, "quality": quality}


@cache
def _noise() -> tuple[Field, Field]:
    """Fine grain in brightness and blotches in colour, as a phone's denoiser leaves them."""
    rng = np.random.default_rng(0)
    blotches = soften(rng.standard_normal((_TILE, _TILE, 3), np.float32), 2)
    noise = rng.standard_normal((_TILE, _TILE, 1), np.float32) + 2.5 * blotches
    return np.maximum(noise, 0), np.maximum(-noise, 0)
