"""What goes into each stage's release. Nothing here makes a Python object for each sample."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from pagemill.engine.budget.fill import Cell, Rows, cells_of, fill
from pagemill.engine.budget.quotas import allocate, balance, split_by_task
from pagemill.engine.budget.settings import Budget, FirstBudget, SecondBudget

HARD_SHARE = 0.25  # of a cluster's tokens, unless there is too little else to replay
RESOLVED_SHARE = 0.25  # of the budget, with the same proviso
MAX_GROWTH = 3  # times a cluster's Stage I share
_SHARE_FLOOR = 0.01  # or a cluster that Stage I missed would stay at nothing
_TOKENS = pl.col("supervised_tokens").cast(pl.Int64)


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
    tasks = _named(stage.tasks)
    streams = _named(stage.shares)
    samples = _eligible(pool, tasks, "stream", "collection").filter(
        pl.col("stream").is_in(list(streams))
    )
    supply: dict[str, dict[str, int]] = {stream: {} for stream in streams}
    totals = samples.group_by("stream", "collection", maintain_order=True).agg(_TOKENS.sum())
    for stream, source, tokens in totals.rows():
        supply[stream][source] = tokens
    # Views add no content, so a source weighs in their stream what it weighed before them.
    originals = _eligible(pool, tasks, "stream", "collection").filter(
        pl.col("stream") != "degraded"
    )
    before = _tokens_by(originals, "collection")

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
    cells = cells_of(samples.with_columns(group=pl.format("{}: {}", "stream", "collection")))
    plan = _fill(pool, cells, quotas, tasks, stage, seed)
    return replace(plan, shares=streams, sources=dict(sorted(sources.items())))


def plan_stage_two(
    pool: pl.DataFrame,
    first: pl.DataFrame,
    weights: Mapping[int, float],
    inherited: Mapping[str, float],
    stage: SecondBudget,
    seed: int,
) -> Plan:
    """Resolved disputes and new tasks, then hard examples and a replay, by weighted cluster.

    `pool` has the columns `cluster`, `hard` and `resolved`. `first` has the `id` of every Stage I
    row, and `inherited` that stage's task shares. Resolved samples have a quota of their own: they
    are often of a kind that Stage I had no share of. So have the tasks that Stage I did not take.
    """
    tasks = _named(stage.tasks or inherited)
    uses = first.group_by("id").len("uses")
    counted = pool.select("id").join(uses, on="id", how="left", maintain_order="left")
    pool = pool.with_columns(counted["uses"].fill_null(0))
    seen = _tokens_by(pool.select("cluster", supervised_tokens=_TOKENS * pl.col("uses")), "cluster")
    new = [task for task in tasks if task not in inherited]
    group = pl.coalesce(
        pl.when("resolved").then(pl.lit("resolved")),
        pl.when(pl.col("task").is_in(new)).then(pl.lit("new tasks")),
        pl.when("hard").then(pl.format("cluster {} hard", "cluster")),
        pl.when(pl.col("uses") > 0).then(pl.format("cluster {} replay", "cluster")),
    )
    samples = _eligible(pool, tasks, "cluster", "hard", "resolved", "uses")
    cells = cells_of(samples.with_columns(group=group).drop_nulls("group"))
    supply: Counter[str] = Counter()
    for (name, _), cell in cells.items():
        supply[name] += stage.max_repeats * cell.tokens

    budget, wanted, caps = stage.budget_tokens, {}, {}
    for cluster, weight in weights.items():
        share = max(seen.get(cluster, 0) / max(sum(seen.values()), 1), _SHARE_FLOOR)
        wanted[cluster] = share * weight
        available = supply[f"cluster {cluster} replay"] + supply[f"cluster {cluster} hard"]
        caps[cluster] = min(round(MAX_GROWTH * share * budget), available)
    quotas = {
        "resolved": min(supply["resolved"] // stage.max_repeats, int(RESOLVED_SHARE * budget))
    }
    added = min(int(sum(tasks[task] for task in new) * budget), budget - quotas["resolved"])
    quotas["new tasks"] = min(added, supply["new tasks"])
    for name in quotas:  # they take what the clusters cannot
        spare = max(budget - sum(caps.values()) - sum(quotas.values()), 0)
        quotas[name] = min(quotas[name] + spare, supply[name])
    for cluster, quota in allocate(budget - sum(quotas.values()), wanted, caps).items():
        hard, replay = f"cluster {cluster} hard", f"cluster {cluster} replay"
        quotas[hard] = min(max(int(HARD_SHARE * quota), quota - supply[replay]), supply[hard])
        quotas[replay] = quota - quotas[hard]
    whole = {"resolved", *(f"cluster {cluster} hard" for cluster in weights)}
    return _fill(pool, cells, quotas, tasks, stage, seed, whole)


def _fill(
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
        caps[group][task] = stage.max_repeats * cell.tokens
    tokens = pool["supervised_tokens"].to_numpy().astype(np.int64)
    rows = fill(cells, split_by_task(quotas, caps, tasks, whole), tokens, stage.max_repeats, seed)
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


def _named(shares: Mapping[Any, float]) -> dict[str, float]:
    return {name: share for name, share in shares.items() if share}


def _eligible(pool: pl.DataFrame, tasks: Collection[str], *columns: str) -> pl.DataFrame:
    narrow = pool.select("split", "task", "supervised_tokens", *columns).with_row_index("row")
    return narrow.filter(pl.col("task").is_in(list(tasks)), split="train")


def _tokens_by(samples: pl.DataFrame, column: str) -> dict[Any, int]:
    return dict(samples.group_by(column).agg(_TOKENS.sum()).rows())
