"""Where each point of a sheet falls in a hand-held camera's picture."""

import math
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from pagemill.engine.degrade.fields import Field
from pagemill.engine.degrade.mesh import STEP, maps_of
from pagemill.engine.degrade.warp import Mesh, Points, Size, Warp, areas
from pagemill.engine.geometry import Box

_SENSOR = 4 / 3


@dataclass(frozen=True, slots=True)
class Pose:
    """Angles in degrees, and the distance in lengths of the sheet."""

    pitch: float
    yaw: float
    roll: float  # clockwise
    distance: float


def draw_pose(rng: Generator, severity: float, sideways: float) -> Pose:
    """`sideways` is the chance that the phone is held across the page."""
    strength = 0.4 + 0.6 * severity
    # People lean over a desk from its near side, so the top of the page is mostly further away.
    pitch, yaw, roll = strength * rng.triangular((-14, -18, -9), (8, 0, 0), (30, 18, 9))
    quarter = rng.choice([-90, 90]) * (rng.random() < sideways)
    return Pose(float(pitch), float(yaw), float(roll + quarter), rng.uniform(0.95, 1.5))


def project(surface: Field, box: Box, pose: Pose) -> Mesh:
    """Through a pinhole, at a scale that gives the sheet as many pixels as it has when flat."""
    tilt, _ = cv2.Rodrigues(np.radians([pose.pitch, pose.yaw, 0]))
    roll, _ = cv2.Rodrigues(np.radians([0, 0, pose.roll]))
    seen = surface @ (roll @ tilt).T.astype(np.float32)
    depth = 1 - seen[..., 2:] / (pose.distance * max(box.width, box.height))
    mesh = cast(Mesh, seen[..., :2] / depth)
    return mesh * math.sqrt(box.area / areas(mesh).sum())


def frame(mesh: Mesh, box: Box, page_size: Size, rng: Generator) -> Warp:
    """Takes in the whole sheet: blocks may cover part of a page, so none is safe to cut off."""
    forward, backward = maps_of(mesh, box)
    edge = forward(rim(box))
    low, extent = edge.min(axis=0), np.ptp(edge, axis=0)
    size = extent + 8 + extent.min() * rng.uniform(0.03, 0.18)
    # Towards the sensor's proportions, unless that would leave a long receipt lost in the desk.
    wanted = np.array([_SENSOR, 1] if size[0] > size[1] else [1, _SENSOR])
    size = np.minimum(wanted * (size / wanted).max(), 1.2 * size)
    width, height = (STEP * math.ceil(side / STEP) for side in size)
    origin = low - ((width, height) - extent) * rng.uniform(0.25, 0.75, 2)
    return Warp(
        page_size,
        (width, height),
        lambda points: forward(points) - origin,
        lambda points: backward(points + origin),
    )


def rim(box: Box) -> Points:
    corners = np.array(box.outline)
    return np.linspace(corners, np.roll(corners, -1, axis=0), 96, False, axis=1).reshape(-1, 2)
