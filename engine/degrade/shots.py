"""What a capture path is given, and what it hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from numpy.random import Generator

from pagemill.engine.degrade.assets import (
    BACKGROUND_SUFFIXES,
    MAP_SUFFIXES,
    list_files,
    read_background,
    read_map,
)
from pagemill.engine.degrade.warp import Mesh, Warp
from pagemill.engine.identity import digest, image_digest
from pagemill.engine.images import Pixels

Parameters = dict[str, float | int | str | bool]


@dataclass(frozen=True, slots=True)
class Shot:
    image: bytes
    warp: Warp
    parameters: Parameters
    hidden: Pixels | None = None
    """Nonzero where a finger or glare covers the view. Coarse: stretch it to `warp.view_size`."""


@dataclass(frozen=True, slots=True, eq=False)
class Assets:
    """The user's own backgrounds and Doc3D maps."""

    backgrounds: tuple[Pixels, ...] = ()
    maps: tuple[Mesh, ...] = ()

    @property
    def digest(self) -> str:
        return digest(
            [(each.shape, image_digest(each.tobytes())) for each in (*self.backgrounds, *self.maps)]
        )


CapturePath = Callable[[Pixels, Generator, float, Assets], Shot]


def read_assets(background_paths: Sequence[Path | str], map_paths: Sequence[Path | str]) -> Assets:
    """Each path is a file or a folder of files. Raises `UserError` for one that is unusable."""
    return Assets(
        tuple(map(read_background, list_files(background_paths, BACKGROUND_SUFFIXES))),
        tuple(map(read_map, list_files(map_paths, MAP_SUFFIXES))),
    )
