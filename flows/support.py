"""Adds support to the clusters that lack it: pending real pages, then synthetic ones, and views."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from pagemill.engine.diagnosis.clusters import Clusters
from pagemill.engine.diagnosis.findings import Yield
from pagemill.engine.diagnosis.support import (
    Order,
    follow_up,
    training_seeds,
    trial,
    with_seeds,
)
from pagemill.engine.recipe import Recipe
from pagemill.engine.run import Run, amend_ledger
from pagemill.engine.samples.labelled import Labelled
from pagemill.engine.samples.pool import add_to_pool, read_pool
from pagemill.engine.store import Store
from pagemill.flows.label import Spending, label
from pagemill.tasks.degrade import degrade
from pagemill.tasks.ingest import ingest, with_room
from pagemill.tasks.samples import make_samples
from pagemill.tasks.support import apart_from_held_out, landed_samples, synthesise_support


@dataclass
class Intake:
    """Of pending real pages, over all rounds."""

    spending: Spending
    built: Run | None = None  # whose ledger lists the pages
    taken: set[str] = field(default_factory=set)


@dataclass
class _Harvest:
    """What has landed so far. A page made for one cluster is kept for any that it lands in."""

    store: Store
    recipe: Recipe
    orders: Sequence[Order]
    clusters: Clusters
    known: pl.Series  # the ids that the pool has already
    kept: list[pl.DataFrame] = field(default_factory=list)
    tried: dict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def take(self, order: Order, stream: str, pages: list[Labelled]) -> Counter[str]:
        """Cuts the pages and new views of them. Returns the tokens that each gave this order."""
        if not pages:
            return Counter()
        parents, views = {page.page.id: page.page.id for page in pages}, []
        if settings := order.degrade:
            made = degrade(self.store, self.recipe.model_copy(update={"degrade": settings}), pages)
            for page in pages:
                views += (own := made.done[page.key].refs)
                parents |= {ref.id: page.page.id for ref in own}
        self.tried[order.cluster] += Counter({stream: len(pages), "degraded": len(views)})
        cut = make_samples(self.store, self.recipe, [*pages, *map(Labelled, views)])
        landed = landed_samples(self.store, cut.done, self.orders, self.clusters)
        new = landed.filter(~pl.col("id").is_in(self.known.implode()))
        self.kept.append(new.with_columns(made_for=order.cluster))
        tokens: Counter[str] = Counter()
        for row in new.filter(cluster=order.cluster).select("page", "supervised_tokens").rows():
            tokens[parents[row[0]]] += row[1]
        return tokens

    def synthesise(self, order: Order, programs: Sequence[tuple[int, str]]) -> Counter[str]:
        """Returns the tokens that each template gave this order."""
        brought: Counter[str] = Counter()
        if programs:
            wishes = [(seed, order.templates[name]) for seed, name in programs]
            made = synthesise_support(self.store, self.recipe, wishes)
            tokens = self.take(order, "synthetic", [Labelled(ref) for ref in made.refs])
            for (_, name), done in zip(programs, made.done.values(), strict=True):
                brought[name] += sum(tokens[ref.id] for ref in done.refs)
        return brought

    def summary(self, order: Order) -> Yield:
        cluster = order.cluster
        found = Yield(cluster=cluster, wanted_tokens=order.tokens, tried=self.tried[cluster])
        if self.kept:
            own = (kept := pl.concat(self.kept).filter(cluster=cluster)).filter(made_for=cluster)
            kept = kept.unique("id")
            found.tokens, found.samples = int(kept["supervised_tokens"].sum()), len(kept)
            found.landed = dict(sorted(own.group_by("stream").agg(pl.n_unique("page")).rows()))
        return found


def add_support(
    store: Store,
    recipe: Recipe,
    intake: Intake,
    pool: str,
    orders: Sequence[Order],
    clusters: Clusters,
    number: int,
) -> tuple[str, list[Yield]]:
    """The pool with the additions of round `number`."""
    if not orders:
        return pool, []
    real = _real_pages(store, recipe, intake, [id for order in orders for id in order.like])
    real = apart_from_held_out(store, recipe, pool, real)
    harvest = _Harvest(store, recipe, orders, clusters, read_pool(store, pool, "id")["id"])
    for order in orders:
        harvest.take(order, "real", real)
        seeds = training_seeds(recipe.splits, recipe.seed, pool, order.cluster, number)
        brought = harvest.synthesise(order, with_seeds(tried := trial(order), seeds))
        rest = follow_up(order, tried, brought, harvest.summary(order).tokens)
        harvest.synthesise(order, with_seeds(rest, seeds))
    if harvest.kept:
        pool = add_to_pool(store, pool, pl.concat(harvest.kept).unique("id").sort("id"))
    return pool, [harvest.summary(order) for order in orders]


def _real_pages(
    store: Store, recipe: Recipe, intake: Intake, like: Sequence[str]
) -> list[Labelled]:
    """Pending pages like the members, which pass the same vote and judges as any others."""
    most = recipe.diagnosis.support_real_pages
    if not (like and most and recipe.all_sources):
        return []
    if intake.built and intake.built.night:  # its `max_pages` is for one night of many
        recipe = with_room(store, recipe, 0)
    ingested = ingest(store, recipe, recipe.all_sources, like, len(intake.taken) + most)
    # Those of earlier rounds may come again, for another cluster, and cost nothing.
    intake.taken.update([id for id in ingested.nearest if id not in intake.taken][:most])
    nearest = intake.taken.intersection(ingested.nearest)
    given = [page for page in ingested.given if page.ref.id in nearest]
    pages = [page for page in ingested.unlabelled if page.ref.id in nearest]
    real = label(store, recipe, intake.spending, pages, given, queue=False)
    if intake.built:
        amend_ledger(store, intake.built, real.fates)
    return real.pages + real.resolved
