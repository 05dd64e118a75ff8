"""What the samples on offer cover, from one scan of a pool's narrow columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import polars as pl

from pagemill.engine.diagnosis.features import NAMES
from pagemill.engine.document import Origin
from pagemill.engine.report.coverage import Coverage
from pagemill.engine.samples.pool import pool_parts
from pagemill.engine.store import Store

# A sample has each if that feature is above that value.
_HOLDS = {
    "tables": ("tables", 0),
    "merged cells": ("spans", 0),
    "formulas": ("formulas", 0),
    "code": ("code", 0),
    "lists": ("lists", 0),
    "columns": ("columns", 1.5),
    "Chinese": ("chinese", 0.1),
    "other scripts": ("other_script", 0.1),
    "scanned": ("scanned", 0),
    "photographed": ("photographed", 0),
}


@dataclass(frozen=True)
class Offer:
    samples: dict[str, int]  # by split
    tokens: dict[str, int]  # of `train`, by stream
    coverage: Coverage  # of `train`, by source

    @property
    def lacking(self) -> list[str]:
        held = self.coverage["element"].values()
        return [name for name in _HOLDS if held and all(each.get(name) == 0 for each in held)]


def read_offer(store: Store, pool: str, tasks: Sequence[str]) -> Offer:
    """A pool also has the tasks that only Stage II takes. `tasks` are Stage I's, if known."""
    rows = pl.concat(map(_counted, pool_parts(store, pool)), how="diagonal")
    train = rows.filter(pl.col("task").is_in(tasks) if tasks else True, split="train")
    sources = dict(sorted(train.partition_by("source", as_dict=True).items()))
    origins = [each for each in get_args(Origin) if each in train["origin"].to_list()]
    coverage: Coverage = {"pages": {}, "origin": {}, "element": {}}
    for (name,), own in sources.items():
        labelled = _sums(own, "origin", "samples")
        coverage["pages"][name] = {"samples": int(own["samples"].sum())}
        coverage["origin"][name] = {each: labelled.get(each, 0) for each in origins}
        coverage["element"][name] = {n: int(own[n].sum()) for n in _HOLDS if n in own.columns}
    return Offer(_sums(rows, "split", "samples"), _sums(train, "stream", "tokens"), coverage)


def _counted(part: pl.LazyFrame) -> pl.DataFrame:
    features = part.collect_schema()["features"]
    assert isinstance(features, pl.Array)
    holds = {
        name: (pl.col("features").arr.get(NAMES.index(feature)) > least)
        for name, (feature, least) in _HOLDS.items()
        if feature in NAMES[: features.size]  # an older pool has fewer
    }
    keys = "split", "task", "stream", "collection", "origin"
    return (
        part.select(*keys, tokens=pl.col("supervised_tokens").cast(pl.Int64), **holds)
        .group_by(keys)
        .agg(pl.all().sum(), samples=pl.len())
        .with_columns(source=pl.format("{}: {}", "stream", "collection"))
        .collect(engine="streaming")
    )


def _sums(rows: pl.DataFrame, by: str, of: str) -> dict[str, int]:
    return dict(rows.group_by(by).agg(pl.col(of).sum()).rows())
