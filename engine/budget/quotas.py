"""Divides a budget of supervised tokens among groups of samples, and fills it."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np
import polars as pl

K = TypeVar("K")


def allocate(budget: int, weights: Mapping[K, float], caps: Mapping[K, int]) -> dict[K, int]:
    """Quotas in proportion to the weights. What a capped group cannot take goes to the others.

    They add up to the budget, or to all that the groups with any weight can take.
    """
    quotas = dict.fromkeys(weights, 0)
    rest = sorted((k for k in weights if weights[k] > 0), key=lambda k: caps[k] / weights[k])
    while rest:
        share = weights[rest[0]] / sum(weights[key] for key in rest)
        key = rest.pop(0)
        quotas[key] = min(caps[key], round(budget * share))
        budget -= quotas[key]
    return quotas


def supply(samples: pl.DataFrame, group: str, max_repeats: int) -> int:
    return max_repeats * int(samples.filter(group=group)["supervised_tokens"].sum())


def fill(
    samples: pl.DataFrame, quotas: Mapping[str, int], max_repeats: int, seed: int
) -> pl.DataFrame:
    """A shuffled plan with one row for each use of a sample. `samples` has a `group` column.

    Filling each group's quota in tokens gives the shares of WeVisDoc eq. 5 exactly, where drawing
    records gives them only on average. No sample is repeated before all of its group are used.
    """
    random = np.random.default_rng(seed)
    samples = samples.sort("id")
    tokens = samples["supervised_tokens"].to_numpy().astype(np.int64)
    queues, taken, gaps = {}, {}, {}
    for group, quota in quotas.items():
        members = np.flatnonzero((samples["group"] == group).to_numpy())
        queues[group] = np.tile(random.permutation(members), max_repeats if quota else 0)
        spent = np.concatenate([[0], tokens[queues[group]].cumsum()])
        taken[group] = int(np.searchsorted(spent, quota, side="right")) - 1
        gaps[group] = quota - int(spent[taken[group]])

    # The gaps together may hold more. Each group offers only its next sample: searching for ones
    # that fit would favour short targets.
    while fitting := [
        group
        for group, queue in queues.items()
        if taken[group] < len(queue) and tokens[queue[taken[group]]] <= sum(gaps.values())
    ]:
        group = max(fitting, key=lambda group: gaps[group] / quotas[group])
        gaps[group] -= int(tokens[queues[group][taken[group]]])
        taken[group] += 1
    rows = np.concatenate([queue[: taken[group]] for group, queue in queues.items()])
    return samples[random.permutation(rows)]
