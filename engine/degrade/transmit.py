"""The transmit path: an image that each app on its way has shrunk and compressed again."""

from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from pagemill.engine.degrade.effects import fewest_channels, resolution, size_of
from pagemill.engine.degrade.flat import affine_warp, resample, scaled
from pagemill.engine.degrade.shots import Assets, Parameters, Shot
from pagemill.engine.images import Pixels, encode_jpeg


def transmit(page: Pixels, rng: Generator, severity: float, assets: Assets) -> Shot:
    hops = 1 + int(2.9 * severity * rng.random())
    # Apps cap an image's size, so a large one loses more.
    scale = (0.97 - severity * rng.uniform(0.15, 0.42)) / max(1, resolution(page)) ** (severity / 2)
    quality = round(80 - severity * rng.uniform(35, 65))
    sharpened = bool(rng.random() < 0.3)

    view = fewest_channels(page)
    for hop in range(1, hops + 1):
        # Each size shifts the grid of JPEG blocks, so their artefacts pile up.
        matrix, size = scaled(size_of(page), scale ** (hop / hops))
        view = resample(view, size)
        if sharpened and hop == hops:
            soft = cv2.GaussianBlur(view, (5, 5), 0)
            view = cast(Pixels, cv2.addWeighted(view, 1.7, soft, -0.7, 0))
        if hop < hops:
            image = encode_jpeg(view, quality + 8 * (hops - hop))
            view = cast(Pixels, cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_UNCHANGED))
    parameters: Parameters = {
        "hops": hops,
        "scale": scale,
        "sharpened": sharpened,
        "quality": quality,
    }
    return Shot(view, quality, affine_warp(matrix, size_of(page), size), parameters)
