"""Refuses a view whose target would say more than its pixels show.

The floors are where Tesseract begins to fail on blocks cut from views and flattened again.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product

import numpy as np

from pagemill.engine.degrade.warp import Size, Warp, move_outline
from pagemill.engine.document import PICTURES, Block, Outline
from pagemill.engine.errors import Rejected
from pagemill.engine.geometry import Box, bounds, share_inside
from pagemill.engine.images import Pixels
from pagemill.engine.legibility import MIN_GLYPH_HEIGHT, Legibility, measure

_MIN_CONTRAST = 0.15
_MIN_DETAIL = 3  # glyph height in edge widths: large letters stand more blur than small ones
_TILES = 4  # across and down
_RIM = 0.02  # of each side; the sheet's edge against the desk would be measured as a mark


def check_legible(page: Pixels, view: Pixels, blocks: Sequence[Block], warp: Warp) -> None:
    """`blocks` are the page's, before they move."""
    for name, outline, before in _regions(page, blocks, warp.page_size):
        if not before.glyph_height:
            continue
        after = measure(view, move_outline(outline, warp))
        # Blur can run small letters together into what looks like large ones.
        height = min(before.glyph_height, after.glyph_height)
        if fault := _fault(after._replace(glyph_height=height)):
            raise Rejected("illegible", f"{name}: {fault}")


def check_frame(moved: Sequence[Block], view_size: Size) -> None:
    for block in moved:
        if not all(0 <= x <= view_size[0] and 0 <= y <= view_size[1] for x, y in block.outline):
            raise Rejected("out_of_frame", f"block {block.id} reaches beyond the view")


def _regions(
    page: Pixels, blocks: Sequence[Block], size: Size
) -> Iterator[tuple[str, Outline, Legibility]]:
    """The parts of the page that must stay legible, and how legible they are to begin with."""
    placed = [block for block in blocks if block.outline]
    for block in placed:
        if block.kind not in PICTURES:
            yield f"block {block.id}", block.outline, measure(page, block.outline)
    xs, ys = (np.linspace(_RIM, 1 - _RIM, _TILES + 1) * side for side in size)
    if not placed or len(placed) < len(blocks):
        whole = Box(xs[0], ys[0], xs[-1], ys[-1]).outline
        yield "the page", whole, measure(page, whole)

    # What the blocks leave out may be labelled later, and a shadow can spoil one corner alone.
    boxes = [bounds(block.outline) for block in placed]
    for (left, right), (top, bottom) in product(pairwise(xs), pairwise(ys)):
        tile = Box(left, top, right, bottom)
        if sum(share_inside(tile, box) for box in boxes) > 0.5:
            continue
        before = measure(page, tile.outline)
        if _looks_printed(before):
            yield f"the area at ({left:.0f}, {top:.0f})", tile.outline, before


def _looks_printed(legibility: Legibility) -> bool:
    """Nothing says that a tile holds text, and marks near the floors are more often a picture's."""
    height, contrast, sharpness = legibility
    return height > MIN_GLYPH_HEIGHT and contrast > 0.4 and height * sharpness > 2 * _MIN_DETAIL


def _fault(legibility: Legibility) -> str | None:
    height, contrast, sharpness = legibility
    if contrast < _MIN_CONTRAST:
        return f"contrast is {contrast:.3f}, under {_MIN_CONTRAST}"
    if height < MIN_GLYPH_HEIGHT:
        return f"glyphs are {height:.0f} px high, under {MIN_GLYPH_HEIGHT}"
    if height * sharpness < _MIN_DETAIL:
        return f"sharpness is {sharpness:.2f}, too low for glyphs {height:.0f} px high"
    return None
