"""Character detection matching (Wang et al., arXiv 2409.03643), as OmniDocBench 1.6 sets it.

Both formulas are typeset. Their glyphs are paired by identity, place and order; pairs that fit no
common shift and scale are dropped; and the score is the F1 of the pairs that remain.
"""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pagemill.engine.metrics.glyphs import Glyphs, find_glyphs

SYNONYM_COST, PLACE_WEIGHT, ORDER_WEIGHT = 0.005, 0.05, 0.15
ROUNDS, TRIALS, RESIDUAL_PX, SEED = 5, 500, 30, 2026
_PAIRS_AT_ONCE = 32

# Each line is one symbol: its characters, KaTeX's names for its stretched shapes, and a piece that
# only its tall form has.
_SYNONYMS = """
. ⋅ · ∙
| ∣ vert
∥ ‖ doublevert
' ′ ’
* ∗
T ⊤
- − ‐ –
~ ∼ ˜ tilde1 tilde2 tilde3 tilde4
^ ˆ widehat1 widehat2 widehat3 widehat4
ˇ widecheck1 widecheck2 widecheck3 widecheck4
σ ς
\\ ∖
( lparen ⎛
) rparen ⎞
[ lbrack
] rbrack
{ ⎨
} ⎬
⌊ lfloor
⌋ rfloor
⌈ lceil
⌉ rceil
sqrtMain sqrtSize1 sqrtSize2 sqrtSize3 sqrtSize4 sqrtTall
"""
_SYMBOLS = {name: line[0] for line in map(str.split, _SYNONYMS.split("\n")) for name in line}


def cdm(truth: str, pred: str) -> float:
    """How alike two LaTeX formulas look, from 0 to 1. Maths delimiters and code fences may stay.

    The score is 0 if either side draws nothing, does not render or is too large, even when the two
    are the same. The first call starts a browser, which stays until the process ends.
    """
    return cdm_batch([(truth, pred)])[0]


def cdm_batch(pairs: Sequence[tuple[str, str]]) -> list[float]:
    """`cdm` of each pair of truth and prediction, with fewer trips to the browser."""
    scores = []
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        batch = pairs[start : start + _PAIRS_AT_ONCE]
        found = find_glyphs(latex for truth, pred in batch for latex in (truth, pred))
        for truth, pred in zip(found[::2], found[1::2], strict=True):
            scores.append(_score(truth, pred) if truth and pred else 0.0)
    return scores


def _score(truth: Glyphs, pred: Glyphs) -> float:
    if truth is pred:
        return 1.0
    # Importing SciPy's optimisers takes half a second, which pages without formulas need not pay.
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    alike = _equal([_symbol(name) for name in truth.names], [_symbol(name) for name in pred.names])
    longer = max(alike.shape)
    cost = cdist(_position(truth, longer), _position(pred, longer), "cityblock")
    cost[~alike] += 1
    cost[alike & ~_equal(truth.names, pred.names)] += SYNONYM_COST
    rows, columns = linear_sum_assignment(cost)
    kept = _in_place(_centres(truth)[rows], _centres(pred)[columns]) & alike[rows, columns]
    return round(2 * int(kept.sum()) / (len(truth.names) + len(pred.names)), 3)


@lru_cache(maxsize=4096)
def _symbol(name: str) -> str:
    """NFKC joins the variant Greek letters, styled letters and full-width forms to the plain."""
    pieces = [*name.split(), unicodedata.normalize("NFKC", name)]
    return next((_SYMBOLS[piece] for piece in pieces if piece in _SYMBOLS), pieces[-1])


def _equal(left: Sequence[str], right: Sequence[str]) -> NDArray[np.bool_]:
    codes = {name: code for code, name in enumerate({*left, *right})}
    return np.equal.outer([codes[name] for name in left], [codes[name] for name in right])


def _position(glyphs: Glyphs, longer: int) -> NDArray[np.float64]:
    """Weighted so that the distance between two rows is the cost of their place and order."""
    place = glyphs.boxes / np.tile(glyphs.size, 2) * (PLACE_WEIGHT / 4)
    return np.column_stack([place, np.arange(len(place)) / longer * ORDER_WEIGHT])


def _centres(glyphs: Glyphs) -> NDArray[np.complex128]:
    left, top, right, bottom = glyphs.boxes.T
    return np.asarray((left + right) / 2 + 1j * (top + bottom) / 2)


def _in_place(source: NDArray[np.complex128], target: NDArray[np.complex128]) -> NDArray[np.bool_]:
    """Each round fits what the last left over, so a formula may be broken into other lines."""
    kept = np.full(len(source), len(source) <= 2)
    for _ in range(ROUNDS):
        rest = np.flatnonzero(~kept)
        if len(rest) <= 2:
            break
        kept[rest] = _consensus(source[rest], target[rest])
    return kept


def _consensus(source: NDArray[np.complex128], target: NDArray[np.complex128]) -> NDArray[np.bool_]:
    """RANSAC, all trials at once. As in the reference, scaling is about the centre of all."""
    first, second = _samples(len(source))
    shift = (target[first] + target[second] - source[first] - source[second]) / 2
    scale = abs(target[first] - target[second]) / (abs(source[first] - source[second]) + 1e-10)
    centre = source.mean()
    residuals = abs(scale[:, None] * (source - centre) + centre + shift[:, None] - target)
    inliers = residuals < RESIDUAL_PX
    best = np.lexsort([(residuals**2).sum(axis=1), -inliers.sum(axis=1)])[0]
    return np.asarray(inliers[best])


def _samples(count: int) -> tuple[NDArray[np.intp], ...]:
    if count * (count - 1) // 2 <= TRIALS:
        return np.triu_indices(count, 1)
    rng = np.random.default_rng(SEED)
    first = rng.integers(count, size=TRIALS)
    return first, (first + rng.integers(1, count, size=TRIALS)) % count
