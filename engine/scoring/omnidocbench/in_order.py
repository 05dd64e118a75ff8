"""Pairs formulas in reading order, giving each truth one run of predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pagemill.engine.scoring.omnidocbench.distances import ned_matrix
from pagemill.engine.scoring.omnidocbench.items import Found, Sample, Wanted
from pagemill.engine.scoring.omnidocbench.latex import stack

_EFFORT = 5 * 10**9  # characters of truths times characters of runs, each counted 100 longer


class _Path(NamedTuple):
    cost: float  # 1 for each truth or prediction passed over, and each pair's distance
    edits: float = 0
    length: int = 0
    inline: int = 0
    before: "_Path | None" = None
    pair: tuple[int, int] | None = None  # a truth and a run


def match_in_order(truths: Sequence[Wanted], preds: Sequence[Found], *, gaps: bool) -> list[Sample]:
    """With `gaps`, a run may leave out rows of its formula. Empty if it is too much work."""
    surplus = abs(len(truths) - len(preds))
    longest = 12 if len(truths) > 1 and surplus >= 2 else 10
    skips = 0 if not gaps else 2 if surplus >= 3 else int(surplus >= 1 or len(preds) >= 4)

    runs, keys = [], []
    allowance = _EFFORT // sum(len(truth.key) + 100 for truth in truths)
    for start in range(len(preds)):
        for run in _runs((start,), preds, longest, skips):
            runs.append(run)
            keys.append(" ".join(preds[n].key for n in run))
            if (allowance := allowance - len(keys[-1]) - 100) < 0:
                return []

    costs = ned_matrix([truth.key for truth in truths], keys).tolist()
    samples = [Sample(truth) for truth in truths]
    path: _Path | None = _cheapest(truths, preds, runs, keys, costs)
    while path:
        if path.pair:
            i, k = path.pair
            pred = preds[runs[k][0]]
            if len(runs[k]) > 1:
                content = stack([preds[n].content for n in runs[k]])
                pred = replace(pred, kind="display", content=content, key=keys[k])
            samples[i] = Sample(truths[i], pred, runs[k], costs[i][k])
        path = path.before
    return samples


def _runs(
    run: tuple[int, ...], preds: Sequence[Found], longest: int, skips: int
) -> Iterator[tuple[int, ...]]:
    """`run` and its extensions: rows of one formula, or adjacent formulas that are not inline."""
    yield run
    if len(run) == longest:
        return
    for n in range(run[-1] + 1, min(len(preds), run[-1] + skips + 2)):
        longer = (*run, n)
        if preds[n].source == preds[run[0]].source or (
            n - run[0] == len(run) and all(preds[m].kind != "inline" for m in longer)
        ):
            yield from _runs(longer, preds, longest, skips - (n - run[-1] - 1))


def _cheapest(
    truths: Sequence[Wanted],
    preds: Sequence[Found],
    runs: list[tuple[int, ...]],
    keys: list[str],
    costs: list[list[float]],
) -> _Path:
    ending: list[list[int]] = [[] for _ in preds]
    for k, run in enumerate(runs):
        ending[run[-1]].append(k)
    # After each truth, the best path that has consumed each number of predictions.
    above = [_Path(n) for n in range(len(preds) + 1)]
    for i, truth in enumerate(truths):
        row = [_passed(above[0])]
        for j, arrivals in enumerate(ending):
            totals = [above[runs[k][0]].cost + costs[i][k] for k in arrivals]
            least = min(*totals, above[j + 1].cost + 1, row[j].cost + 1) + 1e-12
            options = []
            for k, total in zip(arrivals, totals, strict=True):
                if total <= least:
                    before, length = above[runs[k][0]], max(len(truth.key), len(keys[k]))
                    edits = before.edits + round(costs[i][k] * length)
                    inline = before.inline + (len(runs[k]) == 1 and preds[j].kind == "inline")
                    options.append(
                        _Path(total, edits, before.length + length, inline, before, (i, k))
                    )
            options += [_passed(path) for path in (above[j + 1], row[j]) if path.cost + 1 <= least]
            row.append(min(options, key=_tie_break))
        above = row
    return above[-1]


def _passed(path: _Path) -> _Path:
    return _Path(path.cost + 1, *path[1:])


def _tie_break(path: _Path) -> tuple[bool, float, int]:
    return not path.length, path.edits / max(path.length, 1), path.inline
