"""Makes one view of a page from a seed, with its blocks moved to match."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pagemill.engine.degrade.gate import check_frame, check_legible
from pagemill.engine.degrade.photo import photograph
from pagemill.engine.degrade.scan import scan
from pagemill.engine.degrade.shots import Assets
from pagemill.engine.degrade.warp import move_outline
from pagemill.engine.document import Block, Capture
from pagemill.engine.images import Pixels, decode

ViewCapture = Literal["scan", "photo"]

_PATHS = {"scan": scan, "photo": photograph}
_CAPTURES: dict[Capture, tuple[ViewCapture, ...]] = {
    "digital": ("scan", "photo"),
    "scan": ("photo",),
    "photo": (),
    # It may be a photograph already, and the scan path adds no second desk or perspective.
    "unknown": ("scan",),
}


@dataclass(frozen=True, slots=True)
class View:
    image: bytes  # JPEG
    width: int
    height: int
    blocks: tuple[Block, ...]


def captures_for(capture: Capture) -> tuple[ViewCapture, ...]:
    """The paths open to a page that was itself captured in the given way."""
    return _CAPTURES[capture]


def make_view(
    pixels: Pixels,
    blocks: Sequence[Block],
    capture: ViewCapture,
    seed: int,
    severity: float | None = None,
) -> View:
    """Raises `Rejected` if the view loses content. Severity, in [0, 1], is drawn when None."""
    rng = np.random.default_rng(seed)
    # Drawn even when given, so that one seed shows the same scene at every severity.
    drawn = rng.random()
    severity = drawn if severity is None else severity
    if not 0 <= severity <= 1:
        raise ValueError(f"severity must be between 0 and 1, not {severity}")
    shot = _PATHS[capture](pixels, rng, severity, Assets())
    image, warp = shot.image, shot.warp
    moved = tuple(replace(block, outline=move_outline(block.outline, warp)) for block in blocks)
    check_frame(moved, warp.view_size)
    # The gate sees the decoded file, since compression does harm of its own.
    check_legible(pixels, decode(image), blocks, warp)
    return View(image, *warp.view_size, moved)
