"""Makes one view of a page from a seed, with labels that are true of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pagemill.engine.degrade.effects import fewest_channels
from pagemill.engine.degrade.gate import Loss, in_frame, losses
from pagemill.engine.degrade.ink import Ink, find_ink
from pagemill.engine.degrade.outlines import MAX_POINTS, as_outline, control_points, move_blocks
from pagemill.engine.degrade.photo import photograph
from pagemill.engine.degrade.photocopy import photocopy
from pagemill.engine.degrade.reframe import reframe
from pagemill.engine.degrade.scan import scan
from pagemill.engine.degrade.screen import recapture
from pagemill.engine.degrade.screenshot import screenshot
from pagemill.engine.degrade.shots import Assets, CapturePath, Parameters, Shot
from pagemill.engine.degrade.transmit import transmit
from pagemill.engine.degrade.warp import Warp
from pagemill.engine.document import PICTURES, Block, Outline, ViewCapture
from pagemill.engine.errors import Rejected
from pagemill.engine.geometry import Box, bounds
from pagemill.engine.images import Pixels, decode, encode_jpeg, encode_png

PATHS: dict[ViewCapture, CapturePath] = {
    "scan": scan,
    "copy": photocopy,
    "transmit": transmit,
    "screenshot": screenshot,
    "photo": photograph,
    "screen": recapture,
}

Target = Literal["blocks", "crops", "page"]
"""What must stay true, which decides what becomes of a view that loses a block.

`blocks`: they are all placed and are the whole target, so the view can be cropped.
`crops`: each stands alone, so it is dropped. `page`: any print may be in the target.
"""


@dataclass(frozen=True, slots=True, eq=False)
class Original:
    """A page, looked over once for all its views."""

    pixels: Pixels
    blocks: tuple[Block, ...]
    target: Target
    ink: Ink


@dataclass(frozen=True, slots=True)
class Rig:
    """What shapes a view besides its path, seed and severity."""

    assets: Assets = Assets()  # noqa: RUF009 (it is frozen)
    longest_side: int | None = None  # of the student's input; None to judge a view at its own size
    outline_points: int = MAX_POINTS


@dataclass(frozen=True, slots=True)
class View:
    image: bytes  # JPEG or PNG
    width: int
    height: int
    blocks: tuple[Block, ...]
    control_points: Outline
    capture: ViewCapture
    seed: int
    parameters: Parameters
    cropped: bool = False


def original(
    pixels: Pixels, blocks: Sequence[Block] = (), target: Target = "blocks", text: str = ""
) -> Original:
    if not blocks or not all(block.outline for block in blocks):
        target = "page"
    pixels = fewest_channels(pixels)
    return Original(pixels, tuple(blocks), target, find_ink(pixels, blocks, target == "page", text))


def make_view(
    page: Original, capture: ViewCapture, seed: int, severity: float, rig: Rig | None = None
) -> View:
    """The same arguments give the same bytes. Raises `Rejected` if the view loses content."""
    if not 0 <= severity <= 1:
        raise ValueError(f"severity must be between 0 and 1, not {severity}")
    rig = rig or Rig()
    shot = PATHS[capture](page.pixels, np.random.default_rng(seed), severity, rig.assets)
    size = shot.warp.view_size
    lost = losses(page.ink, shot, rig.longest_side)
    # A chart's values are no part of the page's target, so losing them costs only its table.
    charts = {n for n, block in enumerate(page.blocks) if block.kind in PICTURES}
    checked = {region.block for region in page.ink.regions if region.glyph_height}
    unread = charts - (checked - {loss.block for loss in lost})
    lost = [loss for loss in lost if loss.block not in charts]
    if lost and page.target == "page":
        raise Rejected(*lost[0][1:])
    blocks = [replace(b, cells=()) if n in unread else b for n, b in enumerate(page.blocks)]
    moved = move_blocks(blocks, shot.warp, rig.outline_points)
    for n, block in enumerate(moved):
        if block.outline and in_frame(points := np.array(block.outline), size):
            moved[n] = replace(block, outline=as_outline(points.clip(0, size)))
        elif block.outline:
            lost.append(Loss(n, "out_of_frame", f"block {block.id} reaches beyond the view"))
    drawn = {
        k: round(float(v), 4) if isinstance(v, float) else v for k, v in shot.parameters.items()
    }
    parameters = drawn | {"severity": severity}
    grid = control_points(shot.warp)
    view = View(shot.image, *size, tuple(moved), grid, capture, seed, parameters)
    return _salvaged(page, view, shot, lost) if lost else view


def _salvaged(page: Original, view: View, shot: Shot, lost: list[Loss]) -> View:
    gone = {loss.block for loss in lost if loss.block is not None}
    if page.target == "crops" and len(gone) < len(view.blocks):
        return replace(view, blocks=tuple(b for n, b in enumerate(view.blocks) if n not in gone))
    if page.target == "blocks":
        cells = {r.block: len(r.corners) for r in page.ink.regions if not r.ruled}
        print_in = [cells.get(n, 0) for n in range(len(view.blocks))]
        size = shot.warp.view_size
        # Looking for stray print costs more than the search, so it waits until there is hope.
        if reframe(view.blocks, print_in, gone, [], size) and (
            found := reframe(view.blocks, print_in, gone, _strays(page, shot.warp), size)
        ):
            return _cropped(view, *found)
    raise Rejected(*lost[0][1:])


def _strays(page: Original, warp: Warp) -> list[Box]:
    """Print that no block accounts for, in the view."""
    ink = find_ink(
        page.pixels, [replace(block, kind="figure", cells=()) for block in page.blocks], True
    )
    square = np.array(Box(0, 0, ink.side, ink.side).outline)
    cells = [(region.corners[:, None] + square).reshape(-1, 2) for region in ink.regions]
    return [bounds(cell) for each in cells for cell in warp.page_to_view(each).reshape(-1, 4, 2)]


def _cropped(view: View, frame: Box, kept: list[int]) -> View:
    left, top, right, bottom = map(int, frame)
    pixels = decode(view.image)[top:bottom, left:right]

    def shifted(points: Outline) -> Outline:
        return as_outline(np.subtract(points, (left, top)))

    return replace(
        view,
        # The gate has passed these pixels, so they must lose nothing more that it could see.
        image=encode_png(pixels) if view.image.startswith(b"\x89PNG") else encode_jpeg(pixels, 97),
        width=right - left,
        height=bottom - top,
        blocks=tuple(
            replace(view.blocks[n], outline=shifted(view.blocks[n].outline)) for n in kept
        ),
        control_points=shifted(view.control_points),
        cropped=True,
    )
