"""What a capture path is given, and what it hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
from numpy.random import Generator
from numpy.typing import NDArray

from pagemill.engine.degrade.assets import (
    BACKGROUND_SUFFIXES,
    MAP_SUFFIXES,
    asset_files,
    read_background,
    read_map,
)
from pagemill.engine.degrade.warp import Mesh, Warp
from pagemill.engine.identity import digest, image_digest
from pagemill.engine.images import Pixels, encode_jpeg, encode_png

Parameters = dict[str, float | int | str | bool]


@dataclass(frozen=True, eq=False)
class Shot:
    pixels: Pixels  # before they are encoded
    quality: int | None  # of the JPEG; None for a PNG
    warp: Warp
    parameters: Parameters
    hidden: Pixels | None = None
    """Nonzero where a finger or glare covers the view. Coarse: stretch it to `warp.view_size`."""
    in_colour: bool = True
    """False if the path turns colours to greys."""
    two_tone: bool = False
    """True if it turns greys to black or white, which joins and breaks fine strokes."""

    @cached_property
    def image(self) -> bytes:
        if self.quality:
            return encode_jpeg(self.pixels, self.quality)
        if self.pixels.ndim == 2 and not cv2.hasNonZero(cv2.inRange(self.pixels, (1,), (254,))):
            return cv2.imencode(".png", self.pixels, [cv2.IMWRITE_PNG_BILEVEL, 1])[1].tobytes()
        return encode_png(self.pixels)


@dataclass(frozen=True, slots=True, eq=False)
class Assets:
    """The user's own backgrounds and Doc3D maps."""

    backgrounds: tuple[Pixels, ...] = ()
    maps: tuple[Mesh, ...] = ()

    @property
    def digest(self) -> str:
        arrays: list[NDArray[Any]] = [*self.backgrounds, *self.maps]
        return digest([(each.shape, image_digest(each.tobytes())) for each in arrays])


CapturePath = Callable[[Pixels, Generator, float, Assets], Shot]


def read_assets(background_paths: Sequence[Path | str], map_paths: Sequence[Path | str]) -> Assets:
    """Each path is a file or a folder of files. Raises `UserError` for one that is unusable."""
    return Assets(
        tuple(map(read_background, asset_files(background_paths, BACKGROUND_SUFFIXES))),
        tuple(map(read_map, asset_files(map_paths, MAP_SUFFIXES))),
    )
