"""The scan path: a printed sheet, laid slightly askew on a flatbed."""

from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from pagemill.engine.degrade.effects import add_noise, blur, print_on_paper, size_of
from pagemill.engine.degrade.shots import Assets, Shot
from pagemill.engine.degrade.warp import Size, Warp, framed, move_pixels
from pagemill.engine.images import Pixels, encode_jpeg, grey


def scan(page: Pixels, rng: Generator, severity: float, assets: Assets) -> Shot:
    sheet = print_on_paper(page, rng, severity)
    warp = _skew(size_of(page), rng, severity)
    width, height = warp.view_size
    lid = rng.integers(225, 256) if rng.random() < 0.8 else rng.integers(15, 60)
    view = move_pixels(sheet, warp, np.full((height, width, 3), lid, np.uint8))
    view = blur(view, 0.3 + severity * rng.uniform(0.2, 0.7))
    view = add_noise(view, rng, 1 + severity * rng.uniform(2, 8))
    if rng.random() < 0.4:
        view = cast(Pixels, cv2.cvtColor(grey(view), cv2.COLOR_GRAY2BGR))
    return Shot(encode_jpeg(view, round(92 - severity * rng.uniform(20, 55))), warp, {})


def _skew(page_size: Size, rng: Generator, severity: float) -> Warp:
    angle = np.radians(rng.uniform(-1, 1) * (0.4 + 2.1 * severity))
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return framed(lambda points: points @ turn, page_size, rng.uniform(2, 6, (2, 2)))
