"""Which parts of a page can serve each task: those whose picture shows just what the label says."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from random import Random
from typing import NamedTuple

import shapely

from pagemill.engine.document import FURNITURE, Block, Kind, Outline, Page
from pagemill.engine.formats.markdown import block_markdown
from pagemill.engine.geometry import bounds
from pagemill.engine.identity import seed_of
from pagemill.engine.samples.crops import MARGIN
from pagemill.engine.samples.tasks import Task

_PROSE: frozenset[Kind] = frozenset({"title", "text", "caption", "footnote"})
# No list items, whose bullet may lie outside the outline and is not in their text.
_KINDS: dict[Task, frozenset[Kind]] = {
    "component": _PROSE | {"table", "formula", "code"},
    "text": _PROSE | FURNITURE,
    "formula": frozenset({"formula"}),
    "formula_skeleton": frozenset({"formula"}),
    "table": frozenset({"table"}),
    "table_skeleton": frozenset({"table"}),
    "code": frozenset({"code"}),
    "figure_table": frozenset({"chart"}),
    "seal": frozenset({"seal"}),
}
_CAMERAS = ("photo", "screen")
_TOUCH = 2  # pixels to either side of an overlap's middle; outlines have this much bare paper
_TELLING_LINES = 3  # of code, below which its language is a guess
_LEAST_FILLED = 0.3  # of a region's crop, by its blocks


class Part(NamedTuple):
    blocks: tuple[Block, ...]
    outline: Outline = ()  # empty for the whole page

    @property
    def turns(self) -> int:
        """Anticlockwise quarter turns that set its crop upright."""
        return _turns(self.blocks[0]) if self.outline else 0


def parts(page: Page, task: Task, region_blocks: int) -> Iterator[Part]:
    """Crops come in a seeded order, in which any first few are varied."""
    placed = page.complete and bool(page.blocks) and all(block.outline for block in page.blocks)
    rng = Random(seed_of("parts", page.id))
    match task:
        case "page":
            if page.complete and any(map(block_markdown, page.blocks)):
                yield Part(page.blocks)
        case "layout_boxes" | "layout_polygons":
            if placed and _is_bent(page) == (task == "layout_polygons"):
                yield Part(page.blocks)
        case "control_points":
            if page.control_points and page.capture in _CAMERAS and _shows_whole_sheet(page):
                yield Part(page.blocks)
        case "region":
            if placed:
                yield from _regions(page, region_blocks, rng)
        case _:
            yield from _single_blocks(page, task, rng)


def stands_alone(block: Block, blocks: Sequence[Block]) -> bool:
    """Whether its crop shows none of the page's other blocks."""
    # The print under a seal is what that task learns to ignore (NaviDC A.8).
    others = [b for b in blocks if b is not block and (block.kind != "seal" or b.kind == "seal")]
    if any(other.kind == "seal" and not other.outline for other in others):
        return False  # it could be over any of them
    return bool(block.outline) and not _overlapping(block.outline, others)


def _overlapping(outline: Outline, others: Sequence[Block]) -> bool:
    """Whether any of the blocks reaches into the outline. One with no place of its own does not."""
    box = bounds(outline)
    near = [
        shapely.Polygon(block.outline)
        for block in others
        if block.outline
        and (other := bounds(block.outline)).left < box.right
        and other.right > box.left
        and other.top < box.bottom
        and other.bottom > box.top
    ]
    if not near:
        return False
    shape = shapely.make_valid(shapely.Polygon(outline))
    shared = shapely.intersection(shape, shapely.make_valid(near))
    return not shapely.is_empty(shapely.buffer(shared, -_TOUCH)).all()


def _turns(block: Block) -> int:
    return round(block.rotation / 90) % 4


def _is_box(outline: Outline) -> bool:
    return set(outline) == set(bounds(outline).outline)


def _is_bent(page: Page) -> bool:
    """Experts' boxes on a photograph are no segmentation, so they stay boxes."""
    return page.capture in _CAMERAS and not all(_is_box(block.outline) for block in page.blocks)


def _shows_whole_sheet(page: Page) -> bool:
    """A point off the image would be a guess, and clipped to its edge it would be wrong."""
    box = bounds(page.control_points)
    return min(box) >= 0 and box.right <= page.width and box.bottom <= page.height


def _single_blocks(page: Page, task: Task, rng: Random) -> Iterator[Part]:
    by_kind: dict[Kind, list[Block]] = {}
    for block in rng.sample(page.blocks, len(page.blocks)):
        if block.kind in _KINDS[task] and block.outline and _has_target(block, task):
            by_kind.setdefault(block.kind, []).append(block)
    # A kind at a time, or a page's one table would seldom be among its paragraphs.
    for block in (block for turn in zip_longest(*by_kind.values()) for block in turn if block):
        if stands_alone(block, page.blocks):
            yield Part((block,), block.outline)


def _has_target(block: Block, task: Task) -> bool:
    if block.kind == "code":
        lines = sum(bool(line.strip()) for line in block.text.split("\n"))
        return lines >= _TELLING_LINES if block.language else task != "code" and lines > 0
    if block.kind in ("table", "chart"):
        return any(cell.text for cell in block.cells)
    return bool(block.text.strip())


def _regions(page: Page, most: int, rng: Random) -> Iterator[Part]:
    """Runs of blocks in reading order that share no block, and are less than the page."""
    blocks = page.blocks
    runs = [
        range(start, end)
        for start in range(len(blocks))
        for end in range(start + 2, min(start + most, len(blocks)) + 1)
        if end - start < len(blocks)
    ]
    taken: set[int] = set()
    for run in rng.sample(runs, len(runs)):
        if taken.isdisjoint(run) and (outline := _region_outline(page, run)):
            taken.update(run)
            yield Part(blocks[run.start : run.stop], outline)


def _region_outline(page: Page, run: range) -> Outline:
    """Empty unless the run's crop would show the run and nothing else."""
    inside = page.blocks[run.start : run.stop]
    if (
        sum(bool(block_markdown(block)) for block in inside) < 2
        or len({_turns(block) for block in inside}) > 1
        # Only a compiled page's outlines are known to hold their bullets.
        or (page.origin != "exact" and any(block.kind == "list" for block in inside))
    ):
        return ()
    points = [point for block in inside for point in block.outline]
    if all(_is_box(block.outline) for block in inside):
        outline = bounds(points).outline
    else:
        hull = shapely.MultiPoint(points).convex_hull.simplify(MARGIN / 3)
        outline = tuple(map(tuple, shapely.get_coordinates(hull)[:-1].tolist()))
    filled = sum(shapely.Polygon(block.outline).area for block in inside)
    if len(outline) < 3 or filled < _LEAST_FILLED * shapely.Polygon(outline).area:
        return ()
    outside = page.blocks[: run.start] + page.blocks[run.stop :]
    return () if _overlapping(outline, outside) else outline
