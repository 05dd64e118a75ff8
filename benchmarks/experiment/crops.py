"""Word crops with exact targets, by Pagemill's synthesis, degradation and cutting."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from random import Random

import polars as pl

from benchmarks.experiment.bench import Bench, say
from benchmarks.experiment.slips import COLUMNS, ROWS
from pagemill.engine.degrade.pages import degrade_page
from pagemill.engine.degrade.views import Rig
from pagemill.engine.document import Page, Split
from pagemill.engine.identity import digest, seed_of
from pagemill.engine.recipe import Degrade, Synth
from pagemill.engine.samples.cut import page_samples
from pagemill.engine.samples.settings import Samples
from pagemill.engine.synth.compile import Compiler, open_compiler
from pagemill.engine.synth.pages import synthetic_page

SYNTH = Synth(
    families=("benchmarks.experiment.slips:slip",), templates=("slip",), languages=("en",)
)
Pictured = tuple[Page, bytes]
_LOT = 250  # pages, which are saved together


def natural_crops(bench: Bench, split: Split, pages: int) -> pl.DataFrame:
    """Each page is a family of its own, and is captured once: as it was printed, or degraded."""
    setup, lots = bench.setup, []
    most = ROWS * COLUMNS if split == "train" else setup.held_out_crops

    def make(seeds: Sequence[int]) -> pl.DataFrame:
        with open_compiler() as compiler:
            return cut(bench, _captured(compiler, seeds, split, setup.degraded), most)

    for start in range(0, pages, _LOT):
        say(f"{split} pages: {start:,} of {pages:,}")
        seeds = [seed_of(split, "", n) for n in range(start, min(start + _LOT, pages))]
        name = f"crops/{digest(seeds, most, setup.degraded)}"
        lots.append(bench.table(name, partial(make, seeds)))
    return pl.concat(lots)


def cut(bench: Bench, pages: Iterable[Pictured], most: int = ROWS * COLUMNS) -> pl.DataFrame:
    """A row for each sample, with its `image`."""
    rows, settings = [], Samples(max_crops=most)
    for page, image in pages:
        made = page_samples(page, image, ["text"], settings, bench.student, bench.encoder.tokens)
        rows += [asdict(each) | {"image": made.images[each.id]} for each in made.records]
    return pl.DataFrame(rows, schema_overrides={"content": pl.UInt64, "licence": pl.String})


def views_of(page: Page, image: bytes, settings: Degrade, seed: int) -> list[Pictured]:
    views = degrade_page(page, image, settings, seed, Rig())
    return [(view, views.images[view.id]) for view in views.records]


def _captured(
    compiler: Compiler, seeds: Sequence[int], split: Split, degraded: float
) -> Iterator[Pictured]:
    for seed in seeds:
        made = synthetic_page(compiler, seed, SYNTH, None, split)
        if Random(seed_of("capture", seed)).random() < degraded:
            yield from views_of(made.page, made.image, Degrade(), seed)
        else:
            yield made.page, made.image
