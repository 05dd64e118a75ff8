"""New pages for the clusters that lack support, and the samples of them that land there."""

from collections.abc import Mapping, Sequence

import polars as pl

from pagemill.engine.diagnosis.clusters import Clusters
from pagemill.engine.diagnosis.findings import Diagnosis
from pagemill.engine.diagnosis.support import Order, landing, orders
from pagemill.engine.document import Page, Sample
from pagemill.engine.errors import UserError
from pagemill.engine.identity import digest
from pagemill.engine.recipe import Recipe, Synth
from pagemill.engine.samples.labelled import Labelled, load_labels
from pagemill.engine.samples.pool import gather_samples, read_pool, refs_of
from pagemill.engine.shards import Done, Outcome, column, load
from pagemill.engine.store import Store
from pagemill.engine.synth.compile import Compiler, open_compiler, toolchain
from pagemill.engine.synth.html.overlaps import overlapping
from pagemill.engine.synth.pages import synthetic_page
from pagemill.engine.synth.sources import families_digest, with_families
from pagemill.tasks.cluster import RAY
from pagemill.tasks.jobs import Workers
from pagemill.tasks.stage import Stage, StageResult, run_stage
from pagemill.tasks.synth import SHARD_SECONDS
from pagemill.tasks.task import stage_task

_MEMBERS = 200  # of a cluster, which stand for it


@stage_task
def place_orders(
    store: Store, recipe: Recipe, diagnosis: Diagnosis, scored: pl.DataFrame, clusters: Clusters
) -> list[Order]:
    """Near each cluster's training members. Only where it has none to speak of does the probe lend
    its description: features and captures, never text or pixels."""
    members = {}
    for cluster in (f.cluster for f in diagnosis.clusters if f.action == "support"):
        own = scored.filter(pl.col("fault").is_null(), cluster=cluster)
        trained = own.filter(split="train")
        if trained.is_empty() or cluster == clusters.novel:
            trained = own.filter(split="probe")
        members[cluster] = load(store, Sample, refs_of(trained.head(_MEMBERS)))
    return orders(diagnosis, members, recipe.diagnosis.support_pages, recipe.synth, recipe.degrade)


@stage_task
def apart_from_held_out(
    store: Store, recipe: Recipe, pool: str, pages: list[Labelled]
) -> list[Labelled]:
    """Without the pages whose text a held-out HTML or corpus page prints.

    Stage I keeps such text from the real pages that it has, and these were not among them.
    """
    if not pages or not (recipe.synth.html or recipe.synth.corpus):
        return pages
    rows = read_pool(store, pool, "id", "shard", "split", "stream")
    held = rows.filter(pl.col("split") != "train", stream="synthetic")
    shared = overlapping(load_labels(store, pages), column(store, Sample, refs_of(held), "target"))
    return [each for each in pages if each.page.id not in shared]


@stage_task
def synthesise_support(
    store: Store, recipe: Recipe, programs: Sequence[tuple[int, Synth]]
) -> StageResult:
    """One outcome for each seed and its wishes, in order."""

    def one(compiler: Compiler, seed: int, settings: Synth) -> Outcome:
        try:
            made = synthetic_page(compiler, seed, settings, None)
        except UserError:  # the wishes are ours, so one that cannot be met only lowers the yield
            return Outcome()
        return Outcome([made.page], {made.page.id: made.image}, made.rejects)

    stage: Stage[tuple[int, Synth]] = Stage(
        name="support",
        version=1,
        settings=(families_digest(recipe.synth.families), toolchain()),
        record=Page,
        workers=Workers(
            lambda compiler, items: [one(compiler, *item) for item in items],
            setup=open_compiler,
            job_seconds=SHARD_SECONDS,
        ),
    )
    unused = {"pages", "families", "labels"}
    items = {
        digest(seed, s.model_dump(exclude=unused)): (seed, with_families(s)) for seed, s in programs
    }
    return run_stage(RAY, store, stage, items, "synthesise support")


@stage_task
def landed_samples(
    store: Store, pages: Mapping[str, Done], wanted: Sequence[Order], clusters: Clusters
) -> pl.DataFrame:
    """A pool's rows, with the `cluster` and the `page` of each."""
    made = gather_samples(store, pages)
    kept = pl.concat(landing(made, o, clusters).with_columns(cluster=o.cluster) for o in wanted)
    owners = column(store, Sample, refs_of(kept), "page")
    return kept.with_columns(page=pl.Series(owners, dtype=pl.String))
