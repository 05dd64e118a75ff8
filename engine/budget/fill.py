"""Chooses the samples that fill each quota, as arrays of row numbers."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

Rows = NDArray[np.uint32]


@dataclass(frozen=True)
class Cell:
    """The samples of one task in one group."""

    rows: Rows  # of the pool
    tokens: int


def cells_of(samples: pl.DataFrame) -> dict[tuple[str, str], Cell]:
    """`samples` has `row`, `group`, `task` and `supervised_tokens`."""
    tokens = pl.col("supervised_tokens").cast(pl.Int64).sum()
    found = samples.group_by("group", "task", maintain_order=True).agg("row", tokens)
    keys = found.select("group", "task", "supervised_tokens").rows()
    return {
        (group, task): Cell(rows.to_numpy(), total)
        for (group, task, total), rows in zip(keys, found["row"], strict=True)
    }


def fill(
    cells: Mapping[tuple[str, str], Cell],
    quotas: Mapping[tuple[str, str], int],
    tokens: NDArray[np.int64],
    max_repeats: int,
    seed: int,
) -> Rows:
    """The pool's row for each use of a sample, shuffled.

    A stream that fills a quota of v tokens with samples of mean length L gives v / L samples, which
    is WeVisDoc eq. 5 without the noise of drawing. No sample is repeated before all of its cell
    are used.
    """
    random = np.random.default_rng(seed)
    keys = [key for key, quota in quotas.items() if quota]
    if not keys:
        return np.empty(0, np.uint32)
    orders = [random.permutation(cells[key].rows) for key in keys]
    taken, gaps = np.zeros((2, len(keys)), np.int64)
    for n, (key, order) in enumerate(zip(keys, orders, strict=True)):
        passes, rest = divmod(quotas[key], cells[key].tokens)
        spent = np.concatenate([[0], tokens[order].cumsum()])
        more = np.searchsorted(spent, rest, side="right") - 1
        taken[n], gaps[n] = passes * len(order) + more, rest - spent[more]

    def next_length(n: int) -> float:
        passes, place = divmod(int(taken[n]), len(orders[n]))
        return tokens[orders[n][place]] if passes < max_repeats else np.inf

    # The gaps together may hold more. Each cell offers only its next sample: searching for ones
    # that fit would favour short targets.
    offers = np.array([next_length(n) for n in range(len(keys))], float)
    while len(fitting := np.flatnonzero(offers <= gaps.sum())):
        n = int(fitting[np.argmax(gaps[fitting] / offers[fitting])])
        gaps[n] -= int(offers[n])
        taken[n] += 1
        offers[n] = next_length(n)
    rows = np.concatenate([np.resize(*each) for each in zip(orders, taken, strict=True)])
    random.shuffle(rows)
    return rows
