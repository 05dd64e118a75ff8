"""Page scores to their means, with bootstrap intervals."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from pagemill.engine.scoring.pages import METRICS, PageScore, Truth

COLUMNS = (*METRICS, "overall")
RESAMPLES = 1000


@dataclass(frozen=True)
class Average:
    pages: int
    means: dict[str, float | None]  # None where no page has that kind of element
    intervals: dict[str, tuple[float, float] | None]  # 95%, from resampling the pages


def average(scores: Sequence[PageScore]) -> Average:
    table = np.array([astuple(score) for score in scores], dtype=float)
    values, present = np.nan_to_num(table), ~np.isnan(table) * 1.0
    random = np.random.default_rng(0)
    # A resample is a weight for each page, so memory does not grow with the number of them.
    draws = (random.integers(len(scores), size=len(scores)) for _ in range(RESAMPLES))
    weights = (np.bincount(draw, minlength=len(scores)) for draw in draws)
    sums = np.array([(each @ values, each @ present) for each in weights])
    resampled = _means(sums[:, 0], sums[:, 1])
    (means,) = _means(values.sum(axis=0, keepdims=True), present.sum(axis=0, keepdims=True))

    def interval(column: int) -> tuple[float, float] | None:
        if np.isnan(means[column]) or len(scores) < 2:
            return None
        low, high = np.nanpercentile(resampled[:, column], [2.5, 97.5])
        return float(low), float(high)

    return Average(
        len(scores),
        {name: None if np.isnan(means[n]) else float(means[n]) for n, name in enumerate(COLUMNS)},
        {name: interval(n) for n, name in enumerate(COLUMNS)},
    )


def by_attribute(
    truths: Sequence[Truth], scores: Sequence[PageScore]
) -> dict[str, dict[str, Average]]:
    groups: dict[str, dict[str, list[PageScore]]] = defaultdict(lambda: defaultdict(list))
    for truth, score in zip(truths, scores, strict=True):
        for name, values in truth.attributes.items():
            for value in values:
                groups[name][value].append(score)
    return {
        name: {value: average(members) for value, members in sorted(values.items())}
        for name, values in sorted(groups.items())
    }


def overall(score: PageScore) -> float | None:
    """NaviDC appendix D. Undefined unless text, formulas and tables are all there."""
    if score.text_edit is None or score.formula_cdm is None or score.table_teds is None:
        return None
    return 100 * (1 - score.text_edit + score.formula_cdm + score.table_teds) / 3


def _means(sums: NDArray[np.float64], counts: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):
        means = sums / counts
    overalls = [overall(PageScore(*row)) for row in means.tolist()]  # NaN carries through
    return np.column_stack([means, np.array(overalls, dtype=float)])
