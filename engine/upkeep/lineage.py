"""What `collect` leaves of what it deletes, so that `forget` can still follow a document.

A release keeps its samples for good, and they name only their own page: often a view or a
synthetic page, whose record alone says where that came from.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import polars as pl

from pagemill.engine.identity import digest
from pagemill.engine.schemas import to_parquet
from pagemill.engine.store import Store, in_threads
from pagemill.engine.upkeep.forget_files import FILES, distinct_rows, listings
from pagemill.engine.upkeep.forgotten import LINEAGE
from pagemill.engine.upkeep.mentions import columns_of
from pagemill.engine.upkeep.whereabouts import read_frame


def keep_lineage(store: Store, shards: Sequence[str], journals: Sequence[str]) -> None:
    """Call this before they are deleted. It keeps names and digests only."""
    parts: dict[str, list[pl.DataFrame]] = defaultdict(list)
    for shard, pages in zip(shards, in_threads(partial(_pages, store), shards), strict=True):
        if pages is not None:
            parts[shard.split("/")[1]].append(pages)
    going, names = set(journals), listings(store)
    if lost := [name for name in names if name.rpartition("/")[0] in going]:
        staying = distinct_rows(store, sorted(set(names) - set(lost)), **FILES)
        files = distinct_rows(store, lost, **FILES)
        parts["files"].append(files.join(staying, on=list(FILES), how="anti"))
    for kind, frames in parts.items():
        if len(rows := pl.concat(frames)):
            data = to_parquet(rows.to_arrow())
            store.create(f"{LINEAGE}/{kind}/{digest(data)}.parquet", data)


def _pages(store: Store, shard: str) -> pl.DataFrame | None:
    if "parent" not in columns_of(store, records := f"{shard}/records.parquet").names:
        return None
    entries = read_frame(store, f"{shard}/index.parquet", ["item", "records"])
    items = entries.explode("records").select("item", id="records")
    return read_frame(store, records, ["id", "parent", "source", "family"]).join(items, on="id")
