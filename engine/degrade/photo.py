"""The photo path: a printed sheet on a desk, in a room's light, taken with a phone.

Ink only takes light away. So the scene is drawn small with a blank sheet in it, and the ink alone
is moved at full size and multiplied in.
"""

from dataclasses import asdict
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from pagemill.engine.degrade.backgrounds import background
from pagemill.engine.degrade.camera import draw_pose, frame, project, rim
from pagemill.engine.degrade.effects import fewest_channels, resolution
from pagemill.engine.degrade.fields import cover, lay_over, times, tint, to_pixels
from pagemill.engine.degrade.light import room_light
from pagemill.engine.degrade.mesh import STEP, Lookup, lookup_of, pull
from pagemill.engine.degrade.sensor import COARSE, expose, record, through_lens
from pagemill.engine.degrade.sheet import (
    Sheet,
    fit_map,
    margins_around,
    shading,
    shape_sheet,
    surface,
)
from pagemill.engine.degrade.shots import Assets, Parameters, Shot
from pagemill.engine.degrade.warp import Mesh, Points, Size, Warp
from pagemill.engine.geometry import Box
from pagemill.engine.images import Pixels, grey


def photograph(page: Pixels, rng: Generator, severity: float, assets: Assets) -> Shot:
    height, width = page.shape[:2]
    ink, printed = _print(page, rng, severity)
    mesh, sheet, posed = _pose((width, height), rng, severity, assets)
    warp = frame(mesh, sheet.box, (width, height), rng)
    lookup = lookup_of(warp)
    scene, lit = _blank_scene(sheet, warp, lookup, rng, severity, assets)
    ink = pull(ink, Box(0, 0, width, height), lookup, 255)
    ink, focused = through_lens(ink, rng, severity, resolution(page))
    view = expose(scene, ink)
    quality, recorded = record(view, rng, severity)
    parameters = printed | posed | lit | focused | recorded
    return Shot(view, quality, warp, parameters, in_colour=bool(printed["colour"]))


def _print(page: Pixels, rng: Generator, severity: float) -> tuple[Pixels, Parameters]:
    """The share of light that the print lets through. Dots spread, and toner is never black."""
    colour = rng.random() < 0.2
    black = 0.05 + (0.4 + 0.6 * severity) * rng.uniform(0, 0.17)
    curve = black + (1 - black) * np.linspace(0, 1, 256) ** rng.uniform(1.0, 1.5)
    ink = cv2.LUT(
        fewest_channels(page) if colour else grey(page), np.rint(255 * curve).astype(np.uint8)
    )
    return cast(Pixels, ink), {"colour": colour, "black": black}


def _pose(
    page_size: Size, rng: Generator, severity: float, assets: Assets
) -> tuple[Mesh, Sheet, Parameters]:
    box = margins_around(page_size, rng)
    if assets.maps:
        number = int(rng.integers(len(assets.maps)))
        mesh, sheet = fit_map(assets.maps[number], box)
        return mesh, sheet, {"sheet": f"map {number}"}
    sheet = shape_sheet(box, rng, severity)
    pose = draw_pose(rng, severity, sideways=0.4 if box.width > box.height else 0.12)
    return project(surface(sheet), box, pose), sheet, {"sheet": sheet.shape, **asdict(pose)}


def _blank_scene(
    sheet: Sheet, warp: Warp, lookup: Lookup, rng: Generator, severity: float, assets: Assets
) -> tuple[Pixels, Parameters]:
    size = warp.view_size[0] // COARSE, warp.view_size[1] // COARSE
    heading = rng.uniform(0, 2 * np.pi)
    relief = shading(sheet, heading, hardness=(0.6 + 0.4 * severity) * rng.uniform(0.3, 0.65))
    # The camera exposes for the brightest facets.
    white = to_pixels(relief / (float(np.quantile(relief[::8, ::8], 0.9)) / 0.93))
    # Padded, so that the sheet's own outline cuts its edge.
    box, pad = sheet.box, 4
    x, y = pad * box.width / white.shape[1], pad * box.height / white.shape[0]
    padded = Box(box.left - x, box.top - y, box.right + x, box.bottom + y)
    seen = pull(np.pad(white, pad, "edge"), padded, lookup, 0, STEP // COARSE)
    paper = tint(seen, 1 - rng.random() ** 4 * np.array([0.12, 0.04, 0]))

    desk, kind = background(size, rng, assets.backgrounds)
    edge = warp.page_to_view(rim(box)) / COARSE
    desk = times(desk, _shadow_under(edge, size, heading, rng))
    light, lit = room_light(size, rng, severity)
    return times(lay_over(desk, paper, cover(edge, size)), light), {"background": kind, **lit}


def _shadow_under(edge: Points, size: Size, heading: float, rng: Generator) -> Pixels:
    """Wider where the edge lifts. Without it the sheet looks pasted on."""
    around = np.linspace(0, 2 * np.pi, len(edge))[:, None]
    lift = rng.uniform(0.005, 0.035) * (
        1.2 + np.sin(rng.integers(1, 4) * around + rng.uniform(0, 7))
    )
    cast_to = edge - max(size) * lift * (np.cos(heading), np.sin(heading))
    shadow = cover(cast_to / 3, (size[0] // 3, size[1] // 3))
    soft = cv2.GaussianBlur(shadow, (0, 0), max(size) * rng.uniform(0.001, 0.004))
    return ~cast(Pixels, cv2.convertScaleAbs(soft, alpha=rng.uniform(0.4, 0.8)))
