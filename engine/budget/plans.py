"""What goes into each stage's release."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import polars as pl

from pagemill.engine.budget.quotas import allocate, fill, supply
from pagemill.engine.recipe import Stage, StageOne

HARD_SHARE = 0.25  # of a cluster's tokens, unless there is too little else to replay
RESOLVED_SHARE = 0.25  # of the budget, with the same proviso
MAX_GROWTH = 3  # times a cluster's Stage I share
_SHARE_FLOOR = 0.01  # or a cluster that Stage I missed would stay at nothing


@dataclass(frozen=True)
class Plan:
    rows: pl.DataFrame  # in training order
    budget_tokens: int
    shares: dict[str, float]  # as wanted, for each value of the `group` column


def plan_stage_one(samples: pl.DataFrame, stage: StageOne, seed: int) -> Plan:
    pool = samples.filter(split="train").with_columns(group="stream")
    shares: dict[str, float] = dict(stage.shares.items())
    caps = {stream: supply(pool, stream, stage.max_repeats) for stream in shares}
    quotas = allocate(stage.budget_tokens, shares, caps)
    return Plan(fill(pool, quotas, stage.max_repeats, seed), stage.budget_tokens, shares)


def plan_stage_two(
    samples: pl.DataFrame,
    first: Collection[str],
    hard: Collection[str],
    weights: Mapping[int, float],
    stage: Stage,
    seed: int,
    resolved: Collection[str] = (),
) -> Plan:
    """Resolved disputes, then hard examples and a replay of Stage I, by weighted cluster.

    `first` lists the id of every Stage I row, and `samples` has a `cluster` column. The `resolved`
    samples have a quota of their own: they are often of a kind that Stage I had no share of.
    """
    train = samples.filter(split="train")
    seen = pl.DataFrame({"id": list(first)}, {"id": pl.String}).join(train, on="id")
    total = int(seen["supervised_tokens"].sum())
    is_hard = pl.col("id").is_in(list(hard))
    role = pl.when(is_hard).then(pl.lit("hard")).otherwise(pl.lit("replay"))
    is_resolved = pl.col("id").is_in(list(resolved))
    by_cluster = pl.format("cluster {} {}", "cluster", role)
    pool = train.filter(is_resolved | is_hard | pl.col("id").is_in(list(first))).with_columns(
        group=pl.when(is_resolved).then(pl.lit("resolved")).otherwise(by_cluster)
    )

    def available(cluster: int, role: str) -> int:
        return supply(pool, f"cluster {cluster} {role}", stage.max_repeats)

    wanted, caps = {}, {}
    for cluster, weight in weights.items():
        share = max(
            int(seen.filter(cluster=cluster)["supervised_tokens"].sum()) / total, _SHARE_FLOOR
        )
        wanted[cluster] = share * weight
        caps[cluster] = min(
            round(MAX_GROWTH * share * stage.budget_tokens),
            available(cluster, "replay") + available(cluster, "hard"),
        )
    once = min(supply(pool, "resolved", 1), int(RESOLVED_SHARE * stage.budget_tokens))
    spare = stage.budget_tokens - sum(caps.values())
    quotas = {"resolved": max(once, min(spare, supply(pool, "resolved", stage.max_repeats)))}
    for cluster, quota in allocate(stage.budget_tokens - quotas["resolved"], wanted, caps).items():
        wanted_hard = max(int(HARD_SHARE * quota), quota - available(cluster, "replay"))
        mined = min(wanted_hard, available(cluster, "hard"))
        quotas[f"cluster {cluster} hard"] = mined
        quotas[f"cluster {cluster} replay"] = quota - mined
    shares = {group: quota / stage.budget_tokens for group, quota in quotas.items() if quota}
    return Plan(fill(pool, quotas, stage.max_repeats, seed), stage.budget_tokens, shares)
