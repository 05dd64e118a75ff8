"""The samples that one run has on offer, kept as a table in the store so that flows pass a name.

There may be tens of millions, so they stay in columns from their shards to the plan.
"""

import math
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from pagemill.engine.diagnosis.features import FEATURES
from pagemill.engine.document import Ref
from pagemill.engine.identity import digest
from pagemill.engine.shards import Done
from pagemill.engine.store import Store, in_threads

_NAMES = "family", "split", "task", "stream", "collection", "licence", "origin", "shard"
_SCHEMA = pl.Schema(
    {
        "id": pl.String(),
        **dict.fromkeys(_NAMES, pl.Categorical()),
        "supervised_tokens": pl.Int32(),
        "content": pl.Int64(),
        "features": pl.Array(pl.Float32, len(FEATURES)),
    }
)
# What an older pool lacks, or one to which Stage II has added nothing.
_DEFAULTS = {
    "origin": pl.lit(None, pl.Categorical),
    "content": pl.lit(None, pl.Int64),
    "added": pl.lit(False),
}
_FOR_PLANS = tuple(name for name in _SCHEMA if name not in ("features", *_DEFAULTS))
_SHARDS_AT_ONCE = 256
_PART_ROWS = 500_000  # about: from half as many, if there are so many
# Ids are hexadecimal digests, and numbers sort many times faster than strings.
_KEY, _KEYS = pl.col("id").str.head(15).str.to_integer(base=16), 16**15


class _Wanted(NamedTuple):
    pages: list[Done]  # of one shard, that gave samples
    samples: int


def write_pool(store: Store, pages: Mapping[str, Done]) -> str:
    """`pages` is what the samples stage gave. The rows go by id, however it was sharded.

    Ids are spread evenly, so each part takes an equal range of them and is sorted alone. The rows
    wait for that on disk, and memory holds one part at a time.
    """
    wanted = _by_shard(pages)
    # A page that gave no sample must not rename the pool, and with it the release.
    giving = (done for each in wanted.values() for done in each.pages)
    pool = digest("pool", 2, sorted(f"{done.folder}/{done.item}" for done in giving))
    if has_pool(store, pool):
        return pool
    parts = math.ceil(sum(each.samples for each in wanted.values()) / _PART_ROWS) or 1
    with store.create_folder(_name(pool)) as folder:
        pieces: dict[int, list[Path]] = defaultdict(list)
        for rows in _lots(store, wanted):
            placed = rows.with_columns(part=_KEY // (_KEYS // parts + 1))
            for (part,), piece in placed.group_by("part"):
                pieces[part].append(path := folder / f"{part}-{len(pieces[part])}.arrow")
                piece.drop("part").write_ipc(path)
        for part in range(parts):
            held = [pl.read_ipc(path.read_bytes()) for path in pieces[part]]
            rows = pl.concat([_SCHEMA.to_frame(), *held], rechunk=True).sort(_KEY)
            rows.write_parquet(folder / f"{part:05}.parquet", compression="lz4", statistics=False)
            for path in pieces[part]:
                path.unlink()
    return pool


def _lots(store: Store, wanted: Mapping[str, _Wanted]) -> Iterator[pl.DataFrame]:
    """Large ones, since each leaves a file for every part."""
    held, unread = _SCHEMA.to_frame(), iter(wanted.items())
    while shards := dict(islice(unread, _SHARDS_AT_ONCE)):
        if len(held := held.vstack(_gather(store, shards).rechunk())) >= 2 * _PART_ROWS:
            yield held
            held = held.clear()
    yield held


def _by_shard(pages: Mapping[str, Done]) -> dict[str, _Wanted]:
    shards, wanted = defaultdict(list), {}
    for done in pages.values():
        shards[done.shard].append(done)
    for shard, held in shards.items():
        sizes = held[0].held.records.value_lengths().to_pylist()
        if giving := [done for done in held if sizes[done.row]]:
            wanted[shard] = _Wanted(giving, sum(sizes[done.row] for done in giving))
    return wanted


def _gather(store: Store, wanted: Mapping[str, _Wanted]) -> pl.DataFrame:
    # One scan of them all: a table for each shard takes twice as long.
    files = list(in_threads(lambda shard: store.read(f"{shard}/records.parquet"), wanted))
    sizes = [pq.read_metadata(pa.BufferReader(file)).num_rows for file in files]
    shards = pl.Series(list(wanted), dtype=pl.Categorical)[np.arange(len(files)).repeat(sizes)]
    scan = pl.scan_parquet(files, parallel="none")
    rows = scan.select(name for name in _SCHEMA if name != "shard").collect()
    rows = rows.with_columns(shard=shards).select(_SCHEMA.names()).cast(_SCHEMA)
    if sum(each.samples for each in wanted.values()) == len(rows):
        return rows
    # A shard also holds pages that this run does not have.
    pages = [done for each in wanted.values() for done in each.pages]
    holders, ids = [done.shard for done in pages], [pl.Series(done.ids) for done in pages]
    kept = pl.DataFrame({"shard": holders, "id": ids}).explode("id")
    return rows.join(kept.cast({"shard": pl.Categorical}), on=["shard", "id"], how="semi")


def has_pool(store: Store, pool: str) -> bool:
    return store.exists(_name(pool))


def read_pool(store: Store, pool: str, *columns: str, more: Sequence[str] = ()) -> pl.DataFrame:
    """One row for each sample, without its pixels or its target.

    By default it has the columns that Stage I's plan needs, and `more`.
    """
    names = [*(columns or _FOR_PLANS), *more]
    return pl.concat(part.select(names) for part in pool_parts(store, pool)).collect()


def pool_parts(store: Store, pool: str) -> Iterator[pl.LazyFrame]:
    for path in sorted(store.fetch(_name(pool)).glob("*.parquet")):
        rows = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        held = rows.collect_schema()
        yield rows.with_columns(**{k: value for k, value in _DEFAULTS.items() if k not in held})


def gather_samples(store: Store, pages: Mapping[str, Done]) -> pl.DataFrame:
    """A pool's rows for a few pages, by id."""
    wanted = _by_shard(pages)
    return _gather(store, wanted).sort("id") if wanted else _SCHEMA.to_frame()


def add_to_pool(store: Store, pool: str, samples: pl.DataFrame) -> str:
    """A pool that has these rows too, marked as `added`, in a last part of their own."""
    if samples.is_empty():
        return pool
    grown = digest("pool", pool, samples["id"].to_list())
    if not has_pool(store, grown):
        with store.create_folder(_name(grown)) as folder:
            parts = sorted(store.fetch(_name(pool)).glob("*.parquet"))
            for path in parts:
                shutil.copyfile(path, folder / path.name)
            rows = samples.select(_SCHEMA.names()).with_columns(added=True)
            rows.write_parquet(folder / f"{len(parts):05}.parquet", compression="lz4")
    return grown


def refs_of(rows: pl.DataFrame) -> list[Ref]:
    # A sample's id is a digest of its content, and so serves as its key.
    return [Ref(id, shard, id) for id, shard in rows.select("id", "shard").iter_rows()]


def _name(pool: str) -> str:
    return f"pools/{pool}"
