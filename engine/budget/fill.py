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
    limits: NDArray[np.int64]  # the most uses of each
    tokens: int  # if each is used once
    supply: int  # if each is used up


def cells_of(samples: pl.DataFrame) -> dict[tuple[str, str], Cell]:
    """`samples` has `row`, `group`, `task`, `supervised_tokens` and `limit`."""
    tokens = pl.col("supervised_tokens").cast(pl.Int64)
    found = samples.group_by("group", "task", maintain_order=True).agg(
        "row", "limit", once=tokens.sum(), supply=(tokens * pl.col("limit")).sum()
    )
    keys = found.select("group", "task", "once", "supply").rows()
    return {
        (group, task): Cell(rows.to_numpy(), limits.to_numpy(), *totals)
        for (group, task, *totals), rows, limits in zip(
            keys, found["row"], found["limit"], strict=True
        )
    }


def fill(
    cells: Mapping[tuple[str, str], Cell],
    quotas: Mapping[tuple[str, str], int],
    tokens: NDArray[np.int64],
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
    slack = len(keys) * int(tokens.max())  # more than all the gaps can come to
    orders = [_passes(cells[key], quotas[key] + slack, tokens, random) for key in keys]
    taken, gaps = np.zeros((2, len(keys)), np.int64)
    for n, (key, order) in enumerate(zip(keys, orders, strict=True)):
        spent = np.concatenate([[0], tokens[order].cumsum()])
        taken[n] = np.searchsorted(spent, quotas[key], side="right") - 1
        gaps[n] = quotas[key] - spent[taken[n]]

    def next_length(n: int) -> float:
        return tokens[orders[n][taken[n]]] if taken[n] < len(orders[n]) else np.inf

    # The gaps together may hold more. Each cell offers only its next sample: searching for ones
    # that fit would favour short targets.
    offers = np.array([next_length(n) for n in range(len(keys))], float)
    while len(fitting := np.flatnonzero(offers <= gaps.sum())):
        n = int(fitting[np.argmax(gaps[fitting] / offers[fitting])])
        gaps[n] -= int(offers[n])
        taken[n] += 1
        offers[n] = next_length(n)
    rows = np.concatenate([order[:count] for order, count in zip(orders, taken, strict=True)])
    random.shuffle(rows)
    return rows


def _passes(
    cell: Cell, enough: int, tokens: NDArray[np.int64], random: np.random.Generator
) -> Rows:
    """The cell in one random order, over and over, each sample until it reaches its limit."""
    order = random.permutation(len(cell.rows))
    rows, limits = cell.rows[order], cell.limits[order]
    passes: list[Rows] = []
    while enough > 0 and len(left := rows[limits > len(passes)]):
        passes.append(left)
        enough -= int(tokens[left].sum())
    return np.concatenate(passes)
