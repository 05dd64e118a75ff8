"""A sheet of paper in three dimensions: bent, curled, folded or crumpled.

Heights point at the camera, in units of the sheet's longer side.
"""

from dataclasses import dataclass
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
    resized,
    slopes,
    soften,
)
from pagemill.engine.degrade.mesh import nodes
from pagemill.engine.degrade.warp import Mesh, Size
from pagemill.engine.geometry import Box

_SHAPES = {"flat": 0.1, "bent": 0.22, "curled": 0.1, "folded": 0.3, "crumpled": 0.28}
_DETAIL = 416  # nodes along the longer side, for shading
_CELL = 28  # pixels of the page between the nodes that move the ink
_BARE = 4  # pixels of margin at least, since the paper's edge is soft and would dim ink on it
_MAX_NODES = 72
_MAX_SLOPE = 0.75


@dataclass(frozen=True, slots=True)
class Sheet:
    box: Box  # in the page's frame, margins included
    shape: str
    heights: Field


def margins_around(page_size: Size, rng: Generator) -> Box:
    """A printer shrinks the page to fit its paper; a book's page is its own paper."""
    width, height = page_size
    if rng.random() < 0.25:
        return Box(-_BARE, -_BARE, width + _BARE, height + _BARE)
    border = _BARE + min(page_size) * rng.uniform(0.01, 0.045)
    # Towards the proportions of A4, as long as the page still fills most of the paper.
    short, long = sorted(page_size)
    to_short = np.clip(long / 2**0.5 - short, 0, 0.25 * short) / 2
    to_long = np.clip(short * 2**0.5 - long, 0, 0.15 * long) / 2
    spare = (to_short, to_long) if width < height else (to_long, to_short)
    x, y = (float(border + each) for each in spare)
    return Box(-x, -y, width + x, height + y)


def shape_sheet(box: Box, rng: Generator, severity: float) -> Sheet:
    size = grid_size(box.width, box.height, _DETAIL)
    shape = str(rng.choice(list(_SHAPES), p=list(_SHAPES.values())))
    strength = 0.4 + 0.6 * severity
    heights = _waves(rng, size) * (0.35 if shape == "flat" else 1)
    if shape == "bent":
        heights += _arch(rng, size)
    elif shape == "curled":
        heights += _gutter(rng, size)
    elif shape == "folded":
        heights += _folds(rng, size)
    elif shape == "crumpled":
        heights += _wrinkles(rng, size) + 0.5 * _arch(rng, size)
    if shape in ("bent", "folded") and rng.random() < 0.6:
        heights += rng.uniform(0.1, 0.4) * _wrinkles(rng, size)
    return Sheet(box, shape, heights * strength)


def surface(sheet: Sheet) -> Field:
    """x, y and the height of each node of a mesh over the sheet, from its middle, in pixels."""
    box = sheet.box
    longest = max(box.width, box.height)
    counts = mesh_counts(box)
    smooth = cv2.resize(sheet.heights, counts, interpolation=cv2.INTER_AREA)
    # A crease is rounded over a cell or two, so that the coarse backward map can follow it.
    z = cv2.GaussianBlur(smooth, (0, 0), 0.8, borderType=cv2.BORDER_REPLICATE)
    z = (z - z.mean()) * longest
    points = nodes(box, counts)
    points -= points.mean(axis=(0, 1))
    # Paper does not stretch: a stretch that climbs covers less ground.
    for part, axis, side in ((0, 1, box.width), (1, 0, box.height)):
        cell = side / (counts[part] - 1)
        slope = np.clip(np.gradient(z, cell, axis=axis), -_MAX_SLOPE, _MAX_SLOPE)
        lost = np.cumsum(1 - np.sqrt(1 - slope**2), axis=axis) * cell
        points[..., part] -= soften(lost - lost.mean(axis=axis, keepdims=True), 1.5)
    return np.dstack([points, z])


def mesh_counts(box: Box) -> Size:
    longest = min(_MAX_NODES, round(max(box.width, box.height) / _CELL))
    return grid_size(box.width, box.height, longest)


def fit_map(mesh: Mesh, box: Box) -> tuple[Mesh, Sheet]:
    """A Doc3D map at the scale and proportions of our sheet, and a relief to shade it by.

    The map has no depths. Seen from one side, a height shows as a shift, so the shift stands in.
    """
    rows, columns = mesh.shape[:2]
    counts = mesh_counts(box)
    xs, ys = cv2.split(nodes(Box(0, 0, columns - 1, rows - 1), counts))
    mesh = np.dstack([cv2.remap(part, xs, ys, cv2.INTER_LINEAR) for part in cv2.split(mesh)])
    mesh -= mesh.mean(axis=(0, 1))
    sides = np.stack([(mesh[:, -1] - mesh[:, 0]).mean(axis=0), (mesh[-1] - mesh[0]).mean(axis=0)])
    upright = mesh @ np.linalg.inv(sides) * np.array([box.width, box.height], np.float32)
    # The map's own turn is kept, and the shear that a change of proportions brings is not.
    angle = np.arctan2(sides[0, 1] - sides[1, 0], sides[0, 0] + sides[1, 1])
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]], np.float32)
    shift = (upright - nodes(box, counts)).sum(axis=-1) / max(box.width, box.height)
    heights = resized(shift - shift.mean(), grid_size(box.width, box.height, _DETAIL))
    return upright @ turn, Sheet(box, "mapped", soften(heights, 3))


def shading(sheet: Sheet, heading: float, hardness: float) -> Field:
    """Lambert's law under a low lamp and an even sky. A level sheet has about 1."""
    across, down = slopes(sheet.heights)
    towards = across * np.float32(np.cos(heading)) + down * np.float32(np.sin(heading))
    upright = 1 / np.sqrt(1 + across * across + down * down)
    # A facet that turns from the lamp falls into shadow, and the camera tames the bright ones.
    direct = np.tanh(np.maximum(1 - 2.6 * towards, 0) * upright * 0.8) / 0.664
    # Broken fibres mark a crease with a line: dark in a valley and bright on a ridge.
    crease = cv2.Laplacian(sheet.heights, -1, borderType=cv2.BORDER_REPLICATE)
    line = 0.25 * max(crease.shape) * crease
    line[[0, -1]] = line[:, [0, -1]] = 0
    return cast(Field, (1 - hardness) * upright + hardness * direct - line)


def _waves(rng: Generator, size: Size) -> Field:
    """No sheet lies quite flat, and its corners lift most."""
    x, y = axes(size)
    return cast(Field, bumps(rng, (4, 4), size) * (0.006 + 0.07 * (x * x + y * y)))


def _arch(rng: Generator, size: Size) -> Field:
    heading = rng.choice([0, np.pi / 2], p=[0.4, 0.6]) + rng.normal(0, 0.2)
    wavenumber, slope = rng.uniform(2.5, 7), rng.choice([-1, 1]).item() * rng.uniform(0.3, 0.65)
    phase = along(size, heading) * wavenumber + rng.normal(0, 0.6)
    return cast(Field, np.cos(phase) * (slope / wavenumber))


def _gutter(rng: Generator, size: Size) -> Field:
    """A book's page rises steeply out of the binding, and sinks gently to the fore edge."""
    x, y = axes(size)
    spine = 0 if size[0] > size[1] else rng.choice([x.min(), x.max()]).item()
    away, reach = np.abs(x - spine), rng.uniform(0.07, 0.16)
    profile = -rng.uniform(0.7, 1.1) * reach * np.exp(-away / reach) - 0.25 * away * away
    return cast(Field, profile * (1 + rng.uniform(-0.4, 0.4) * y))


def _folds(rng: Generator, size: Size) -> Field:
    """In half, in quarters or in three, and perhaps some stray creases."""
    lengthwise = np.pi / 2 if size[1] > size[0] else 0
    half, crosswise = (lengthwise, 0.0), (lengthwise + np.pi / 2, 0.0)
    patterns = [[half], [half, crosswise], [(lengthwise, -1 / 6), (lengthwise, 1 / 6)], [crosswise]]
    lines = patterns[rng.choice(4, p=[0.35, 0.4, 0.15, 0.1])]
    lines += [(rng.uniform(0, 7), rng.uniform(0.1, 0.4)) for _ in range(rng.poisson(0.5))]
    wander = 0.003 * bumps(rng, (7, 7), size)
    heights = np.zeros(size[::-1], np.float32)
    for heading, offset in lines:
        away = np.abs(
            along(size, heading + rng.normal(0, 0.03)) + wander - rng.normal(offset, 0.02)
        )
        # The halves spring back, so the angle is sharpest at the crease itself.
        reach = rng.uniform(0.02, 0.1)
        wing = rng.uniform(0.05, 0.4) * away - rng.uniform(0.1, 0.25) * reach * np.exp(
            -away / reach
        )
        heights += wing * (1 if rng.random() < 0.65 else -1) / len(lines) ** 0.5
    return heights


def _wrinkles(rng: Generator, size: Size) -> Field:
    """Flat facets that meet in sharp ridges, at three sizes.

    The distance from a set of lines has a constant slope, as a surface folded from paper does.
    """
    heights = np.zeros(size[::-1], np.float32)
    grain = rng.uniform(0, np.pi)
    for count, length, slope in ((9, 0.22, 0.2), (40, 0.09, 0.15), (150, 0.04, 0.11)):
        middles = rng.random((count, 1, 2)) * size
        headings = rng.normal(grain, 0.9, (count, 1))
        reach = rng.uniform(0.2, 1, (count, 1)) * length * max(size) * (-1, 1)
        ends = middles + np.stack([reach * np.cos(headings), reach * np.sin(headings)], axis=-1)
        creases = np.full(size[::-1], 255, np.uint8)
        cv2.polylines(creases, list(ends.astype(np.int32)), False, 0)
        away = cv2.distanceTransform(creases, cv2.DIST_L2, 3)
        # Some parts were crushed and others spared; ridges in one part are valleys in the next.
        crushed = np.tanh(2.5 * bumps(rng, (5, 5), size))
        heights += (away - away.mean()) * crushed * (slope * rng.uniform(0.7, 1.4) / max(size))
    return soften(heights, 0.6)  # or the steps of each drawn line would show as stripes
