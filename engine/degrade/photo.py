"""The photo path: a printed sheet on a desk, in a room's light, taken with a phone."""

from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from pagemill.engine.degrade.camera import aim
from pagemill.engine.degrade.effects import (
    FIELD_SIZE,
    Field,
    add_noise,
    blur,
    clouds,
    print_on_paper,
    shade,
    size_of,
    stretch,
)
from pagemill.engine.degrade.shots import Assets, Shot
from pagemill.engine.degrade.warp import Warp, move_outline, move_pixels
from pagemill.engine.geometry import Box
from pagemill.engine.images import Pixels, encode_jpeg

_WOODS = ((0.33, 0.56, 0.76), (0.2, 0.3, 0.46), (0.52, 0.68, 0.8))  # BGR
_PLAINS = ((0.66, 0.68, 0.68), (0.2, 0.19, 0.18), (0.4, 0.46, 0.42), (0.46, 0.36, 0.3))


def photograph(page: Pixels, rng: Generator, severity: float, assets: Assets) -> Shot:
    # The paper ages less than on the scan path, because the light takes its own share of contrast.
    sheet = print_on_paper(page, rng, severity / 2)
    warp = aim(size_of(page), rng, severity)
    view = move_pixels(sheet, warp, _desk(warp, rng))
    view = shade(view, _light(rng, severity) * _shadow(rng, severity)[..., None])
    view = blur(view, 0.3 + severity * rng.uniform(0.1, 0.7))
    view = add_noise(view, rng, 1.5 + severity * rng.uniform(1, 6))
    return Shot(encode_jpeg(view, round(92 - severity * rng.uniform(10, 40))), warp, {})


def _desk(warp: Warp, rng: Generator) -> Pixels:
    size = (384, 384)
    if rng.random() < 0.5:
        colour = rng.choice(_WOODS)
        texture = 0.1 * clouds(rng, (3, 24), size) + 0.08 * clouds(rng, (8, 200), size)
        texture = texture.T if rng.random() < 0.5 else texture
    else:
        colour = rng.choice(_PLAINS)
        texture = 0.06 * clouds(rng, (5, 5), size) + 0.04 * clouds(rng, (256, 256), size)

    # A bent sheet does not lie flat, and without the shadow under it would look pasted on.
    rim = np.array(move_outline(Box(0, 0, *warp.page_size).outline, warp)) / warp.view_size * size
    under = np.zeros(size)
    cv2.fillPoly(under, [np.rint(rim + rng.uniform(-4, 4, 2)).astype(np.int32)], 1)
    gain = (1 + texture) * (1 - 0.5 * cv2.blur(under, (7, 7)))
    return stretch(colour * rng.uniform(0.8, 1.15) * gain[..., None], warp.view_size)


def _light(rng: Generator, severity: float) -> Field:
    """A lamp somewhere above the picture, between daylight blue and tungsten orange."""
    distance_squared = ((_field_points() - rng.uniform(-0.7, 0.7, 2)) ** 2).sum(axis=-1)
    falloff = 1 / (1 + (0.08 + severity * rng.uniform(0.1, 0.4)) * distance_squared)
    uneven = 1 + (0.015 + 0.04 * severity) * clouds(rng, (4, 4))
    warmth = rng.uniform(-0.5, 1) * (0.04 + 0.12 * severity)
    colour = 1 + warmth * np.array([-1.0, 0.0, 0.7])
    exposure = 0.97 - severity * rng.uniform(0, 0.2)
    return cast(
        Field, (exposure * falloff / falloff.max() * uneven)[..., None] * colour / colour.max()
    )


def _shadow(rng: Generator, severity: float) -> Field:
    """An arm or a phone, reaching in from one side."""
    heading = rng.uniform(0, 2 * np.pi)
    source = rng.uniform(0.5, 0.9) * np.array([np.cos(heading), np.sin(heading)])
    reach = np.linalg.norm(_field_points() - source, axis=-1) + 0.08 * clouds(rng, (5, 5))
    cover = (1 - np.tanh((reach - rng.uniform(0.3, 0.6)) / rng.uniform(0.02, 0.12))) / 2
    depth = (0.1 + 0.4 * severity) * max(0.0, rng.uniform(-0.4, 1)) ** 0.5
    return cast(Field, 1 - depth * cover)


def _field_points() -> Field:
    """x, y from the middle of the picture, as shares of its sides."""
    return np.stack(np.meshgrid(*(np.linspace(-0.5, 0.5, side) for side in FIELD_SIZE)), axis=-1)
