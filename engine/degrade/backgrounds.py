"""What a sheet lies on: a desk, cloth, a floor or the ground, and the things left beside it."""

from collections.abc import Callable, Sequence
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from pagemill.engine.degrade.fields import (
    Field,
    along,
    axes,
    bumps,
    cover,
    grid_size,
    lay_over,
    resized,
    rough,
    slopes,
    soften,
    times,
    to_pixels,
)
from pagemill.engine.degrade.warp import Size
from pagemill.engine.images import Pixels

Colour = tuple[int, int, int]  # BGR

_SIDE = 448
_TILE: Size = (320, 320)


def background(size: Size, rng: Generator, own: Sequence[Pixels]) -> tuple[Pixels, str]:
    """A picture and the name of its kind. The user's own replace the drawn ones."""
    if own:
        number = int(rng.integers(len(own)))
        return _crop(own[number], size, rng), f"own {number}"
    small = grid_size(*size, _SIDE)
    kind = str(rng.choice(list(_SURFACES), p=[share for share, _, _ in _SURFACES.values()]))
    picture = _surface(kind, small, rng)
    if rng.random() < 0.55:
        picture = _end_of_desk(picture, small, rng)
    for _ in range(rng.poisson(1.3)):
        _leave_something(picture, small, rng)
    return cast(Pixels, cv2.resize(picture, size)), kind


def _crop(picture: Pixels, size: Size, rng: Generator) -> Pixels:
    picture = np.rot90(picture, int(rng.integers(4)))
    whole = np.array(picture.shape[1::-1])
    part = np.ceil(np.multiply(size, (whole / size).min() * rng.uniform(0.7, 0.99))).astype(int)
    x, y = rng.integers(whole - part + 1)
    return cast(Pixels, cv2.resize(picture[y : y + part[1], x : x + part[0]], size))


def _surface(kind: str, size: Size, rng: Generator) -> Pixels:
    """A texture between 0 and 1, seen at a slant, then coloured: 0.5 has the surface's colour."""
    _, texture, colours = _SURFACES[kind]
    side = _TILE[0]
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    slanted = (corners + (0.5 - corners) * rng.uniform(0, 0.4, (4, 2))) * (side - 1)
    slant = cv2.getPerspectiveTransform(
        np.roll(slanted, rng.integers(4), axis=0).astype(np.float32),
        (corners * max(size)).astype(np.float32),
    )
    seen = cv2.warpPerspective(to_pixels(texture(rng)), slant, size)
    colour = rng.choice(colours) / 255 * rng.uniform(0.85, 1.2) * rng.uniform(0.96, 1.04, 3)
    # Darker parts are more saturated, as light that bounces twice is.
    palette = colour ** np.linspace(1.35, 0.65, 256)[:, None] * np.linspace(0.1, 1.9, 256)[:, None]
    return cast(Pixels, cv2.applyColorMap(seen, to_pixels(palette.astype(np.float32))[:, None]))


def _wood(rng: Generator) -> Field:
    x, y = axes(_TILE)
    rings = y * rng.uniform(90, 220) + rng.uniform(3, 12) * bumps(rng, (3, 7), _TILE)
    grain = np.sin(rings + 0.8 * np.sin(rings)) * bumps(rng, (4, 12), _TILE)
    fibres = bumps(rng, (9, 240), _TILE) + 0.6 * bumps(rng, (3, 40), _TILE)
    boards = y * rng.uniform(1, 7) + rng.random()
    joints = 0.04 * np.sin(np.floor(boards) * 5) - 0.2 * (boards % 1 < 0.02) + 0 * x
    return cast(Field, 0.5 + rng.uniform(0.025, 0.06) * (grain + fibres) + joints)


def _cloth(rng: Generator) -> Field:
    """Rumpled like a coat or a bedspread, and lit from one side."""
    size = (160, 160)
    heights = np.zeros(size, np.float32)
    for wavenumber in (9, 17, 34):
        phase = along(size, rng.uniform(0, np.pi)) * wavenumber + 2.5 * bumps(rng, (4, 4), size)
        depth = np.maximum(bumps(rng, (5, 5), size) + 0.3, 0) / wavenumber
        heights += np.sqrt(np.sin(phase) ** 2 + 0.01) * depth
    across, down = slopes(heights)
    lit = 0.2 * np.tanh(1.5 * across + down) + 2.5 * (heights - soften(heights, 3))
    return 0.46 + resized(cast(Field, lit), _TILE) + 0.025 * bumps(rng, _TILE, _TILE)


def _weave(rng: Generator) -> Field:
    """Upholstery, carpet or cane."""
    x, y = axes(_TILE)
    pitch = rng.uniform(90, 420)
    threads = np.sin(x * pitch) * np.sin(y * (pitch * rng.uniform(0.4, 1)))
    return cast(Field, 0.5 + rng.uniform(0, 0.2) * threads + 0.06 * rough(rng, 5, _TILE, 1.0))


def _tiles(rng: Generator) -> Field:
    x, y = (axis * rng.uniform(2, 4) + rng.random() for axis in axes(_TILE))
    grout = (x % 1 < 0.02) | (y % 1 < 0.02)
    veins = np.abs(rough(rng, 5, _TILE, 0.65))
    return cast(Field, 0.45 + 0.07 * np.sqrt(veins) - np.float32(rng.uniform(0.08, 0.3)) * grout)


def _stone(rng: Generator) -> Field:
    return 0.5 + rng.uniform(0.04, 0.11) * rough(rng, 5, _TILE, rng.uniform(0.75, 0.95))


def _leaves(rng: Generator) -> Field:
    """Or gravel: small things in heaps, the deeper ones darker."""
    heap = np.full(_TILE, 25, np.uint8)
    count, length = 450, rng.uniform(4, 10)
    turn = np.exp(1j * np.linspace(0, 2 * np.pi, 8, endpoint=False))
    shape = turn.real + 0.5j * turn.imag
    poses = length * rng.uniform(0.5, 1.5, (count, 1)) * np.exp(1j * rng.uniform(0, 7, (count, 1)))
    outlines = (shape * poses)[..., None].view(np.float64) + rng.random((count, 1, 2)) * _TILE
    for depth, layer in enumerate(np.split(outlines.astype(np.int32), 15)):
        cv2.fillPoly(heap, list(layer), 40 + 9 * depth)
    return soften(cast(Field, heap * (1 + 0.35 * rough(rng, 5, _TILE, 0.85)) / 255), 0.7)


def _plain(rng: Generator) -> Field:
    return 0.5 + 0.025 * rough(rng, 5, _TILE, 0.7)


_WOODS = ((90, 150, 195), (70, 115, 160), (45, 70, 110), (130, 175, 205), (40, 50, 70))
_CLOTHS = ((120, 135, 135), (60, 55, 55), (130, 135, 160), (110, 80, 60), (150, 160, 170))
_FLOORS = ((165, 175, 180), (120, 135, 150), (175, 175, 175), (85, 90, 95))
_GROUNDS = ((50, 60, 65), (95, 100, 105), (40, 55, 60), (70, 85, 115))
_PLANTS = ((45, 80, 65), (50, 65, 80), (75, 80, 85))
_PAINTS = ((190, 195, 195), (40, 38, 36), (110, 140, 115), (115, 115, 115), (130, 100, 70))
_SURFACES: dict[str, tuple[float, Callable[[Generator], Field], Sequence[Colour]]] = {
    "wood": (0.3, _wood, _WOODS),
    "cloth": (0.2, _cloth, _CLOTHS),
    "weave": (0.12, _weave, ((50, 50, 52), (85, 90, 92), *_CLOTHS[:3])),
    "tiles": (0.1, _tiles, _FLOORS),
    "stone": (0.12, _stone, _GROUNDS),
    "leaves": (0.08, _leaves, _PLANTS),
    "plain": (0.08, _plain, _PAINTS),
}


def _end_of_desk(desk: Pixels, size: Size, rng: Generator) -> Pixels:
    """The floor shows past one edge, darker and out of focus."""
    heading = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.25)
    small = grid_size(*size, _SIDE // 2)
    past = along(small, heading)
    past += rng.uniform(0, 0.5) * along(small, heading + np.pi / 2) ** 2
    past -= rng.uniform(0.2, 0.75) * past.max()
    floor = _surface(str(rng.choice(["tiles", "stone", "cloth", "wood"])), small, rng)
    floor = times(floor, to_pixels(rng.uniform(0.4, 1) * np.minimum(0.45 + 5 * past, 1)))
    beyond = to_pixels(resized(past, size) * (_SIDE / 1.5))
    return lay_over(desk, cast(Pixels, cv2.resize(floor, size)), beyond)


def _leave_something(picture: Pixels, size: Size, rng: Generator) -> None:
    """A cable, or a blank book, phone or cup, at the border. None bears text that a label lacks."""
    place = rng.random(2)
    place[rng.integers(2)] = rng.integers(2) + rng.normal(0, 0.04)
    middle = complex(*place * size)
    turn = np.exp(1j * rng.uniform(0, 7)) * _SIDE
    if rng.random() < 0.25:
        run = np.linspace(-0.6, 0.6, 40)
        curve = middle + turn * (run + 0.08j * np.sin(run * rng.uniform(4, 12)))
        points = curve[:, None].view(np.float64).astype(np.int32)
        level = int(rng.choice([18, 170]))
        for thickness, grey in ((4, level // 2), (2, level + 20)):
            cv2.polylines(picture, [points], False, (grey,) * 3, thickness, cv2.LINE_AA)
        return
    around = np.exp(1j * np.linspace(0, 2 * np.pi, 48, endpoint=False))
    squareness = rng.choice([2.5, 8, 40])
    around /= (np.abs(around.real) ** squareness + np.abs(around.imag) ** squareness) ** (
        1 / squareness
    )
    shape = around.real * rng.uniform(0.08, 0.25) + 1j * around.imag * rng.uniform(0.04, 0.1)
    outline = (middle + turn * shape)[:, None].view(np.float64)
    left, top = np.maximum(outline.min(axis=0).astype(int) - 12, 0)
    right, bottom = np.maximum(outline.max(axis=0).astype(int) + 12, 0)
    part = picture[top:bottom, left:right]
    if not part.size:
        return
    patch = part.shape[1], part.shape[0]
    mask = cover(outline - (left, top), patch)
    halo = cast(Pixels, cv2.blur(mask, (13, 13)))
    colour = rng.choice([(28, 26, 25), (45, 42, 42), *_CLOTHS, *_PAINTS]) * rng.uniform(0.5, 1)
    sheen = to_pixels((0.75 + 0.2 * bumps(rng, (4, 4), patch)) * (0.4 + halo * np.float32(0.0024)))
    thing = times(np.full_like(part, colour), sheen)
    part[:] = lay_over(times(part, ~halo), thing, mask)
