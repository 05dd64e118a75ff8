import cv2
import h5py
import numpy as np
import pytest

from pagemill.engine.degrade.mesh import nodes
from pagemill.engine.degrade.shots import Assets, read_assets
from pagemill.engine.errors import UserError
from pagemill.engine.geometry import Box

FLAT = nodes(Box(20, 50, 300, 420), (30, 40))


def test_a_mat_file_and_an_array_give_the_same_map(tmp_path):
    np.save(tmp_path / "a.npy", FLAT)
    # As MATLAB writes it: a 512-byte header, doubles, and the axes reversed.
    with h5py.File(tmp_path / "b.mat", "w", userblock_size=512) as file:
        file["bm"] = FLAT.T.astype(np.float64)
    (tmp_path / "notes.txt").write_text("not a map")
    first, second = read_assets([], [tmp_path]).maps
    assert np.array_equal(first, FLAT)
    assert np.array_equal(second, FLAT)


def test_the_digest_follows_content_and_not_names(tmp_path):
    for name, level in (("a.png", 10), ("b.png", 10), ("c.png", 99)):
        cv2.imwrite(str(tmp_path / name), np.full((40, 60), level, np.uint8))
    a, b, c = (read_assets([tmp_path / f"{name}.png"], []) for name in "abc")
    assert a.backgrounds[0].shape == (40, 60, 3)
    assert a.digest == b.digest
    assert len({a.digest, c.digest, Assets().digest}) == 3


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (FLAT[..., ::-1], "mirrors"),
        (FLAT + 40 * np.sin(FLAT / 20), "folds"),
        (FLAT * 0, "folds"),
        (FLAT * np.nan, "not finite"),
        (FLAT[..., 0], "is shaped"),
        (np.full((4, 4, 2), "x"), "cannot be read"),
        (np.full((4, 4, 2), None), "cannot be read"),
    ],
)
def test_a_bad_map_is_named_with_its_fault(tmp_path, grid, message):
    np.save(tmp_path / "bad.npy", grid)
    with pytest.raises(UserError, match=rf"bad\.npy.*{message}"):
        read_assets([], [tmp_path / "bad.npy"])


@pytest.mark.parametrize("content", [b"", b"MATLAB 5.0 MAT-file", b"\x89PNG\r\n\x1a\n cut"])
@pytest.mark.parametrize("name", ["a.mat", "a.npy", "a.png"])
def test_a_damaged_file_gets_one_line(tmp_path, name, content):
    path = tmp_path / name
    path.write_bytes(content)
    with pytest.raises(UserError, match=name) as error:
        read_assets(*(([path], []) if name == "a.png" else ([], [path])))
    assert "\n" not in str(error.value)


def test_missing_empty_and_overfull_folders_are_refused(tmp_path):
    with pytest.raises(UserError, match="no file or folder"):
        read_assets([tmp_path / "gone"], [])
    with pytest.raises(UserError, match="holds no file"):
        read_assets([tmp_path], [])
    for number in range(501):
        (tmp_path / f"{number}.mat").touch()
    with pytest.raises(UserError, match="at most 500"):
        read_assets([], [tmp_path])
