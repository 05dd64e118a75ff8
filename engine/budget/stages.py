"""Plans each stage's release from what the store holds."""

from dataclasses import dataclass

import polars as pl

from pagemill.engine.budget.accounts import check_plan
from pagemill.engine.budget.plans import Plan, plan_stage_one, plan_stage_two
from pagemill.engine.diagnosis.findings import Diagnosis, clustered_pool
from pagemill.engine.recipe import Recipe
from pagemill.engine.release import Lineage, read_columns, read_manifest
from pagemill.engine.samples.pool import read_pool
from pagemill.engine.store import Store


@dataclass(frozen=True)
class Draft:
    stage: int
    pool: pl.DataFrame
    plan: Plan
    lineage: Lineage


def draft_stage_one(store: Store, recipe: Recipe, pool: str) -> Draft:
    offered = read_pool(store, pool)
    plan = plan_stage_one(offered, recipe.stage1, recipe.seed)
    check_plan(plan, offered)
    return Draft(1, offered, plan, Lineage(pool=pool))


def draft_stage_two(
    store: Store, recipe: Recipe, first: str, pool: str, diagnosis: Diagnosis
) -> Draft:
    parent = read_manifest(store, first)
    offered, _ = clustered_pool(store, pool, recipe)
    earlier = read_pool(store, parent.lineage.pool, "id")["id"]
    offered = offered.with_columns(
        hard=pl.col("id").is_in(diagnosis.hard), resolved=~pl.col("id").is_in(earlier.implode())
    )
    del earlier
    plan = plan_stage_two(
        offered,
        pl.DataFrame(read_columns(store, parent, ["id"])),
        {finding.cluster: finding.weight for finding in diagnosis.clusters},
        {task: share.planned for task, share in parent.task_shares.items()},
        recipe.stage2,
        recipe.seed,
    )
    check_plan(plan, offered)
    lineage = Lineage(pool=pool, parent=first, checkpoint=diagnosis.checkpoint)
    return Draft(2, offered, plan, lineage)
