"""The light on a scene: its strength and colour, and the shadows that fall across it."""

from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from pagemill.engine.degrade.fields import (
    Field,
    along,
    axes,
    bumps,
    grid_size,
    soften,
    to_pixels,
)
from pagemill.engine.degrade.shots import Parameters
from pagemill.engine.degrade.warp import Size
from pagemill.engine.images import Pixels

_SIDE = 144
# BGR, after the camera's white balance has done what it can, and how often each is met.
_LAMPS = {
    "neutral": ((0.98, 0.99, 1.0), 0.42),
    "warm": ((0.8, 0.92, 1.0), 0.28),
    "daylight": ((1.0, 0.92, 0.88), 0.14),
    "fluorescent": ((0.92, 1.0, 0.97), 0.09),
    "sodium": ((0.42, 0.68, 1.0), 0.07),
}


def room_light(view_size: Size, rng: Generator, severity: float) -> tuple[Pixels, Parameters]:
    """A coarse BGR gain over the view."""
    size = grid_size(*view_size, _SIDE)
    x, y = axes(size)
    lamp_x, lamp_y = rng.uniform(-0.45, 0.45, 2).tolist()
    spread = (0.5 + severity) * rng.uniform(0.1, 0.9)
    level = 1 / (1 + spread * ((x - lamp_x) ** 2 + (y - lamp_y) ** 2))
    level *= 1 + (0.02 + 0.04 * severity) * bumps(rng, (4, 4), size)
    dim = rng.random() < 0.03 + 0.2 * severity
    exposure = rng.uniform(0.84, 1) * (rng.uniform(0.85 - 0.4 * severity, 0.9) if dim else 1)

    lamp = str(rng.choice(list(_LAMPS), p=[share for _, share in _LAMPS.values()]))
    colour = np.power(_LAMPS[lamp][0], (0.5 + 0.5 * severity) * rng.uniform(0.5, 1.2))
    caster = str(rng.choice(["none", "hand", "body"], p=[0.45, 0.3, 0.25]))
    depth = 0.0 if caster == "none" else (0.35 + 0.35 * severity) * rng.uniform(0.45, 1)
    # The camera does not let a shadow and a dim room add up to black.
    depth *= exposure
    shadow = (_hand if caster == "hand" else _body)(size, rng) * depth
    # It exposes for the middle of the picture, where the sheet is.
    middle = (level * (1 - shadow))[size[1] // 6 : -size[1] // 6, size[0] // 6 : -size[0] // 6]
    level = np.minimum(level * (exposure / float(np.quantile(middle[::4, ::4], 0.8))), 1)
    # What light reaches a shadow comes from elsewhere, and has another colour.
    fill = 1 + rng.uniform(-0.1, 0.1) * np.array([1, 0, -1])
    gain = cv2.merge(
        [level * float(c) * (1 - shadow * float(f)) for c, f in zip(colour, fill, strict=True)]
    )
    recorded: Parameters = {"lamp": lamp, "exposure": exposure, "shadow": caster, "shade": depth}
    return to_pixels(cast(Field, gain)), recorded


def _hand(size: Size, rng: Generator) -> Field:
    """The photographer's own: a phone, the fingers around it, and an arm out of the picture."""
    mask = np.zeros(size[::-1], np.uint8)
    middle = complex(*rng.uniform((0.2, 0.4), (0.8, 0.95)) * size)
    turn = np.exp(1j * rng.normal(0, 0.6)) * _SIDE * rng.uniform(0.12, 0.22)
    side = rng.choice([-1, 1])

    def place(*points: complex) -> cv2.typing.MatLike:
        placed = middle + turn * np.array([complex(side * p.real, p.imag) for p in points])
        return np.array(placed[:, None].view(np.float64), np.int32)

    def stroke(width: float, *points: complex) -> None:
        cv2.polylines(mask, [place(*points)], False, 255, max(1, round(width * abs(turn))))

    cv2.fillPoly(mask, [place(-0.5 - 1.1j, 0.5 - 1.1j, 0.5 + 1j, -0.5 + 1j)], 255)
    for finger in range(4):
        height = 0.3j * finger - 0.1j
        stroke(0.25, -rng.uniform(0.55, 0.8) + height, 0.4 + height + 0.2j)
    stroke(0.3, 0.9 + 0.8j, 0.85 + 0.1j, 0.55 - 0.3j)
    stroke(1.1, 0.3 + 0.7j, 0.7 + 1.2j)
    stroke(1.0, 0.7 + 1.2j, rng.uniform(2, 9) + 9j)
    return soften(mask * np.float32(1 / 255), rng.choice([0.8, 1.5, 3, 5]))


def _body(size: Size, rng: Generator) -> Field:
    """A head and shoulders, or furniture, over one side."""
    past = along(size, rng.uniform(0, 2 * np.pi)) - rng.uniform(0, 0.3)
    past += rng.uniform(0.02, 0.16) * bumps(rng, (4, 4), size)
    return cast(Field, (1 + np.tanh(past / rng.choice([0.01, 0.03, 0.08]).item())) / 2)
