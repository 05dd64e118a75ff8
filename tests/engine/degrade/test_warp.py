import cv2
import numpy as np
import pytest

from pagemill.engine.degrade.camera import aim
from pagemill.engine.degrade.warp import Warp, move_outline, move_pixels
from pagemill.engine.errors import Rejected
from pagemill.engine.geometry import Box


def test_a_whole_pixel_shift_copies_the_page_onto_the_backdrop():
    page = np.random.default_rng(0).integers(0, 256, (300, 200, 3), np.uint8)
    backdrop = np.full((330, 240, 3), 90, np.uint8)
    view = move_pixels(
        page, Warp((200, 300), (240, 330), lambda p: p + np.array([10, 20])), backdrop
    )
    backdrop[20:320, 10:210] = page
    assert cv2.absdiff(view, backdrop).max() <= 1


def test_straight_edges_gain_no_points():
    warp = Warp((200, 300), (400, 600), lambda points: 2 * points)
    assert move_outline(Box(10, 20, 150, 90).outline, warp) == Box(20, 40, 300, 180).outline


def test_a_bent_edge_is_followed_within_a_pixel():
    warp = aim((1240, 1754), np.random.default_rng(3), 1.0)
    outline = np.float32(move_outline(Box(50, 60, 1200, 1700).outline, warp))
    top = warp.page_to_view(np.linspace((50, 60), (1200, 60), 200))
    assert len(outline) > 4
    assert max(abs(cv2.pointPolygonTest(outline, tuple(point), True)) for point in top) < 1


@pytest.mark.parametrize("size", [(1240, 1754), (1920, 1080), (200, 3000)])
def test_the_camera_never_folds_or_crops_the_sheet(size):
    grid = np.stack(np.meshgrid(*(np.linspace(0, side, 20) for side in size)), axis=-1)
    for seed in range(100):
        warp = aim(size, np.random.default_rng(seed), 1.0)
        seen = warp.page_to_view(grid.reshape(-1, 2)).reshape(grid.shape)
        down, across = np.gradient(seen, axis=(0, 1))
        assert (across[..., 0] * down[..., 1] > across[..., 1] * down[..., 0]).all()
        assert ((seen >= 0) & (seen <= warp.view_size)).all()


def test_a_map_that_folds_is_refused():
    page = np.zeros((100, 100, 3), np.uint8)
    warp = Warp((100, 100), (100, 100), lambda points: points + 20 * np.sin(points * np.pi / 25))
    with pytest.raises(Rejected, match="folded"):
        move_pixels(page, warp, page)
