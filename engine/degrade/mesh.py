"""The two maps between a flat sheet and a mesh of its points, and drawing through them.

A point p lands at H(p + D(p)). The homography H takes the perspective, and the drift D,
interpolated between nodes, takes the bends. Where D's gradient has a norm under 1, p + D(p) has a
positive Jacobian and no two points meet, and p = q - D(p) is a contraction that finds the inverse.
"""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.degrade.fields import Field
from pagemill.engine.degrade.warp import Map, Mesh, Points, Size, Warp
from pagemill.engine.geometry import Box
from pagemill.engine.images import Pixels

STEP = 12
"""Pixels of the view between the points at which the backward map is solved."""

_MAX_GRADIENT = 0.75  # steeper bends are eased: text would be squeezed to under a quarter
_TOLERANCE = 0.03  # pixels
_ROW = 4096  # remap takes under 32,767 points to a row
_BAND = 192  # rows; a band's tables stay in the processor's cache


def nodes(sheet: Box, counts: Size) -> Mesh:
    mesh = np.empty((counts[1], counts[0], 2), np.float32)
    mesh[..., 0] = np.linspace(sheet.left, sheet.right, counts[0])
    mesh[..., 1] = np.linspace(sheet.top, sheet.bottom, counts[1])[:, None]
    return mesh


def maps_of(mesh: Mesh, sheet: Box) -> tuple[Map, Map]:
    """From the page's frame to the mesh's, and back. The mesh spans `sheet`."""
    counts = mesh.shape[1], mesh.shape[0]
    flat = nodes(sheet, counts)
    some = np.ix_(*(np.linspace(0, count - 1, 6).astype(int) for count in mesh.shape[:2]))
    homography, _ = cv2.findHomography(flat[some].reshape(-1, 2), mesh[some].reshape(-1, 2))
    inverse = np.linalg.inv(homography)
    inverse /= inverse[2] @ (*mesh.mean(axis=(0, 1)), 1)
    drift = cast(Mesh, cv2.perspectiveTransform(mesh, inverse)) - flat
    cell = np.array([sheet.width, sheet.height]) / np.subtract(counts, 1)
    drift *= _MAX_GRADIENT / max(_MAX_GRADIENT, _steepest(drift, cell))

    # Complex numbers, since NumPy is slow along an axis of two. One channel at a time, since
    # remap rounds positions to 1/32 of a cell when there are two.
    drift_x, drift_y = cv2.split(drift)
    width, height = map(float, cell)

    def drift_at(points: NDArray[np.complex64]) -> NDArray[np.complex64]:
        xs, ys = (points.real - sheet.left) / width, (points.imag - sheet.top) / height
        parts = [
            cv2.remap(part, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            for part in (drift_x, drift_y)
        ]
        return cv2.merge(parts).view(np.complex64)[..., 0]

    def forward(points: Points) -> Points:
        start = _pack(points)
        return _project(_unpack(start + drift_at(start), len(points)), homography)

    def backward(points: Points) -> Points:
        guess = goal = _pack(_project(points, inverse))
        for _ in range(60):
            guess, last = goal - drift_at(guess), guess
            if np.abs((guess - last).view(np.float32)).max() < _TOLERANCE:
                break
        return _unpack(guess, len(points))

    return forward, backward


@dataclass(frozen=True, slots=True)
class Lookup:
    """The page's x and y at every `STEP` of a view, with one spare node on every side."""

    xs: Field
    ys: Field


def lookup_of(warp: Warp) -> Lookup:
    """Over the view, rounded up to multiples of `STEP`."""
    columns, rows = (-(-side // STEP) + 2 for side in warp.view_size)
    spanned = Box(-STEP / 2, -STEP / 2, (columns - 1.5) * STEP, (rows - 1.5) * STEP)
    points = nodes(spanned, (columns, rows)).reshape(-1, 2).astype(np.float64)
    xs, ys = warp.view_to_page(points).T.astype(np.float32, order="C").reshape(2, rows, columns)
    return Lookup(xs, ys)


def pull(image: Pixels, spans: Box, lookup: Lookup, fill: int, step: int = STEP) -> Pixels:
    """Draws an image that spans a box of the page's frame. A smaller `step` shrinks the view."""
    height, width = image.shape[:2]
    xs = (lookup.xs - spans.left) * (width / spans.width) - 0.5
    ys = (lookup.ys - spans.top) * (height / spans.height) - 0.5
    rows, columns = (side - 2 for side in xs.shape)
    view = np.full((rows * step, columns * step, *image.shape[2:]), fill, np.uint8)
    coloured = image.ndim == 3
    # remap is more than twice as quick with four channels as with three.
    source = cv2.cvtColor(image, cv2.COLOR_BGR2BGRA) if coloured else image
    count = _BAND // step
    for top in range(0, rows, count):
        band_x, band_y = xs[top : top + count + 2], ys[top : top + count + 2]
        # Only the columns that can reach the image are drawn.
        near = np.ones(columns, bool)
        for band, side in ((band_x, width), (band_y, height)):
            low, high = band.min(axis=0), band.max(axis=0)
            near &= (np.minimum(low[:-2], low[2:]) < side) & (np.maximum(high[:-2], high[2:]) > -1)
        if not near.any():
            continue
        left, right = near.argmax(), columns - near[::-1].argmax()
        table_x, table_y = (
            cv2.resize(band[:, left : right + 2], None, fx=step, fy=step)[step:-step, step:-step]
            for band in (band_x, band_y)
        )
        part = view[top * step : (top + count) * step, left * step : right * step]
        into = None if coloured else part
        drawn = cv2.remap(source, table_x, table_y, cv2.INTER_LINEAR, into, borderValue=(fill,) * 4)
        if coloured:
            cv2.cvtColor(drawn, cv2.COLOR_BGRA2BGR, part)
    return view


def _steepest(drift: Mesh, cell: NDArray[np.float64]) -> float:
    """The largest norm of the gradient, which a bilinear cell reaches at one of its corners."""
    across, down = np.diff(drift, axis=1) / cell[0], np.diff(drift, axis=0) / cell[1]
    return max(
        float((np.hypot(a + d, c - b) + np.hypot(a - d, c + b)).max()) / 2
        for a, c in (across[:-1].T, across[1:].T)
        for b, d in (down[:, :-1].T, down[:, 1:].T)
    )


def _project(points: Points, homography: NDArray[np.float64]) -> Points:
    x, y, depth = homography @ np.stack([*np.transpose(points), np.ones(len(points))])
    # A point beyond the horizon goes far off, rather than coming back from the other side.
    depth = np.maximum(depth, 1e-2)
    return np.stack([x / depth, y / depth], axis=-1)


def _pack(points: Points) -> NDArray[np.complex64]:
    packed = np.zeros((len(points) // _ROW + 1, min(len(points) + 1, _ROW), 2), np.float32)
    packed.reshape(-1, 2)[: len(points)] = points
    return packed.view(np.complex64)[..., 0]


def _unpack(packed: NDArray[np.complex64], count: int) -> Points:
    return packed.ravel()[:count].view(np.float32).reshape(-1, 2).astype(np.float64)
