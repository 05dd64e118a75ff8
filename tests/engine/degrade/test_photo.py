import json

import cv2
import numpy as np
import pytest

from pagemill.engine.degrade.mesh import maps_of, nodes
from pagemill.engine.degrade.photo import photograph
from pagemill.engine.degrade.screen import recapture
from pagemill.engine.degrade.sheet import Sheet, shading, surface
from pagemill.engine.degrade.shots import Assets
from pagemill.engine.degrade.warp import areas
from pagemill.engine.geometry import Box
from pagemill.engine.images import decode, grey

A4 = (1240, 1754)
PATHS = [photograph, recapture]


def blank(size, colour=255):
    return np.full((size[1], size[0], 3), colour, np.uint8)


def shoot(path, page, seed, severity=1.0, assets=None):
    return path(page, np.random.default_rng(seed), severity, assets or Assets())


def dot_errors(path, size, seed, assets=None):
    """The same shot of a blank page takes the light out of the measurement."""
    grid = nodes(Box(40, 40, size[0] - 40, size[1] - 40), (9, 13)).reshape(-1, 2)
    corners = (grid + np.random.default_rng(seed).uniform(-20, 20, grid.shape)).astype(int)
    page = blank(size)
    for x, y in corners:
        page[y : y + 4, x : x + 4] = 0
    dotted, bare = (shoot(path, each, seed, 1.0, assets) for each in (page, blank(size)))
    with_dots, without = (grey(decode(shot.image)).astype(np.float32) for shot in (dotted, bare))
    errors = []
    for expected in dotted.warp.page_to_view(corners + 2.0):
        x, y = expected.astype(int) - 9
        window = np.s_[y : y + 19, x : x + 19]
        ink = 1 - with_dots[window] / without[window]
        moments = cv2.moments(np.maximum(ink - 0.4 * ink.max(), 0))
        found = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + (x, y) + 0.5
        errors.append(np.linalg.norm(found - expected))
    return errors


def lopsided_map():
    u, v = np.meshgrid(np.linspace(0, 1, 60), np.linspace(0, 1, 80))
    x = 60 + 300 * u**1.15 + 35 * v * v + 12 * np.sin(5 * v)
    y = 30 + 340 * v * (1 - 0.2 * u) + 25 * np.sin(4 * u)
    return np.dstack([x, y]).astype(np.float32)


@pytest.mark.parametrize(
    ("path", "seed"), [(photograph, n) for n in range(12)] + [(recapture, n) for n in range(3)]
)
def test_painted_dots_land_within_a_pixel(path, seed):
    assert max(dot_errors(path, A4, seed)) < 1


def test_painted_dots_follow_a_users_map():
    assert max(dot_errors(photograph, A4, 0, Assets(maps=(lopsided_map(),)))) < 1


def test_a_users_map_moves_the_page_to_where_it_points():
    # The right edge is the shorter in the map, and would be the longer in its inverse.
    warp = shoot(photograph, blank((400, 500)), 0, 0.5, Assets(maps=(lopsided_map(),))).warp
    top_left, top_right, bottom_right, bottom_left = warp.page_to_view(
        np.array(Box(0, 0, 400, 500).outline)
    )
    left, right = np.linalg.norm([bottom_left - top_left, bottom_right - top_right], axis=1)
    assert right / left == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("size", [(420, 594), (640, 360), (60, 1500), (900, 20), (1, 1)])
def test_the_page_is_whole_unfolded_and_recoverable(path, size):
    grid = nodes(Box(0, 0, *size), (30, 30)).astype(np.float64)
    for seed in range(12):
        shot = shoot(path, blank(size), seed, severity=float(seed > 1))
        seen = shot.warp.page_to_view(grid.reshape(-1, 2))
        assert decode(shot.image).shape[1::-1] == shot.warp.view_size
        assert ((seen >= 0) & (seen <= shot.warp.view_size)).all()
        assert (areas(seen.reshape(grid.shape)) > 0).all()
        assert np.abs(shot.warp.view_to_page(seen) - grid.reshape(-1, 2)).max() < 0.1


@pytest.mark.parametrize("path", PATHS)
def test_the_page_keeps_its_resolution(path):
    grid = nodes(Box(0, 0, 420, 594), (30, 30))
    for seed in range(6):
        seen = shoot(path, blank((420, 594)), seed).warp.page_to_view(grid.reshape(-1, 2))
        assert areas(seen.reshape(grid.shape)).sum() == pytest.approx(420 * 594, rel=0.1)


def test_a_mesh_that_folds_is_eased_until_it_does_not():
    box = Box(0, 0, 100, 100)
    flat = nodes(box, (50, 50))
    folded = flat + 20 * np.sin(flat * np.float32(np.pi / 25))
    forward, backward = maps_of(folded, box)
    seen = forward(flat.reshape(-1, 2))
    assert (areas(folded) < 0).any()
    assert (areas(seen.reshape(flat.shape)) > 0).all()
    assert np.abs(backward(seen) - flat.reshape(-1, 2)).max() < 0.2


def test_a_fold_is_shaded_by_its_own_slopes_and_draws_the_sheet_in():
    ridge = np.tile(-0.5 * np.abs(np.linspace(-0.5, 0.5, 200, dtype=np.float32)), (200, 1))
    sheet = Sheet(Box(0, 0, 1000, 1000), "folded", ridge)
    from_the_right = shading(sheet, 0, 0.6)
    assert from_the_right[100, 104] > 2 * from_the_right[100, 95]
    x, _, z = surface(sheet)[10].T
    assert np.ptp(x) < 920
    assert np.hypot(np.diff(x), np.diff(z)).sum() == pytest.approx(1000, rel=0.04)


@pytest.mark.parametrize("path", PATHS)
def test_a_seed_gives_one_picture_and_leaves_the_page_alone(path):
    page = blank((300, 400), (200, 150, 250))
    first, again, other = (shoot(path, page, seed) for seed in (1, 1, 2))
    assert first.image == again.image != other.image
    assert json.loads(json.dumps(first.parameters)) == again.parameters
    assert (page == (200, 150, 250)).all()


def test_photographs_vary_in_kind():
    shots = [shoot(photograph, blank((120, 170)), seed).parameters for seed in range(80)]
    assert {shot["sheet"] for shot in shots} == {"flat", "bent", "curled", "folded", "crumpled"}
    assert len({shot["background"] for shot in shots}) == 7
    assert 0 < sum(abs(shot["roll"]) > 45 for shot in shots) < 30


def test_the_users_background_shows_around_the_sheet():
    assets = Assets(backgrounds=(blank((50, 30), (0, 255, 0)),))
    blue, green, red = decode(shoot(photograph, blank((300, 400)), 0, 0.2, assets).image)[1, 1]
    assert green > 60 > 2 * max(int(blue), int(red))


def test_glare_is_marked_where_it_washes_out_black():
    shots = (shoot(recapture, blank((200, 280), 0), seed) for seed in range(60))
    shot = next(shot for shot in shots if shot.hidden is not None)
    view = cv2.resize(grey(decode(shot.image)), shot.hidden.shape[::-1])
    assert view[shot.hidden > 0].min() > 120 > np.median(view)
