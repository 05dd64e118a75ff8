"""The student's readings of held-out and training samples, and what they show."""

import polars as pl

from pagemill.engine.checkpoint import checkpoint_folder
from pagemill.engine.diagnosis import findings
from pagemill.engine.diagnosis.findings import Diagnosis, Score, clustered_pool
from pagemill.engine.diagnosis.scoring import choose, error
from pagemill.engine.document import Reading, Ref, Sample
from pagemill.engine.identity import digest
from pagemill.engine.recipe import Recipe
from pagemill.engine.samples.pool import refs_of
from pagemill.engine.shards import Outcome, column, load, load_images
from pagemill.engine.store import Store
from pagemill.models.student import Predict, open_student
from pagemill.tasks.cluster import RAY
from pagemill.tasks.jobs import Workers
from pagemill.tasks.stage import Stage, run_stage
from pagemill.tasks.task import stage_task
from pagemill.tasks.worker import note

BATCH = 16


@stage_task
def diagnose(store: Store, recipe: Recipe, pool: str, checkpoint: str) -> Diagnosis:
    samples, clusters = clustered_pool(store, pool, recipe)
    limits = recipe.diagnosis
    chosen = pl.concat(
        choose(samples.filter(split=split), count, limits.max_tokens, recipe.seed)
        for split, count in (("probe", limits.probe_samples), ("train", limits.mining_samples))
    )
    scored = _score(store, recipe, checkpoint, chosen, "probe and mine")
    return findings.diagnose(checkpoint, scored, clusters, limits.hard_error)


@stage_task
def evaluate(store: Store, recipe: Recipe, pool: str, checkpoint: str, stage: int) -> Score:
    samples, _ = clustered_pool(store, pool, recipe)
    limits = recipe.diagnosis
    held_out = samples.filter(split="eval")
    chosen = choose(held_out, limits.eval_samples, limits.max_tokens, recipe.seed)
    scored = _score(store, recipe, checkpoint, chosen, f"evaluate stage {stage}")
    mean = scored.select(pl.col("error").mean()).item()
    return Score(checkpoint=checkpoint, samples=len(scored), error=mean)


def _score(
    store: Store, recipe: Recipe, checkpoint: str, samples: pl.DataFrame, label: str
) -> pl.DataFrame:
    student, max_tokens = recipe.student, recipe.diagnosis.max_tokens
    folder, request = checkpoint_folder(checkpoint), digest(checkpoint, max_tokens)

    def work(predict: Predict, refs: list[Ref]) -> list[Outcome]:
        prompts = [sample.prompt for sample in load(store, Sample, refs)]
        replies = predict(load_images(store, refs), prompts)
        return [
            Outcome([Reading(digest(ref.id, request), ref.id, checkpoint, request, reply, stop)])
            for ref, (reply, stop) in zip(refs, replies, strict=True)
        ]

    workers = Workers(work, lambda: open_student(store.fetch(folder), student, max_tokens, note), model=True)
    stage = Stage("predict", 1, request, Reading, workers, shard_size=BATCH)
    refs = refs_of(samples)
    result = run_stage(RAY, store, stage, {ref.id: ref for ref in refs}, label)
    targets, tasks = (column(store, Sample, refs, name) for name in ("target", "task"))
    scores = [*map(error, targets, column(store, Reading, result.refs, "reply"), tasks)]
    return samples.with_columns(error=pl.Series(scores, dtype=pl.Float64))
