"""Stage II's one budget, over additions, audited hard examples and replay (WeVisDoc 3.3).

A pool here has `id`, `family`, `split`, `task`, `supervised_tokens`, `cluster` and `uses`, the
times that Stage I took the sample. It may have `stream`, `collection`, `content`, which the views
of one text share, and the flags `added` and `resolved`. Nothing makes an object for each sample.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from pagemill.engine.budget.fill import Cell, cells_of
from pagemill.engine.budget.plans import TOKENS, Plan, fill_plan, named, tokens_by
from pagemill.engine.budget.quotas import allocate
from pagemill.engine.budget.settings import SecondBudget
from pagemill.engine.diagnosis.findings import Diagnosis
from pagemill.engine.diagnosis.stock import Stock, cluster_quotas
from pagemill.engine.release import Manifest

HARD_SHARE = 0.25  # of a cluster's tokens, unless there is too little else
RESOLVED_SHARE = 0.25  # of the budget, with the same proviso
REPLAY_SHARE = 0.5  # of the budget at least, if there is that much to replay
_KINDS = pl.Enum(["resolved", "new tasks", "hard", "additions", "replay"])
_OPTIONAL = {
    "stream": pl.lit(""),
    "collection": pl.lit(""),
    "content": pl.lit(None, pl.Int64),
    "added": pl.lit(False),
    "resolved": pl.lit(False),
}


def stock_of(
    pool: pl.DataFrame, stage: SecondBudget, inherited: Mapping[str, float] | None = None
) -> Stock:
    """What each cluster could be given, were it boosted."""
    inherited = inherited or _task_shares(pool)
    tasks = [task for task in named(stage.tasks or inherited) if task in inherited]
    samples = _training(pool, tasks, "family").filter(~pl.col("resolved"))
    shares = samples.with_columns(TOKENS * stage.max_repeats / _views())
    totals = shares.group_by("cluster").agg(
        pl.col("family").n_unique(), pl.col("supervised_tokens").sum().round().cast(pl.Int64)
    )
    return Stock(
        budget_tokens=stage.budget_tokens,
        base=_base(pool),
        families=dict(totals.select("cluster", "family").rows()),
        supply=dict(totals.select("cluster", "supervised_tokens").rows()),
    )


def plan_stage_two(
    pool: pl.DataFrame,
    diagnosis: Diagnosis,
    stage: SecondBudget,
    seed: int,
    inherited: Mapping[str, float] | None = None,
) -> Plan:
    """`inherited` is Stage I's shares of tasks, by default as the pool's `uses` give them.

    Resolved disputes have a quota of their own: they are often of a kind that Stage I had no share
    of. So have the tasks that Stage I did not take.
    """
    inherited = inherited or _task_shares(pool)
    tasks = named(stage.tasks or inherited)
    new = [task for task in tasks if task not in inherited]
    samples = _offered(_training(pool, list(tasks), "id"), diagnosis, new)
    samples = _with_limits(samples, diagnosis, stage.max_repeats, seed)
    # Replay is kept apart by source, so that it has Stage I's balance of them.
    part = pl.format("cluster {} {}", "cluster", "kind")
    keys = "kind", "cluster", "stream", "collection"
    parts = (
        samples.group_by(keys)
        .agg(base=(TOKENS * pl.col("uses")).sum())
        .with_columns(
            part=pl.when(pl.col("kind") < "hard").then(pl.col("kind").cast(str)).otherwise(part)
        )
        .with_columns(
            group=pl.when(kind="replay")
            .then(pl.format("{}/{}: {}", "part", "stream", "collection"))
            .otherwise("part")
        )
        .sort("group")
    )
    groups = parts.select(*keys, pl.col("group").cast(pl.Enum(parts["group"].unique().sort())))
    cells = cells_of(samples.join(groups, on=keys, maintain_order="left"))
    del samples

    quotas = _part_quotas(cells, _base(pool), diagnosis, stage, sum(tasks[task] for task in new))
    supply = _sum(cells, "supply", whole_group=True)
    by_group: dict[str, int] = {}
    for (name,), own in parts.group_by("part", maintain_order=True):
        weights = {group: base or 1 for group, base in own.select("group", "base").rows()}
        by_group |= allocate(quotas.get(str(name), 0), weights, supply)
    whole = [group for group in by_group if group.endswith(("resolved", "hard"))]
    plan = fill_plan(pool, cells, by_group, tasks, stage, seed, whole)
    spent: Counter[str] = Counter()
    for group, tokens in plan.group_tokens.items():
        spent[_part(group)] += tokens
    shares = {name: quota / stage.budget_tokens for name, quota in quotas.items() if quota}
    return replace(plan, group_tokens=dict(spent), shares=shares)


def cluster_tokens(release: Manifest) -> dict[int, int]:
    """What a Stage II release gave each cluster."""
    tokens: Counter[int] = Counter()
    for name, share in release.shares.items():
        if name.startswith("cluster "):
            tokens[int(name.split()[1])] += share.supervised_tokens
    return tokens


def _training(pool: pl.DataFrame, tasks: list[str], *more: str) -> pl.DataFrame:
    absent = {name: value for name, value in _OPTIONAL.items() if name not in pool.columns}
    return (
        pool.lazy()
        .with_row_index("row")
        .filter(pl.col("task").is_in(tasks), split="train")
        .with_columns(**absent)
        .select("row", "task", "supervised_tokens", "cluster", "uses", *_OPTIONAL, *more)
        .collect()
    )


def _offered(samples: pl.DataFrame, diagnosis: Diagnosis, new_tasks: list[str]) -> pl.DataFrame:
    """With the `kind` of each. What Stage I left out is offered only where it is called for."""
    repairs = [f.cluster for f in diagnosis.clusters if f.action == "repair_targets"]
    hard = pl.col("id").is_in(diagnosis.hard)
    if diagnosis.hard_contents:
        hard |= pl.col("content").is_in(diagnosis.hard_contents).fill_null(False)
    conditions = {
        "resolved": pl.col("resolved"),
        "new tasks": pl.col("task").is_in(new_tasks),
        "hard": hard & ~pl.col("cluster").is_in(repairs),
        "replay": pl.col("uses") > 0,
        "additions": pl.col("added") | _boosted(diagnosis),
    }
    kind = pl.coalesce(pl.when(holds).then(pl.lit(k, _KINDS)) for k, holds in conditions.items())
    sound = samples.filter(~pl.col("id").is_in(diagnosis.dropped))
    return sound.with_columns(kind=kind).drop("id").drop_nulls("kind")


def _with_limits(
    samples: pl.DataFrame, diagnosis: Diagnosis, repeats: int, seed: int
) -> pl.DataFrame:
    """The views of one text share its cap on repeats, and the most needed take any odd uses."""
    luck = np.random.default_rng(seed).random(len(samples), np.float32)
    need = pl.col("kind").to_physical() + pl.lit(pl.Series(luck)) / 2 - _boosted(diagnosis) * 0.5
    ranked = samples.select("content", need=need, views=_views()).with_row_index("place")
    shared = ranked.filter(pl.col("views") > 1).sort("content", "need")
    turn = pl.int_range(pl.len(), dtype=pl.Int64)
    turn = turn - pl.when(pl.col("content").is_first_distinct()).then(turn).forward_fill()
    views = pl.col("views").cast(pl.Int64)
    limits = np.full(len(samples), repeats, np.int64)
    limits[shared["place"].to_numpy()] = shared.select((repeats - turn + views - 1) // views)[:, 0]
    return samples.with_columns(limit=limits).filter(pl.col("limit") > 0)


def _part_quotas(
    cells: Mapping[tuple[str, str], Cell],
    base: Mapping[int, float],
    diagnosis: Diagnosis,
    stage: SecondBudget,
    new_share: float,
) -> dict[str, int]:
    budget, weights = stage.budget_tokens, diagnosis.weights
    supply, once = _sum(cells, "supply"), _sum(cells, "tokens")
    names = {k: [f"cluster {k} {kind}" for kind in _KINDS.categories[2:]] for k in weights}
    held = {k: sum(supply[name] for name in names[k]) for k in weights}

    quotas = {"resolved": min(once["resolved"], int(RESOLVED_SHARE * budget))}
    added = min(int(new_share * budget), budget - quotas["resolved"])
    quotas["new tasks"] = min(added, supply["new tasks"])
    for name in quotas:  # they take what the clusters cannot
        rest = budget - sum(quotas.values())
        spare = rest - sum(cluster_quotas(rest, base, weights, held).values())
        quotas[name] = min(quotas[name] + spare, supply[name])

    shared = cluster_quotas(budget - sum(quotas.values()), base, weights, held)
    movable = {}
    for cluster, quota in shared.items():
        hard, additions, replay = names[cluster]
        others = supply[additions] + supply[replay]
        quotas[hard] = min(max(int(HARD_SHARE * quota), quota - others), supply[hard])
        rest = quota - quotas[hard]
        # Every addition once before any replay, and from there on both are repeated alike.
        alike = -(-rest * supply[additions] // max(others, 1))
        quotas[additions] = max(min(once[additions], rest), alike)
        quotas[replay] = rest - quotas[additions]
        movable[cluster] = min(quotas[additions], supply[replay] - quotas[replay])
    owed = int(REPLAY_SHARE * budget) - sum(quotas[replay] for *_, replay in names.values())
    for cluster, tokens in allocate(max(owed, 0), movable, movable).items():
        _, additions, replay = names[cluster]
        quotas[additions] -= tokens
        quotas[replay] += tokens
    return quotas


def _sum(
    cells: Mapping[tuple[str, str], Cell], field: str, whole_group: bool = False
) -> dict[str, int]:
    totals: dict[str, int] = defaultdict(int)
    for (group, _), cell in cells.items():
        totals[group if whole_group else _part(group)] += getattr(cell, field)
    return totals


def _part(group: str) -> str:
    return group.partition("/")[0]


def _views() -> pl.Expr:
    return pl.when(pl.col("content").is_null()).then(1).otherwise(pl.len().over("content"))


def _boosted(diagnosis: Diagnosis) -> pl.Expr:
    return pl.col("cluster").is_in([k for k, weight in diagnosis.weights.items() if weight > 1])


def _base(pool: pl.DataFrame) -> dict[int, int]:
    return tokens_by(pool.select("cluster", supervised_tokens=TOKENS * pl.col("uses")), "cluster")


def _task_shares(pool: pl.DataFrame) -> dict[str, float]:
    used = tokens_by(pool.select("task", supervised_tokens=TOKENS * pl.col("uses")), "task")
    return {task: tokens / sum(used.values()) for task, tokens in sorted(used.items()) if tokens}
