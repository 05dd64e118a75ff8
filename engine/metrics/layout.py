"""How far two layouts agree. NaviDC names IoU for this; the matching rule is ours."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy.optimize import linear_sum_assignment

from pagemill.engine.document import Block


def layout_iou(first: Sequence[Block], second: Sequence[Block]) -> float:
    """Summed IoU of the best one-to-one match within each kind, over the larger number of blocks.

    A missing, extra or misclassified block therefore costs as much as a wholly misplaced one.
    """
    if not first or not second:
        return float(not first and not second)
    a, b = (
        shapely.make_valid([shapely.Polygon(block.outline) for block in blocks])
        for blocks in (first, second)
    )
    rows, columns = shapely.STRtree(b).query(a, predicate="intersects")
    shared = shapely.area(shapely.intersection(a[rows], b[columns]))
    union = shapely.area(a[rows]) + shapely.area(b[columns]) - shared
    alike = [first[i].kind == second[j].kind for i, j in zip(rows, columns, strict=True)]
    iou = np.zeros((len(first), len(second)))
    iou[rows, columns] = np.where(alike, shared / np.maximum(union, 1e-12), 0)
    return min(1.0, float(iou[linear_sum_assignment(iou, maximize=True)].sum()) / max(iou.shape))
