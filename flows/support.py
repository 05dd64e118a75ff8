"""Adds support to the clusters that lack it: pending real pages, then synthetic ones, and views."""

from collections import Counter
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
from pagemill.engine.run import Run
from pagemill.engine.samples.labelled import Labelled
from pagemill.engine.samples.pool import add_to_pool, read_pool
from pagemill.engine.store import Store
from pagemill.flows.build import calls_left, hear_judges
from pagemill.tasks.annotate import afford, annotate
from pagemill.tasks.degrade import degrade
from pagemill.tasks.ingest import ingest
from pagemill.tasks.review import apply_decisions, route_cases
from pagemill.tasks.samples import make_samples
from pagemill.tasks.support import landed_samples, synthesise_support
from pagemill.tasks.vote import vote


@dataclass
class _Harvest:
    """What has landed in one cluster so far."""

    store: Store
    recipe: Recipe
    order: Order
    clusters: Clusters
    known: pl.Series  # the ids that the pool has already
    kept: list[pl.DataFrame] = field(default_factory=list)
    tried: Counter[str] = field(default_factory=Counter)

    def take(self, stream: str, pages: list[Labelled]) -> dict[str, int]:
        """Cuts the pages and new views of them. Returns the tokens that each page brought."""
        if not pages:
            return {}
        parents, views = {page.page.id: page.page.id for page in pages}, []
        if settings := self.order.degrade:
            made = degrade(self.store, self.recipe.model_copy(update={"degrade": settings}), pages)
            for page in pages:
                views += (own := made.done[page.key].refs)
                parents |= {ref.id: page.page.id for ref in own}
        self.tried += Counter({stream: len(pages), "degraded": len(views)})
        cut = make_samples(self.store, self.recipe, [*pages, *map(Labelled, views)])
        landed = landed_samples(self.store, cut.done, self.order, self.clusters)
        self.kept.append(new := landed.filter(~pl.col("id").is_in(self.known.implode())))
        tokens: Counter[str] = Counter()
        for view, count in new.select("page", "supervised_tokens").rows():
            tokens[parents[view]] += count
        return tokens

    def synthesise(self, programs: Sequence[tuple[int, str]]) -> Counter[str]:
        """Returns the tokens that each template brought."""
        brought: Counter[str] = Counter()
        if programs:
            wishes = [(seed, self.order.templates[name]) for seed, name in programs]
            made = synthesise_support(self.store, self.recipe, wishes)
            tokens = self.take("synthetic", [Labelled(ref) for ref in made.refs])
            for (_, name), done in zip(programs, made.done.values(), strict=True):
                brought[name] += sum(tokens.get(ref.id, 0) for ref in done.refs)
        return brought

    def summary(self) -> Yield:
        found = Yield(cluster=self.order.cluster, wanted_tokens=self.order.tokens, tried=self.tried)
        if self.kept:
            kept = pl.concat(self.kept)
            found.tokens, found.samples = int(kept["supervised_tokens"].sum()), len(kept)
            found.landed = dict(sorted(kept.group_by("stream").agg(pl.n_unique("page")).rows()))
        return found


def add_support(
    store: Store,
    recipe: Recipe,
    run: Run,
    pool: str,
    orders: Sequence[Order],
    clusters: Clusters,
    number: int,
) -> tuple[str, list[Yield]]:
    """The pool with the additions of round `number`. Expert calls are counted in `run`."""
    if not orders:
        return pool, []
    real = _real_pages(store, recipe, run, [id for order in orders for id in order.like], number)
    known, harvests = read_pool(store, pool, "id")["id"], []
    for order in orders:
        harvests.append(harvest := _Harvest(store, recipe, order, clusters, known))
        harvest.take("real", real)
        seeds = training_seeds(recipe.splits, recipe.seed, pool, order.cluster, number)
        brought = harvest.synthesise(with_seeds(tried := trial(order), seeds))
        rest = follow_up(order, tried, brought, harvest.summary().tokens)
        harvest.synthesise(with_seeds(rest, seeds))
    if kept := [frame for harvest in harvests for frame in harvest.kept]:
        pool = add_to_pool(store, pool, pl.concat(kept).sort("id"))
    return pool, [harvest.summary() for harvest in harvests]


def _real_pages(
    store: Store, recipe: Recipe, run: Run, like: Sequence[str], number: int
) -> list[Labelled]:
    """Pending pages like the members, which pass the same vote and judges as any others."""
    # The nearest pages of earlier rounds come again, and cost nothing.
    more = number * recipe.diagnosis.support_real_pages
    if not (like and more and recipe.all_sources):
        return []
    ingested = ingest(store, recipe, recipe.all_sources, like, more)
    nearest = set(ingested.nearest)
    given = [Labelled(page.ref) for page in ingested.given if page.ref.id in nearest]
    decided = apply_decisions(store, [p for p in ingested.unlabelled if p.ref.id in nearest])
    unread, _ = afford(store, recipe.experts, decided.rest, calls_left(recipe, run))
    readings = annotate(store, recipe.experts, [page.ref for page in unread])
    run.expert_calls += sum(each.computed for each in readings)
    cases = vote(store, recipe, unread, [each.refs for each in readings])
    cases, unjudged, _ = hear_judges(store, recipe, run, cases, decided.unsettled)
    routed = route_cases(store, cases, decided.unsettled, unjudged, queue=False)
    return [*given, *(p for each in (decided.routed, routed) for p in each.pages + each.resolved)]
