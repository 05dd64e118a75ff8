"""Moves samples from the shards that made them to a release's shards, in two passes.

Every release shard draws on source shards from all over the store, so filling each directly would
read every source shard again and again. The first pass reads each once and spills the chosen
samples to scratch objects in the store, which every node can reach. The second fetches its rows
from there by range.
"""

import hashlib
import json
import math
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from pagemill.engine.budget.fill import Rows
from pagemill.engine.document import Sample
from pagemill.engine.release import SCHEMA, Shard
from pagemill.engine.samples.pool import refs_of
from pagemill.engine.schemas import to_parquet
from pagemill.engine.shards import load, load_images
from pagemill.engine.store import Store, in_threads

SHARD_BYTES = 128 << 20
SHARD_ROWS = 2000
_SPILL_ROWS = 2000  # for one job, about
_LOT_ROWS = 16
_GAP_BYTES = 64 << 10  # rows that lie nearer than this are fetched together

Places = NDArray[np.int64]
"""For each sample: its spill file, its offset there, and the bytes of its fields and its image."""
Place = tuple[int, ...]


def spill_jobs(pool: pl.DataFrame, rows: Rows) -> list[pl.DataFrame]:
    """The chosen samples once each, in lots that share no source shard."""
    chosen = pool.select("id", "shard").with_row_index("row")[np.unique(rows)]
    sizes = chosen.group_by("shard", maintain_order=True).len()
    lots = sizes.select("shard", lot=pl.col("len").cum_sum() // _SPILL_ROWS)
    return chosen.join(lots, on="shard").partition_by("lot", include_key=False)


def spill(
    store: Store, scratch: str, number: int, samples: pl.DataFrame, recount: Callable[[str], int]
) -> Places:
    places = {}

    def pieces() -> Iterator[bytes]:
        offset = 0
        for part in samples.partition_by("shard"):
            refs = refs_of(part)
            loaded = zip(load(store, Sample, refs), load_images(store, refs), strict=True)
            for sample, image in loaded:
                if recount(sample.target) != sample.supervised_tokens:
                    raise AssertionError(f"the tokens of sample {sample.id} do not recount")
                fields = {name: getattr(sample, name) for name in SCHEMA.names if name != "image"}
                text = json.dumps(fields).encode()
                places[sample.id] = number, offset, len(text), len(image)
                offset += len(text) + len(image)
                yield from (text, image)

    store.create(f"{scratch}/{number}", pieces())
    return np.array([places[id] for id in samples["id"]], np.int64)


def cut_evenly(tokens: NDArray[np.integer], size: int) -> Iterator[slice]:
    """Runs of rows that are each within one sample of the mean in tokens. `size` is in bytes."""
    count = math.ceil(max(size / SHARD_BYTES, len(tokens) / SHARD_ROWS))
    ends = tokens.cumsum(dtype=np.int64)
    cuts = np.searchsorted(ends - tokens / 2, np.linspace(0, ends[-1], count + 1))
    return (slice(*pair) for pair in pairwise(np.unique(cuts)))


def write_shard(store: Store, scratch: str, release: str, number: int, places: Places) -> Shard:
    table = _rows_at(store, scratch, places)
    path = f"shard-{number:05}.parquet"
    name = f"releases/{release}/{path}"
    store.create(name, to_parquet(table, places[:, 3].tolist()))
    # Of what is stored, which an interrupted run may have written.
    sha256 = hashlib.sha256(store.read(name)).hexdigest()
    tokens = sum(table["supervised_tokens"].to_pylist())
    return Shard(path=path, rows=len(table), supervised_tokens=tokens, sha256=sha256)


def _rows_at(store: Store, scratch: str, places: Places) -> pa.Table:
    fetched: dict[Place, dict[str, Any]] = {}
    for found in in_threads(lambda run: _fetch(store, scratch, run), _neighbours(places)):
        fetched |= found
    rows = [fetched[place] for place in map(tuple, places.tolist())]
    # In lots, since Arrow copies a column each time that it outgrows its buffer.
    lots = (rows[start : start + _LOT_ROWS] for start in range(0, len(rows), _LOT_ROWS))
    return pa.concat_tables(pa.Table.from_pylist(lot, SCHEMA) for lot in lots)


def _neighbours(places: Places) -> list[list[Place]]:
    runs: list[list[Place]] = []
    for place in sorted(set(map(tuple, places.tolist()))):
        last = runs[-1][-1] if runs else None
        if last and last[0] == place[0] and place[1] - sum(last[1:]) < _GAP_BYTES:
            runs[-1].append(place)
        else:
            runs.append([place])
    return runs


def _fetch(store: Store, scratch: str, run: list[Place]) -> dict[Place, dict[str, Any]]:
    number, start = run[0][:2]
    data, rows = store.read(f"{scratch}/{number}", start, sum(run[-1][1:])), {}
    for place in run:
        text, image, end = accumulate((place[1] - start, *place[2:]))
        row = json.loads(data[text:image])
        rows[place] = row | {"image": {"bytes": data[image:end], "path": f"{row['id']}.png"}}
    return rows
