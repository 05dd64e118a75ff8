"""A release's plan, and Stage I's. Nothing here makes a Python object for each sample."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from pagemill.engine.budget.fill import Cell, Rows, cells_of, fill
from pagemill.engine.budget.quotas import allocate, balance, split_by_task
from pagemill.engine.budget.settings import Budget, FirstBudget

TOKENS = pl.col("supervised_tokens").cast(pl.Int64)


@dataclass(frozen=True)
class Plan:
    rows: Rows  # of the pool, in training order, once for each use
    budget_tokens: int
    longest_sample: int  # of those that were eligible
    group_tokens: dict[str, int]
    # The wanted shares of tokens: by stream, or in Stage II by group; by task; by source.
    shares: dict[str, float]
    tasks: dict[str, float]
    sources: dict[str, float] = field(default_factory=dict)


def plan_stage_one(pool: pl.DataFrame, stage: FirstBudget, seed: int) -> Plan:
    """Streams by WeVisDoc eq. 5, the sources within each by eq. 4, and tasks across them all."""
    tasks = named(stage.tasks)
    streams = named(stage.shares)
    samples = _eligible(pool, tasks, "stream", "collection").filter(
        pl.col("stream").is_in(list(streams))
    )
    supply: dict[str, dict[str, int]] = {stream: {} for stream in streams}
    totals = samples.group_by("stream", "collection", maintain_order=True).agg(TOKENS.sum())
    for stream, source, tokens in totals.rows():
        supply[stream][source] = tokens
    # Views add no content, so a source weighs in their stream what it weighed before them.
    originals = _eligible(pool, tasks, "stream", "collection").filter(
        pl.col("stream") != "degraded"
    )
    before = tokens_by(originals, "collection")

    repeats = stage.max_repeats
    caps = {stream: repeats * sum(sources.values()) for stream, sources in supply.items()}
    quotas, sources = {}, {}
    for stream, quota in allocate(stage.budget_tokens, streams, caps).items():
        own = supply[stream]
        sizes = {s: before.get(s, own[s]) for s in own} if stream == "degraded" else own
        weights = balance(sizes, stage.source_balance)
        for source, tokens in allocate(quota, weights, {s: repeats * own[s] for s in own}).items():
            quotas[f"{stream}: {source}"] = tokens
            sources[f"{stream}: {source}"] = streams[stream] * weights[source]
    cells = cells_of(
        samples.with_columns(group=pl.format("{}: {}", "stream", "collection"), limit=repeats)
    )
    plan = fill_plan(pool, cells, quotas, tasks, stage, seed)
    return replace(plan, shares=streams, sources=dict(sorted(sources.items())))


def fill_plan(
    pool: pl.DataFrame,
    cells: Mapping[tuple[str, str], Cell],
    quotas: Mapping[str, int],
    tasks: dict[str, float],
    stage: Budget,
    seed: int,
    whole: Collection[str] = (),
) -> Plan:
    caps: dict[str, dict[str, int]] = defaultdict(dict)
    for (group, task), cell in cells.items():
        caps[group][task] = cell.supply
    tokens = pool["supervised_tokens"].to_numpy().astype(np.int64)
    rows = fill(cells, split_by_task(quotas, caps, tasks, whole), tokens, seed)
    spent = np.bincount(rows, minlength=len(pool)) * tokens
    group_tokens: Counter[str] = Counter()
    for (group, _), cell in cells.items():
        group_tokens[group] += int(spent[cell.rows].sum())
    return Plan(
        rows=rows,
        budget_tokens=stage.budget_tokens,
        longest_sample=max((int(tokens[cell.rows].max()) for cell in cells.values()), default=0),
        group_tokens=dict(group_tokens),
        shares={group: quota / stage.budget_tokens for group, quota in quotas.items() if quota},
        tasks=tasks,
    )


def named(shares: Mapping[Any, float]) -> dict[str, float]:
    return {name: share for name, share in shares.items() if share}


def _eligible(pool: pl.DataFrame, tasks: Collection[str], *columns: str) -> pl.DataFrame:
    narrow = pool.select("split", "task", "supervised_tokens", *columns).with_row_index("row")
    return narrow.filter(pl.col("task").is_in(list(tasks)), split="train")


def tokens_by(samples: pl.DataFrame, column: str) -> dict[Any, int]:
    return dict(samples.group_by(column).agg(TOKENS.sum()).rows())
