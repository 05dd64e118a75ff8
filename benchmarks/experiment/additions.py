"""New crops for the clusters that a diagnosis sends for support.

The engine decides what is made and what is kept. This does the work that `refine` gives to Ray.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from benchmarks.experiment.bench import Bench, say
from benchmarks.experiment.crops import SYNTH, Pictured, cut, views_of
from benchmarks.experiment.first import First
from pagemill.engine.diagnosis.findings import Diagnosis
from pagemill.engine.diagnosis.support import (
    Order,
    follow_up,
    landing,
    orders,
    training_seeds,
    trial,
    with_seeds,
)
from pagemill.engine.document import Sample
from pagemill.engine.identity import digest
from pagemill.engine.recipe import Degrade, Splits
from pagemill.engine.synth.compile import Compiler, open_compiler
from pagemill.engine.synth.pages import synthetic_page

_MEMBERS = 200  # of a cluster, which stand for it


def support(bench: Bench, first: First, diagnosis: Diagnosis) -> pl.DataFrame:
    wanted = {f.cluster: f.wanted_tokens for f in diagnosis.clusters if f.action == "support"}
    pages = bench.setup.support_pages
    name = digest(first.clusters.version, sorted(wanted.items()), pages)
    samples = first.pool.drop("image", "cluster", "uses")
    owned = {k: samples.filter(first.pool["cluster"] == k).sort("id") for k in wanted}
    members = {k: [Sample(**row) for row in own[:_MEMBERS].to_dicts()] for k, own in owned.items()}
    placed = orders(diagnosis, members, pages, SYNTH, Degrade())

    def harvest() -> pl.DataFrame:
        kept = [first.pool.drop("cluster", "uses").clear()]

        def take(order: Order, templates: Sequence[str], seeds: Iterator[int]) -> Counter[str]:
            brought: Counter[str] = Counter()
            for template in dict.fromkeys(templates):
                programs = with_seeds([template] * templates.count(template), seeds)
                made = cut(bench, _pages(compiler, order, programs))
                landed = {each.cluster: landing(made, each, first.clusters) for each in placed}
                kept.extend(landed.values())
                brought[template] = int(landed[order.cluster]["supervised_tokens"].sum())
            return brought

        with open_compiler() as compiler:
            for order in placed:
                say(f"support for cluster {order.cluster}: up to {order.pages} pages")
                seeds = training_seeds(Splits(), name, order.cluster)
                brought = take(order, tried := trial(order), seeds)
                has = landing(pl.concat(kept), order, first.clusters)["supervised_tokens"].sum()
                take(order, follow_up(order, tried, brought, int(has)), seeds)
        return pl.concat(kept)

    return bench.table(f"additions/{name}", harvest)


def _pages(
    compiler: Compiler, order: Order, programs: Sequence[tuple[int, str]]
) -> Iterator[Pictured]:
    for seed, template in programs:
        made = synthetic_page(compiler, seed, order.templates[template], None)
        yield made.page, made.image
        if order.degrade:
            yield from views_of(made.page, made.image, order.degrade, seed)
