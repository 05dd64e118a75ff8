import cv2
import numpy as np
import pytest
import shapely

from pagemill.engine.degrade.flat import affine_warp
from pagemill.engine.degrade.outlines import (
    control_points,
    move_blocks,
    simplify,
    trace,
)
from pagemill.engine.degrade.warp import Warp
from pagemill.engine.document import Block
from pagemill.engine.geometry import Box

BOX = Box(100, 200, 900, 400).outline


def move_outline(outline, warp, *budget):
    return move_blocks([Block("b", "text", outline=outline)], warp, *budget)[0].outline


def bent(lift):
    def shifted(sign):
        return lambda points: points + sign * np.outer(lift(points[:, 0]), (0, 1))

    return Warp((1000, 800), (1000, 800), shifted(1), shifted(-1))


def turned(degrees):
    return affine_warp(cv2.getRotationMatrix2D((500, 400), -degrees, 1), (1000, 800), (1000, 800))


WAVY = bent(lambda x: 25 * np.sin(x / 47) + 0.1 * np.abs(x - 333))


def test_a_flat_box_keeps_its_four_corners():
    assert move_outline(BOX, bent(lambda x: 0 * x)) == BOX
    assert len(move_outline(BOX, turned(17))) == 4


def test_without_curvature_it_is_douglas_peucker():
    curve, corners = trace(BOX, WAVY)
    top = shapely.LineString(curve[: corners[1] + 1]).simplify(1, preserve_topology=False)
    kept = [n for n in simplify(curve, corners, 1000, 1, 0) if n <= corners[1]]
    assert curve[kept] == pytest.approx(np.array(top.coords))


def test_the_error_is_within_tolerance_unless_the_budget_binds():
    curve, corners = trace(BOX, WAVY)
    polygon = shapely.LineString(curve[simplify(curve, corners, 1000, 1)])
    assert shapely.distance(shapely.points(curve), polygon).max() <= 1


def test_a_crease_too_shallow_for_douglas_peucker_is_kept():
    curve, corners = trace(BOX, bent(lambda x: np.interp(x, [488, 500, 512], [0, 0.8, 0])))
    assert simplify(curve, corners, 24, 1, 0) == corners
    assert [500, 200.8] in curve[simplify(curve, corners, 24, 1)].tolist()


@pytest.mark.parametrize("budget", [4, 7, 12, 24])
def test_a_tight_budget_cuts_off_nothing(budget):
    outline = move_outline(BOX, WAVY, budget)
    polygon = shapely.Polygon(outline)
    assert len(outline) == budget and polygon.is_valid
    assert shapely.distance(shapely.points(trace(BOX, WAVY)[0]), polygon).max() < 0.6


@pytest.mark.parametrize("given", [BOX, BOX[::-1], BOX[2:] + BOX[:2]])
@pytest.mark.parametrize(("rotation", "corner"), [(0, 0), (90, 1), (180, 2), (270, 3)])
@pytest.mark.parametrize("degrees", [-8, 90])
def test_outlines_run_clockwise_from_the_contents_top_left(given, rotation, corner, degrees):
    warp = turned(degrees)
    [moved] = move_blocks([Block("b", "text", outline=given, rotation=rotation)], warp)
    expected = warp.page_to_view(np.roll(BOX, -corner, axis=0))
    assert np.array(moved.outline) == pytest.approx(expected, abs=0.01)
    assert moved.rotation == (rotation + degrees) % 360


def test_control_points_run_row_by_row_from_edge_to_edge_and_are_not_clipped():
    points = control_points(bent(lambda x: 0 * x - 30))
    assert len(points) == 1024
    assert [points[n] for n in (0, 31, 992, 1023)] == [(0, -30), (1000, -30), (0, 770), (1000, 770)]
