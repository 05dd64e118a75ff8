"""Divides a budget of supervised tokens among groups of samples, and each group among its tasks."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Mapping
from typing import TypeVar

K = TypeVar("K")

_ROUNDS = 200
_CLOSE_ENOUGH = 1e-4  # of a task's tokens
_LIMIT = 1e6  # on a task's weight, which would run away if its share cannot be met


def allocate(
    budget: int,
    weights: Mapping[K, float],
    caps: Mapping[K, int],
    floors: Mapping[K, int] | None = None,
) -> dict[K, int]:
    """Quotas of clip(c * weight, floor, cap), with c such that they add up to the budget.

    Clipping and then scaling would break the caps. If the caps are too low, each group with any
    weight gets its own. The floors must fit the budget. Rounding is by largest remainder.
    """
    groups = {k: (w, floors[k] if floors else 0, caps[k]) for k, w in weights.items() if w > 0}

    def clipped(scale: float) -> list[float]:
        return [min(max(scale * weight, low), high) for weight, low, high in groups.values()]

    # The sum rises with c in straight lines, which bend where a group meets its floor or its cap.
    bends = sorted({0.0, *(end / w for w, *ends in groups.values() for end in ends)})
    after = bisect_left(bends, True, key=lambda scale: sum(clipped(scale)) >= budget)
    if after == len(bends):
        return {key: groups[key][2] if key in groups else 0 for key in weights}
    lower, upper = clipped(bends[max(after - 1, 0)]), clipped(bends[after])
    step = (budget - sum(lower)) / (sum(upper) - sum(lower) or 1)
    exact = {k: a + step * (b - a) for k, a, b in zip(groups, lower, upper, strict=True)}
    quotas = dict.fromkeys(weights, 0) | {key: int(tokens) for key, tokens in exact.items()}
    unfilled = sorted((k for k in exact if quotas[k] < caps[k]), key=lambda k: quotas[k] - exact[k])
    for key in unfilled[: max(budget - sum(quotas.values()), 0)]:
        quotas[key] += 1
    return quotas


def balance(tokens: Mapping[K, int], rho: float) -> dict[K, float]:
    """WeVisDoc eq. 4. An empty source gets nothing, although 0 ** 0 is 1."""
    powers = {source: count**rho for source, count in tokens.items() if count}
    total = sum(powers.values())
    return {source: power / total for source, power in powers.items()}


def split_by_task(
    quotas: Mapping[str, int],
    caps: Mapping[str, Mapping[str, int]],
    shares: Mapping[str, float],
    whole: Collection[str] = (),
) -> dict[tuple[str, str], int]:
    """Each group's quota among its tasks, so that over all groups the tasks have their shares.

    Not every group has every task: only views have control points, and a source without outlines
    has no crops. Iterative proportional fitting has the other groups make up for that. Where they
    cannot, the groups keep their quotas and the tasks give way. A group in `whole` takes its tasks
    as they come, so that none of its samples is repeated while another is left out.
    """
    supply: Counter[str] = Counter()
    for group in quotas:
        supply.update(caps[group])
    wanted = allocate(sum(quotas.values()), shares, supply)
    weights = dict(shares)
    for _ in range(_ROUNDS):
        cells: dict[tuple[str, str], int] = {}
        given: Counter[str] = Counter()
        for group, quota in quotas.items():
            own = caps[group] if group in whole else {task: weights[task] for task in caps[group]}
            split = allocate(quota, own, caps[group])
            cells |= {(group, task): tokens for task, tokens in split.items()}
            given.update(split)
        ratios = {task: (tokens + 1) / (given[task] + 1) for task, tokens in wanted.items()}
        if all(abs(ratio - 1) < _CLOSE_ENOUGH for ratio in ratios.values()):
            break
        weights = {t: min(max(weights[t] * ratios[t], 1 / _LIMIT), _LIMIT) for t in weights}
    return cells
