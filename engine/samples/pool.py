"""The samples that one run has on offer, kept as a list in the store so that flows pass a name."""

from collections.abc import Sequence

import polars as pl

from pagemill.engine.document import Ref, Sample
from pagemill.engine.identity import digest
from pagemill.engine.schemas import to_parquet, to_table
from pagemill.engine.shards import read_records, scan
from pagemill.engine.store import Store

_NARROW = ("family", "split", "stream", "supervised_tokens", "features")


def write_pool(store: Store, refs: Sequence[Ref]) -> str:
    ordered = sorted(refs, key=lambda ref: ref.id)
    pool = digest([ref.key for ref in ordered])
    store.create(f"pools/{pool}.parquet", to_parquet(to_table(Ref, ordered)))
    return pool


def read_pool(store: Store, pool: str) -> pl.DataFrame:
    """One row for each sample, without its pixels or its target."""
    refs = read_records(store, Ref, f"pools/{pool}.parquet")
    return pl.DataFrame(scan(store, Sample, refs, *_NARROW)).with_columns(
        shard=pl.Series([ref.shard for ref in refs], dtype=pl.String),
        key=pl.Series([ref.key for ref in refs], dtype=pl.String),
    )


def refs_of(rows: pl.DataFrame) -> list[Ref]:
    return [Ref(*row) for row in rows.select("id", "shard", "key").iter_rows()]
