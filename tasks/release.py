"""A plan to a published release."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from pagemill.engine.budget.accounts import account
from pagemill.engine.budget.publish import publish
from pagemill.engine.budget.shuffle import Places, cut_evenly, spill, spill_jobs, write_shard
from pagemill.engine.budget.stages import Draft, draft_stage_one, draft_stage_two
from pagemill.engine.diagnosis.findings import Diagnosis
from pagemill.engine.errors import Outage
from pagemill.engine.identity import digest
from pagemill.engine.recipe import Recipe
from pagemill.engine.release import Manifest, Shard, manifest_name, read_manifest
from pagemill.engine.samples.pool import write_pool
from pagemill.engine.shards import Done
from pagemill.engine.store import Store, draft_name
from pagemill.models.student import open_encoder, student_weights
from pagemill.models.whereabouts import student_finder
from pagemill.tasks.cluster import run_each
from pagemill.tasks.jobs import Workers
from pagemill.tasks.progress import show_progress
from pagemill.tasks.task import stage_task


@stage_task
def release_stage_one(
    store: Store, recipe: Recipe, pages: Mapping[str, Done], latest: bool = True
) -> str:
    return _release(store, recipe, draft_stage_one(store, recipe, write_pool(store, pages)), latest)


@stage_task
def release_stage_two(
    store: Store, recipe: Recipe, first: str, pool: str, diagnosis: Diagnosis
) -> str:
    return _release(store, recipe, draft_stage_two(store, recipe, first, pool, diagnosis))


def _release(store: Store, recipe: Recipe, draft: Draft, latest: bool = True) -> str:
    fields = account(draft.plan, draft.pool)
    order = hashlib.sha256(draft.plan.rows.tobytes()).hexdigest()
    release = digest(draft.stage, draft.lineage, fields, order)
    if store.exists(manifest_name(release)):
        with show_progress(f"release stage {draft.stage}") as progress:
            publish(store, read_manifest(store, release), latest)
            progress.note = "reused"
        return release

    scratch = draft_name()
    try:
        places, fingerprint = _spill(store, recipe, draft, scratch)
        shards = _write_shards(store, release, draft, scratch, places)
    finally:
        with suppress(Outage):  # `pagemill collect` removes what is left
            store.delete([name for name, _, _ in store.listing(scratch)])
    weights = student_weights(recipe.student)
    manifest = Manifest(
        id=release,
        stage=draft.stage,
        tokenizer=weights.name,
        tokenizer_revision=weights.revision,
        tokenizer_digest=fingerprint,
        student=recipe.student.model_dump(mode="json", exclude={"model"}),
        lineage=draft.lineage,
        shards=shards,
        **fields,
    )
    publish(store, manifest, latest)
    return release


def _spill(store: Store, recipe: Recipe, draft: Draft, scratch: str) -> tuple[Places, str]:
    """Where each row of the plan now is, and the digest of the tokenizer that recounted it."""
    student, find = recipe.student, student_finder(recipe.student)

    def work(encoder: Any, job: tuple[int, pl.DataFrame]) -> tuple[Places, str]:
        places = spill(store, scratch, *job, lambda target: len(encoder.supervised(target)))
        return places, encoder.fingerprint

    jobs = list(enumerate(spill_jobs(draft.pool, draft.plan.rows)))
    workers = Workers(work, setup=lambda: open_encoder(find(), student), most=8, stage="release")
    with show_progress(f"recount stage {draft.stage}", len(jobs)) as progress:
        results = run_each(workers, jobs, progress)
    places = np.zeros((len(draft.pool), 4), np.int64)
    for (_, samples), (found, _) in zip(jobs, results, strict=True):
        places[samples["row"].to_numpy()] = found
    return places[draft.plan.rows], results[0][1]


def _write_shards(
    store: Store, release: str, draft: Draft, scratch: str, places: Places
) -> list[Shard]:
    def work(_: None, job: tuple[int, Places]) -> Shard:
        return write_shard(store, scratch, release, *job)

    tokens = draft.pool["supervised_tokens"].to_numpy()[draft.plan.rows]
    jobs = list(enumerate(places[run] for run in cut_evenly(tokens, int(places[:, 2:].sum()))))
    with show_progress(f"release stage {draft.stage}", len(jobs)) as progress:
        return run_each(Workers(work, most=8, stage="release"), jobs, progress)
