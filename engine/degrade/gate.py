"""Refuses a view whose target would say more than its pixels show."""

from collections.abc import Sequence

import numpy as np

from pagemill.engine.degrade.warp import Warp, move_outline
from pagemill.engine.document import Block
from pagemill.engine.errors import Rejected
from pagemill.engine.images import Pixels

MIN_GLYPH_HEIGHT = 6
MIN_CONTRAST = 0.12
MIN_DETAIL = 3.0  # glyph height in edge widths: large letters stand more blur than small ones


def check_view(page: Pixels, view: Pixels, blocks: Sequence[Block], warp: Warp) -> None:
    """`blocks` are the page's, before they move."""
    for block in blocks:
        if block.outline:
            _check_block(page, view, block, warp)


def _check_block(page: Pixels, view: Pixels, block: Block, warp: Warp) -> None:
    moved = move_outline(block.outline, warp)
    if np.min(moved) < 0 or (np.max(moved, axis=0) > warp.view_size).any():
        raise Rejected("out_of_frame", f"block {block.id} reaches beyond the view")
