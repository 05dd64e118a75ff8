"""Where two layouts of a page differ. Boxes are named by their numbers in the rendering."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import shapely
from numpy.typing import NDArray

from pagemill.engine.document import FURNITURE, Block
from pagemill.engine.geometry import Box, bounds, share_inside
from pagemill.engine.judging.labels import Finding, Label

TOLERANCE = 0.012  # of the page's longest side: readers leave different margins round one block
_LEAST_IOU, _LEAST_RELATED, _INSIDE = 0.45, 0.02, 0.6
_MOST_DEGREES = 20
_ALIKE = {"list": "text", "chart": "figure"}  # readers draw these lines in different places


def layout_errors(truth: Label, label: Label) -> Iterator[Finding]:
    ours, theirs = ([bounds(block.outline) for block in each.blocks] for each in (truth, label))
    a, b = _shapes(truth.blocks), _shapes(label.blocks)
    shared = shapely.area(shapely.intersection(a[:, None], b[None, :]))
    areas, others = np.maximum(shapely.area(a), 1e-9)[:, None], np.maximum(shapely.area(b), 1e-9)
    iou = shared / (areas + others - shared)
    tolerance = TOLERANCE * max(truth.width, truth.height)
    left, spare = set(range(len(ours))), set(range(len(theirs)))
    pairs: dict[int, int] = {}  # from the label's box to the true one

    def closest(least: float) -> Iterator[tuple[int, int]]:
        for i, j in sorted(np.argwhere(iou >= least).tolist(), key=lambda ij: -iou[ij[0], ij[1]]):
            if i in left and j in spare:
                yield i, j

    def pair(i: int, j: int) -> None:
        pairs[j] = i
        left.remove(i)
        spare.remove(j)

    for i, j in closest(_LEAST_IOU):
        if np.abs(np.subtract(ours[i], theirs[j])).max() <= tolerance:
            pair(i, j)
    for j in sorted(spare):
        if len(merged := [i for i in left if shared[i, j] > _INSIDE * areas[i, 0]]) > 1:
            yield Finding("grouping", f"box {j + 1} merges {len(merged)} regions")
            left.difference_update(merged)
            spare.remove(j)
    for i in sorted(left):
        if len(parts := [j for j in sorted(spare) if shared[i, j] > _INSIDE * others[j]]) > 1:
            yield Finding("grouping", f"boxes {parts[0] + 1} and {parts[1] + 1} split one region")
            spare.difference_update(parts)
            left.remove(i)
    for i, j in closest(_LEAST_RELATED):
        pair(i, j)
        yield Finding("position", f"box {j + 1} {_misplaced(ours[i], j, theirs, tolerance)}")
    for i in sorted(left):
        yield Finding("coverage", f"no box for the {truth.blocks[i].kind} {_where(ours[i], truth)}")
    for j in sorted(spare):
        twins = [k for k in sorted(pairs) if share_inside(theirs[j], theirs[k]) > _INSIDE]
        fault = f"repeats box {twins[0] + 1}" if twins else "marks no region"
        yield Finding("coverage", f"box {j + 1} {fault}")
    yield from _paired_errors(truth, label, dict(sorted(pairs.items())))


def _paired_errors(truth: Label, label: Label, pairs: dict[int, int]) -> Iterator[Finding]:
    for j, i in pairs.items():
        right, given = truth.blocks[i], label.blocks[j]
        if _ALIKE.get(right.kind, right.kind) != _ALIKE.get(given.kind, given.kind):
            yield Finding("class", f"box {j + 1} is {right.kind}, not {given.kind}")
        if abs((right.rotation - given.rotation + 180) % 360 - 180) > _MOST_DEGREES:
            turns = f"{right.rotation % 360}°, not {given.rotation % 360}°"
            yield Finding("orientation", f"box {j + 1} is at {turns}")
    # Headers, footers and stamps are outside the flow, and may be listed anywhere.
    flow = [j for j, i in pairs.items() if truth.blocks[i].kind not in {*FURNITURE, "seal"}]
    for earlier, later in pairwise(flow):
        if pairs[earlier] > pairs[later]:
            yield Finding("order", f"box {later + 1} should come before box {earlier + 1}")


def _shapes(blocks: Sequence[Block]) -> NDArray[np.object_]:
    outlines = [b.outline if len(b.outline) > 2 else bounds(b.outline).outline for b in blocks]
    polygons = np.array([shapely.Polygon(outline) for outline in outlines], object)
    return np.asarray(shapely.make_valid(polygons))


def _misplaced(right: Box, index: int, boxes: Sequence[Box], tolerance: float) -> str:
    box = boxes[index]
    if max(abs(box.width - right.width), abs(box.height - right.height)) <= tolerance:
        across, down = box.left - right.left, box.top - right.top
        if abs(across) > abs(down):
            return f"is shifted {'right' if across > 0 else 'left'}"
        return f"is shifted {'down' if down > 0 else 'up'}"
    for number, other in enumerate(boxes):
        if number != index and share_inside(other, box) > share_inside(other, right) + 0.1:
            return f"overlaps box {number + 1}"
    return "is too large" if box.area > right.area else "cuts its region"


def _where(box: Box, page: Label) -> str:
    down = min(2, max(0, int(1.5 * (box.top + box.bottom) / page.height)))
    across = min(2, max(0, int(1.5 * (box.left + box.right) / page.width)))
    return f"at the {('top', 'middle', 'bottom')[down]}{(' left', '', ' right')[across]}"
