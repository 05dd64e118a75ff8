"""Edit distances in bulk, and the assignment over them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import fuzz, process
from rapidfuzz.distance import Levenshtein
from scipy.optimize import linear_sum_assignment

Costs = NDArray[np.float64]


def ned_matrix(truths: Sequence[str], preds: Sequence[str]) -> Costs:
    return process.cdist(truths, preds, scorer=Levenshtein.normalized_distance, dtype=np.float64)


def assign(costs: Costs) -> dict[int, int]:
    """The column of each row that gets one, at the least total cost."""
    rows, columns = linear_sum_assignment(costs)
    return dict(zip(rows.tolist(), columns.tolist(), strict=True))


def occurs_in(part: str, whole: str, edits: int) -> bool:
    """Whether some window of `whole`, as long as `part`, is at most `edits` away from it."""
    size = len(part)
    if size > len(whole):
        return False
    # Such a window has all but `edits` characters in common with it. RapidFuzz rules that out
    # quickly, but promises to try every window only up to this length.
    if size <= 64 and not fuzz.partial_ratio(part, whole, score_cutoff=99.9 * (1 - edits / size)):
        return False
    start = 0
    while start + size <= len(whole):
        excess = Levenshtein.distance(part, whole[start : start + size]) - edits
        if excess <= 0:
            return True
        start += (excess + 1) // 2  # a step of one changes the distance by two at most
    return False
