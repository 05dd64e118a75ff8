"""A plan to a published release."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from pagemill.engine.budget.plans import Plan, plan_stage_one, plan_stage_two
from pagemill.engine.budget.publish import (
    check_plan,
    cut_into_shards,
    publish,
    real_shares,
    shortfall,
    write_shard,
)
from pagemill.engine.diagnosis.findings import Diagnosis, clustered_pool
from pagemill.engine.document import Ref
from pagemill.engine.identity import digest
from pagemill.engine.recipe import Recipe
from pagemill.engine.release import (
    Lineage,
    Manifest,
    Shard,
    manifest_name,
    read_manifest,
    read_rows,
)
from pagemill.engine.samples.pool import read_pool, refs_of, write_pool
from pagemill.engine.store import Store
from pagemill.models.student import open_encoder, student_weights
from pagemill.tasks.cluster import run_each
from pagemill.tasks.jobs import Workers
from pagemill.tasks.progress import show_progress
from pagemill.tasks.task import stage_task


@stage_task
def release_stage_one(store: Store, recipe: Recipe, samples: list[Ref]) -> str:
    pool = write_pool(store, samples)
    offered = read_pool(store, pool)
    plan = plan_stage_one(offered, recipe.stage1, recipe.seed)
    return _release(store, recipe, 1, plan, offered, Lineage(pool=pool))


@stage_task
def release_stage_two(
    store: Store, recipe: Recipe, first: str, pool: str, diagnosis: Diagnosis
) -> str:
    manifest = read_manifest(store, first)
    offered, _ = clustered_pool(store, pool, recipe)
    plan = plan_stage_two(
        offered,
        [row["id"] for row in read_rows(store, manifest, ["id"])],
        diagnosis.hard,
        {finding.cluster: finding.weight for finding in diagnosis.clusters},
        recipe.stage2,
        recipe.seed,
        resolved=set(offered["id"]) - set(read_pool(store, manifest.lineage.pool)["id"]),
    )
    lineage = Lineage(pool=pool, parent=first, checkpoint=diagnosis.checkpoint)
    return _release(store, recipe, 2, plan, offered, lineage)


def _release(
    store: Store, recipe: Recipe, stage: int, plan: Plan, offered: pl.DataFrame, lineage: Lineage
) -> str:
    check_plan(plan, offered)
    student, weights = recipe.student, student_weights(recipe.student)
    refs = refs_of(plan.rows)
    release = digest(stage, lineage, plan.budget_tokens, plan.shares, [ref.key for ref in refs])

    def work(encoder: Any, job: tuple[int, Sequence[Ref]]) -> Shard:
        return write_shard(store, release, *job, lambda target: len(encoder.supervised(target)))

    jobs = list(enumerate(cut_into_shards(refs)))
    with show_progress(f"release stage {stage}", len(jobs)) as progress:
        if store.exists(manifest_name(release)):
            manifest = read_manifest(store, release)
            progress.done, progress.note = len(jobs), "reused"
        else:
            workers = Workers(work, setup=lambda: open_encoder(weights.path, student), most=8)
            shards = run_each(workers, jobs, progress)
            manifest = Manifest(
                id=release,
                stage=stage,
                tokenizer=weights.name,
                tokenizer_revision=weights.revision,
                budget_tokens=plan.budget_tokens,
                supervised_tokens=sum(shard.supervised_tokens for shard in shards),
                rows=len(refs),
                shortfall=shortfall(plan, offered),
                shares=real_shares(plan),
                lineage=lineage,
                shards=shards,
            )
        publish(store, manifest)
    return release
