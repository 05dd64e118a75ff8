"""The screen path: a page shown on a display, and photographed."""

from dataclasses import asdict
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from pagemill.engine.degrade.backgrounds import background
from pagemill.engine.degrade.camera import draw_pose, frame, project
from pagemill.engine.degrade.effects import fewest_channels, resolution
from pagemill.engine.degrade.fields import (
    Field,
    along,
    axes,
    bumps,
    grid_size,
    resized,
    times,
    tint,
    to_pixels,
)
from pagemill.engine.degrade.mesh import STEP, Lookup, lookup_of, nodes, pull
from pagemill.engine.degrade.sensor import COARSE, expose, record, through_lens
from pagemill.engine.degrade.shots import Assets, Parameters, Shot
from pagemill.engine.degrade.warp import Size, Warp
from pagemill.engine.geometry import Box
from pagemill.engine.images import Pixels

_BLINDING = 0.55  # glare that takes this share of the contrast hides what is under it


def recapture(page: Pixels, rng: Generator, severity: float, assets: Assets) -> Shot:
    height, width = page.shape[:2]
    box = Box(0, 0, width, height)
    flat = nodes(box, (4, 4))
    flat = np.dstack([flat - flat.mean(axis=(0, 1)), np.zeros((4, 4), np.float32)])
    # People face a screen more squarely than they do a desk.
    pose = draw_pose(rng, 0.5 * severity, sideways=0.04)
    warp = frame(project(flat, box, pose), box, (width, height), rng)
    lookup = lookup_of(warp)
    size = warp.view_size[0] // COARSE, warp.view_size[1] // COARSE

    glow, shown = _glow(lookup, size, rng, severity)
    surround, panel = _display(warp, size, rng, assets)
    scene = cast(Pixels, cv2.copyTo(times(surround, glow), panel, surround))
    glare = _glare(grid_size(*size, 96), rng, severity)
    scene = times(scene, to_pixels(1 - glare))

    picture = pull(_raster(page, rng, severity), box, lookup, 255)
    picture, focused = through_lens(picture, rng, severity, resolution(page))
    view = expose(scene, picture)
    # Glare has no detail, so each of its rows serves for several of the view's.
    veil = cv2.resize(tint(to_pixels(glare), (1, 0.97, 0.94)), (warp.view_size[0], size[1]))
    for row in range(COARSE):
        cv2.add(view[row::COARSE], veil, view[row::COARSE])
    quality, recorded = record(view, rng, severity)
    parameters = asdict(pose) | shown | {"glare": float(glare.max())} | focused | recorded
    hidden = (glare > _BLINDING).astype(np.uint8) * 255
    return Shot(view, quality, warp, parameters, hidden if hidden.any() else None)


def _raster(page: Pixels, rng: Generator, severity: float) -> Pixels:
    """Darkens the gaps between the display's rows, which then alias as the camera samples them."""
    lined, pitch = fewest_channels(page).copy(), int(rng.integers(2, 4))
    lined[::pitch] = cv2.convertScaleAbs(
        lined[::pitch], alpha=1 - severity * rng.uniform(0.03, 0.2)
    )
    return lined


def _display(warp: Warp, size: Size, rng: Generator, assets: Assets) -> tuple[Pixels, Pixels]:
    """A blank page in a window, a bezel and a dark room, and the mask of the lit panel."""
    room, _ = background(size, rng, assets.backgrounds)
    scene = cast(Pixels, cv2.convertScaleAbs(room, alpha=rng.uniform(0.15, 0.7)))
    width, height = warp.page_size
    unit = min(width, height)
    window = COARSE + unit * rng.uniform(0, (0.15, 0.03)) * (rng.random() < 0.6)
    bezel = window + unit * rng.uniform(0.025, 0.09)
    layers = (
        (bezel + 0.004 * unit, rng.uniform(40, 90)),  # the case's rim catches the light
        (bezel, rng.uniform(8, 35) if rng.random() < 0.88 else 150),
        (window, rng.choice([30, 75, 200])),
        ((COARSE / 2, COARSE / 2), 255),  # its soft edge stays clear of the ink
    )
    panel = np.zeros(size[::-1], np.uint8)
    for canvas, ((x, y), level) in [*((scene, layer) for layer in layers), (panel, (window, 255))]:
        corners = np.array(Box(-x, -y, width + x, height + y).outline)
        outline = np.rint((warp.page_to_view(corners) / COARSE - 0.5) * 16).astype(np.int32)
        cv2.fillPoly(canvas, [outline], (float(level),) * 3, cv2.LINE_AA, shift=4)
    return scene, panel


def _glow(lookup: Lookup, size: Size, rng: Generator, severity: float) -> tuple[Pixels, Parameters]:
    """The panel's light as the sensor sees it, with moiré.

    Moiré is the beat between the display's grid and the sensor's. The two agree near one point, and
    perspective and the lens's distortion part them ever faster away from it, so the bands curve.
    """
    size = grid_size(*size, 400)
    x, y = axes(size)
    strength = (0.015 + 0.08 * severity) * rng.uniform(0.3, 1)
    rows, columns = np.indices(lookup.xs.shape, np.float32) * STEP
    row, column = (int(rng.integers(1, side - 1)) for side in lookup.xs.shape)
    grid = lookup.xs if rng.random() < 0.6 else lookup.ys
    down, across = (grid[[row + 1, row], [column, column + 1]] - grid[row, column]) / STEP
    beat = resized(grid - across * columns - down * rows, size) * rng.uniform(0.6, 1.8)
    beat += along(size, rng.uniform(0, 7)) * rng.uniform(20, 200)
    beat += (x * x + y * y) * rng.uniform(-150, 150)
    depth = strength * (0.7 + 0.5 * bumps(rng, (3, 3), size))
    level = rng.uniform(0.78, 0.97) * (1 - rng.uniform(0.1, 0.6) * (x * x + y * y))
    colour = 1 - rng.uniform(0, 0.14) * np.array(
        [0, 0.6, 1] if rng.random() < 0.75 else [1, 0.3, 0]
    )
    # Red, green and blue lie a third of a pixel apart, which colours the bands.
    apart = rng.uniform(0.3, 1) * 2 * np.pi / 3
    channels = [
        cv2.convertScaleAbs(level * (1 + depth * np.sin(beat + n * apart)), alpha=255 * gain)
        for n, gain in enumerate(colour)
    ]
    return cast(Pixels, cv2.merge(channels)), {"moire": strength}


def _glare(size: Size, rng: Generator, severity: float) -> Field:
    """The room in the glass: a faint veil, and often a lamp or a window."""
    x, y = axes(size)
    middle_x, middle_y, wide, tall = rng.uniform((-0.4, -0.5, 0.05, 0.05), (0.4, 0.3, 0.25, 0.25))
    reach = ((x - middle_x) / wide) ** 2 + ((y - middle_y) / tall) ** 2
    peak = max(0, rng.uniform(-0.4, 1)) * (0.15 + 0.5 * severity)
    veil = rng.uniform(0.02, 0.07) * (1 + 0.5 * bumps(rng, (3, 3), size))
    return cast(Field, (veil + peak / (1 + reach**2)).astype(np.float32))
