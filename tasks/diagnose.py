"""The student's readings of held-out and training samples, and what they show."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from pagemill.engine.budget.second import stock_of
from pagemill.engine.checkpoint import checkpoint_folder
from pagemill.engine.diagnosis import findings
from pagemill.engine.diagnosis.actions import MIN_FAMILIES
from pagemill.engine.diagnosis.audit import WITNESSED
from pagemill.engine.diagnosis.findings import Diagnosis, Score
from pagemill.engine.diagnosis.marks import Marks, errors, mark, marks_frame
from pagemill.engine.diagnosis.paired import compare
from pagemill.engine.diagnosis.scoring import choose
from pagemill.engine.diagnosis.stored import clustered_pool, clusters_of, inherited_tasks
from pagemill.engine.document import Reading, Ref, Sample
from pagemill.engine.identity import digest
from pagemill.engine.recipe import Recipe
from pagemill.engine.release import read_manifest
from pagemill.engine.report.diagnosis import diagnosis_html, shown_ids
from pagemill.engine.samples.pool import refs_of
from pagemill.engine.shards import Outcome, load, load_images
from pagemill.engine.store import Store
from pagemill.models.student import Predict, open_student
from pagemill.tasks.cluster import RAY
from pagemill.tasks.jobs import Workers
from pagemill.tasks.second_reading import second_readings
from pagemill.tasks.stage import Stage, run_stage
from pagemill.tasks.task import stage_task
from pagemill.tasks.worker import note

BATCH = 16
_TRUSTED = "exact", "reviewed", "given"  # labels that owe nothing to the experts' agreement
_UNREAD = Marks(1.0, fault="decoding", why="the target is longer than diagnosis.max_tokens")


@dataclass(frozen=True)
class Examined:
    diagnosis: Diagnosis
    scored: pl.DataFrame  # the pool's rows that were marked, each with its `target` and `reply`


@stage_task
def diagnose(
    store: Store, recipe: Recipe, first: str, pool: str, checkpoint: str, earlier: Examined | None
) -> Examined:
    """Every round reads the same samples, so that rounds can be compared pair by pair."""
    manifest, limits = read_manifest(store, first), recipe.diagnosis
    clusters = clusters_of(store, recipe, manifest)
    samples = clustered_pool(store, pool, clusters, manifest)
    stock = stock_of(samples, recipe.stage2, inherited_tasks(manifest))
    seed, mined = recipe.seed, limits.mining_samples
    # Targets past the decoding limit stay in the probe, unread, to be counted as its doing.
    probe = choose(_best_labelled(samples.filter(split="probe")), limits.probe_samples, None, seed)
    pages = samples.filter(~pl.col("added"), split="train")
    del samples
    # Where Stage I took little of the pool, a plain draw would say nothing of seen pages.
    seen = choose(pages.filter(pl.col("uses") > 0), -(-mined // 2), limits.max_tokens, seed)
    rest = pages.filter(~pl.col("id").is_in(seen["id"].implode()))
    chosen = pl.concat([probe, seen, choose(rest, mined - len(seen), limits.max_tokens, seed)])

    fits = pl.col("supervised_tokens") <= limits.max_tokens
    read = _read(store, recipe, checkpoint, chosen.filter(fits), "probe and mine")
    # Only a given label has been checked by no one.
    doubted = chosen.filter(fits, pl.col("task").is_in(WITNESSED), origin="given")
    heard = second_readings(store, recipe, refs_of(doubted))
    records = load(store, Sample, refs_of(chosen))
    marks = [
        mark(each.target, r.reply, each.features, task, r.stop, heard.get(each.id))
        if (r := read.get(each.id))
        else _UNREAD
        for each, task in zip(records, chosen["task"], strict=True)
    ]
    scored = chosen.hstack(marks_frame(marks)).with_columns(
        pl.col("family").cast(pl.String),
        seen=pl.col("uses") > 0,
        distance=clusters.distances([each.features for each in records]),
        target=pl.Series([each.target for each in records], dtype=pl.String),
        reply=pl.Series(
            [r.reply if (r := read.get(id)) else "" for id in chosen["id"]], dtype=pl.String
        ),
    )
    before = (earlier.diagnosis, earlier.scored) if earlier else None
    found = findings.diagnose(checkpoint, scored, clusters, stock, limits.hard_error, before)
    return Examined(found, scored)


@stage_task
def evaluate(
    store: Store, recipe: Recipe, first: str, pool: str, checkpoints: Sequence[str]
) -> list[Score]:
    """Each checkpoint on the same samples, and its paired gain over the first."""
    manifest, limits = read_manifest(store, first), recipe.diagnosis
    samples = clustered_pool(store, pool, clusters_of(store, recipe, manifest), manifest)
    held_out = samples.filter(split="eval")
    chosen = choose(held_out, limits.eval_samples, limits.max_tokens, recipe.seed)
    records = load(store, Sample, refs_of(chosen))
    frames, scores = [], []
    for n, checkpoint in enumerate(checkpoints):
        label = f"evaluate stage {min(n + 1, 2)}" + f", round {n}" * (n > 1)
        read = _read(store, recipe, checkpoint, chosen, label)
        pairs = zip(records, chosen["task"], strict=True)
        marks = [errors(each.target, read[each.id].reply, task) for each, task in pairs]
        frames.append(scored := chosen.hstack(marks_frame(marks)))
        mean = scored.select(pl.col("error").mean()).item()
        scores.append(score := Score(checkpoint=checkpoint, samples=len(scored), error=mean))
        if n:
            score.gain = compare(frames[0], scored)
            streams = sorted(scored["stream"].unique())
            score.gains = {s: compare(frames[0], scored.filter(stream=s)) for s in streams}
    return scores


@stage_task
def report_round(store: Store, diagnosis: Diagnosis, scored: pl.DataFrame, number: int) -> str:
    """The name of the round's HTML report."""
    folder = f"diagnoses/{digest(diagnosis, number)}"
    if not store.exists(name := f"{folder}/report.html"):
        # First, since `forget` knows by this record whose pictures the report holds.
        store.create(f"{folder}/diagnosis.json", diagnosis.model_dump_json(indent=1).encode())
        shown = scored.filter(pl.col("id").is_in(shown_ids(diagnosis)))
        images = load_images(store, refs_of(shown))
        texts = shown.select("id", "target", "reply").rows()
        cases = {
            id: (image, target, reply)
            for image, (id, target, reply) in zip(images, texts, strict=True)
        }
        marks = {id: (error, why) for id, error, why in shown.select("id", "error", "why").rows()}
        title = f"the student before round {number} of Stage II"
        store.create(name, diagnosis_html(diagnosis, cases, title, marks).encode())
    return name


def _best_labelled(probe: pl.DataFrame) -> pl.DataFrame:
    """Consensus labels leave out the hard pages and reward copying the experts, so they serve only
    where a source has too few others in a cluster."""
    trusted = pl.col("origin").is_in(_TRUSTED).fill_null(False)
    families = pl.col("family").filter(trusted).n_unique().over("cluster", "collection")
    return probe.filter(trusted | (families < MIN_FAMILIES))


def _read(
    store: Store, recipe: Recipe, checkpoint: str, samples: pl.DataFrame, label: str
) -> dict[str, Reading]:
    student, max_tokens = recipe.student, recipe.diagnosis.max_tokens
    folder, request = checkpoint_folder(checkpoint), digest(checkpoint, max_tokens)

    def work(predict: Predict, refs: list[Ref]) -> list[Outcome]:
        prompts = [sample.prompt for sample in load(store, Sample, refs)]
        replies = predict(load_images(store, refs), prompts)
        return [
            Outcome([Reading(digest(ref.id, request), ref.id, checkpoint, request, reply, stop)])
            for ref, (reply, stop) in zip(refs, replies, strict=True)
        ]

    workers = Workers(
        work, lambda: open_student(store.fetch(folder), student, max_tokens, note), model=True
    )
    stage = Stage("predict", 1, request, Reading, workers, BATCH, reads=lambda ref: ref)
    result = run_stage(RAY, store, stage, {ref.id: ref for ref in refs_of(samples)}, label)
    return {each.subject: each for each in load(store, Reading, result.refs)}
