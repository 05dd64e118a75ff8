"""Plans each stage's release from what the store holds."""

from dataclasses import dataclass

import polars as pl

from pagemill.engine.budget.accounts import check_plan
from pagemill.engine.budget.plans import Plan, plan_stage_one
from pagemill.engine.budget.second import plan_stage_two
from pagemill.engine.diagnosis.findings import Diagnosis
from pagemill.engine.diagnosis.stored import clustered_pool, clusters_of, inherited_tasks
from pagemill.engine.identity import seed_of
from pagemill.engine.recipe import Recipe
from pagemill.engine.release import Lineage, read_manifest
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
    offered = clustered_pool(store, pool, clusters_of(store, recipe, parent), parent)
    # Or every round would replay the same samples in the same order.
    seed = seed_of(recipe.seed, diagnosis.checkpoint)
    plan = plan_stage_two(offered, diagnosis, recipe.stage2, seed, inherited_tasks(parent))
    check_plan(plan, offered)
    lineage = Lineage(pool=pool, parent=first, checkpoint=diagnosis.checkpoint)
    return Draft(2, offered, plan, lineage)
