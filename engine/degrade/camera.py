"""Where each point of a gently bent sheet falls in a hand-held camera's picture."""

import cv2
import numpy as np
from numpy.random import Generator

from pagemill.engine.degrade.warp import Points, Size, Warp, framed

# Perspective shrinks the far end of the sheet; this wins back most of its resolution.
_ZOOM = 1.08


def aim(page_size: Size, rng: Generator, severity: float) -> Warp:
    longest = max(page_size)
    centre = np.array(page_size) / 2
    strength = 0.25 + 0.75 * severity

    # One wave along each side of the sheet, both a little oblique, so the corners lift unevenly.
    headings = rng.normal((0, np.pi / 2), 0.25)
    wavenumbers = rng.uniform(3, 8, 2) / longest
    waves = wavenumbers * np.stack([np.cos(headings), np.sin(headings)])
    phases = rng.uniform(0, 2 * np.pi, 2)
    # Slopes are bounded rather than heights, so that no part of the sheet can hide another.
    heights = strength * rng.uniform((0.1, 0.03), (0.3, 0.15)) / wavenumbers

    tilt, _ = cv2.Rodrigues(np.radians(strength * rng.uniform(-1, 1, 3) * (20, 14, 7)))
    distance = longest * rng.uniform(1.3, 2.0)

    def page_to_photo(points: Points) -> Points:
        flat = points - centre
        lift = np.sin(flat @ waves + phases) @ heights
        seen: Points = np.column_stack([flat, lift]) @ tilt.T
        return _ZOOM * distance * seen[:, :2] / (distance + seen[:, 2:])

    return framed(page_to_photo, page_size, 2 + min(page_size) * rng.uniform(0.01, 0.1, (2, 2)))
