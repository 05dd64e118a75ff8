"""Reads the user's backgrounds and Doc3D maps, or says why one cannot be used."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from pagemill.engine.degrade.warp import Mesh, areas
from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.images import Pixels, shrink
from pagemill.engine.ingest.decode import open_document
from pagemill.engine.ingest.listing import list_paths
from pagemill.engine.ingest.raster import image_format

BACKGROUND_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".heic")
MAP_SUFFIXES = (".mat", ".npy")

# Every worker holds all of them in memory.
_MAX_FILES = 500
_BACKGROUND_SIDE = 768
_MAP_NODES = 64
_MAX_MAP_SIDE = 4096


def asset_files(paths: Sequence[Path | str], suffixes: Sequence[str]) -> list[Path]:
    """A file that is named itself may have any suffix."""
    files: list[Path] = []
    for path in map(Path, paths):
        found = [f for f in list_paths([path]) if f.suffix.lower() in suffixes or path.is_file()]
        if not found:
            raise UserError(f"{path} holds no file that ends in {', '.join(suffixes)}")
        files += found
        if len(files) > _MAX_FILES:
            raise UserError(f"{path} makes {len(files):,} files; choose at most {_MAX_FILES}")
    return files


def read_background(path: Path) -> Pixels:
    try:
        with path.open("rb") as file:
            format = image_format(file.read(1024))
        if not format:
            raise UserError(f"background {path} is not an image; use a JPEG or PNG")
        with open_document(path, format) as draw:
            return shrink(draw(1, 150).pixels, _BACKGROUND_SIDE)
    except OSError as error:
        raise UserError(f"background {path} cannot be read: {error.strerror}") from error
    except Rejected as why:
        raise UserError(f"background {path} cannot be read: {why.detail}") from why


def read_map(path: Path) -> Mesh:
    """Doc3D's backward map is indexed by the flat page, and holds x, y in the photograph.

    So despite its name it moves points from page to view, and its inverse draws the view.
    """
    try:
        grid = _load_map(path)
    except (OSError, ValueError, TypeError, KeyError, EOFError, AttributeError) as error:
        raise UserError(
            f"map {path} cannot be read; use a .npy array, or a v7.3 .mat file that holds `bm`"
        ) from error
    if not np.isfinite(grid).all():
        raise UserError(f"map {path} holds values that are not finite; leave it out")
    mesh = cast(Mesh, cv2.resize(grid, (_MAP_NODES, _MAP_NODES), interpolation=cv2.INTER_AREA))
    if min(grid.shape[:2]) < _MAP_NODES:
        mesh = grid
    cells = areas(mesh)
    if (cells < 0).all():
        raise UserError(f"map {path} mirrors the page; index it by row and column, and store x, y")
    if not (cells > 0).all():
        raise UserError(f"map {path} folds the page over itself, which hides text; leave it out")
    return mesh


def _load_map(path: Path) -> Mesh:
    if path.suffix.lower() == ".npy":
        return _checked(path, np.load(path, mmap_mode="r"), transposed=False)
    import h5py  # slow to import, and few runs need it

    with h5py.File(path) as file:
        # MATLAB stores its arrays with the axes reversed.
        return _checked(path, file["bm"], transposed=True)


def _checked(path: Path, stored: NDArray[Any], transposed: bool) -> Mesh:
    """Looks at the shape before any values are loaded."""
    shape = stored.shape[::-1] if transposed else stored.shape
    if len(shape) != 3 or shape[2] != 2 or not all(2 <= n <= _MAX_MAP_SIDE for n in shape[:2]):
        raise UserError(
            f"map {path} is shaped {shape}; it must be (rows, columns, 2), "
            f"with 2 to {_MAX_MAP_SIDE} rows and columns"
        )
    values = np.array(stored, np.float32)
    return np.ascontiguousarray(values.T if transposed else values)
