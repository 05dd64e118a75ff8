"""Joins consecutive predictions that are the parts of one truth."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from pagemill.engine.metrics.ned import ned
from pagemill.engine.scoring.omnidocbench.distances import Costs, ned_matrix, occurs_in

SETTLED = 0.25

_LONGEST = 160
# Attempts to extend a run, times the length of the truth: enough for 100 paragraphs of 300
# characters that are predicted in 500 lines. Beyond it, the later predictions stay single.
_EFFORT = 20_000_000


def join_runs(truths: Sequence[str], preds: Sequence[str]) -> list[range]:
    """All the indices of `preds`, cut into runs. Most runs are of one."""
    costs = ned_matrix(truths, preds)
    close = costs < SETTLED
    seekers = np.flatnonzero(~close.any(axis=1)).tolist()
    free = ~close.any(axis=0)
    chosen = {}
    if seekers and free.any():
        attempts = _EFFORT // sum(len(truths[n]) + 100 for n in seekers)
        best = [
            _best_run(truths[n], preds, np.where(free, costs[n], np.inf), attempts) for n in seekers
        ]
        chosen = {run.start: run for run in _disjoint(best)}
    runs, start = [], 0
    while start < len(preds):
        runs.append(chosen.get(start, range(start, start + 1)))
        start = runs[-1].stop
    return runs


def _best_run(truth: str, preds: Sequence[str], alone: Costs, attempts: int) -> tuple[range, float]:
    """`alone` is each prediction's distance from the truth, infinite if it is settled."""

    @cache
    def fits(part: str, opening: bool) -> bool:
        # Up to 0.6 of its length for the first member, and under 0.6 for the others.
        return occurs_in(part, truth, (3 * len(part) - (not opening)) // 5)

    free = np.isfinite(alone)
    first = int(alone.argmin())
    best = (float(alone[first]), first, first + 1)
    for start in np.flatnonzero(free[:-1] & free[1:]).tolist():
        joined, cost, stop = preds[start], float(alone[start]), start + 1
        while stop < min(len(preds), start + _LONGEST) and free[stop] and len(joined) <= len(truth):
            attempts -= 1
            if not (fits(preds[start], True) and fits(preds[stop], False)):
                break
            longer = f"{joined} {preds[stop]}"
            if (new := ned(truth, longer)) > cost:
                break
            joined, cost, stop = longer, new, stop + 1
        if (cost, start) <= best[:2]:
            best = (cost, start, stop)
        if attempts <= 0:
            break
    return range(best[1], best[2]), best[0]


def _disjoint(runs: list[tuple[range, float]]) -> list[range]:
    """From each cluster of overlapping runs, the greedily built disjoint set of least mean cost."""
    clusters: list[list[dict[range, float]]] = []
    reach = 0
    for run, cost in sorted(runs, key=lambda scored: scored[0].start):
        if run.start >= reach:
            clusters.append([])
        reach = max(reach, run.stop)
        homes = [
            kept
            for kept in clusters[-1]
            if run in kept or all(other.stop <= run.start for other in kept)
        ]
        for kept in homes:
            kept[run] = min(cost, kept.get(run, cost))
        if not homes:
            clusters[-1].append({run: cost})
    return [
        run
        for cluster in clusters
        for run in min(cluster, key=lambda kept: sum(kept.values()) / len(kept))
    ]
