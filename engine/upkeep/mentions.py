"""Finds ids and names in the store's objects, whatever their schema.

Upkeep rests on this and not on a list of stages, so that a new stage is covered as it is.
"""

import re
from collections.abc import Iterator, Set
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from pagemill.engine.store import DRAFT, Store

ID = re.compile(r"(?<![0-9a-f])[0-9a-f]{24}(?![0-9a-f])")
Rows = NDArray[np.int64]


def is_draft(name: str) -> bool:
    return f"/{DRAFT}" in f"/{name}"


def shard_of(name: str) -> str | None:
    parts = name.split("/")
    return "/".join(parts[:4]) if parts[0] == "work" and len(parts) > 4 else None


def columns_of(store: Store, name: str) -> pa.Schema:
    with store.open(name) as file:
        return pq.ParquetFile(file).schema_arrow


def read_narrow(store: Store, name: str) -> pa.Table:
    """Without pixels and fingerprints."""
    with store.open(name) as file:
        parquet = pq.ParquetFile(file)
        wide = pa.binary(), pa.large_binary(), pa.binary_view()
        columns = [field.name for field in parquet.schema_arrow if field.type not in wide]
        return parquet.read(columns, use_threads=False)


def strings(table: pa.Table) -> Iterator[tuple[pa.Array, Rows]]:
    """The strings at every depth of every column, each with its row."""
    start = 0
    for batch in table.to_batches():
        for column in batch.columns:
            yield from _strings(column, np.arange(start, start + len(batch)))
        start += len(batch)


def mentioning(table: pa.Table, ids: pa.Array) -> NDArray[np.bool_]:
    """Which rows have one of the ids as a whole value."""
    found = np.zeros(len(table), bool)
    for values, rows in strings(table):
        found[rows[pc.is_in(values, ids).to_numpy(zero_copy_only=False)]] = True
    return found


def mentions(text: str, ids: Set[str]) -> bool:
    return not ids.isdisjoint(ID.findall(text))


def pruned(value: Any, ids: Set[str]) -> Any:
    """JSON without the innermost list items, and the keys, that mention one of the ids."""
    if isinstance(value, dict):
        return {key: pruned(each, ids) for key, each in value.items() if key not in ids}
    if isinstance(value, list):
        kept = (pruned(each, ids) for each in value)
        return [each for each in kept if not mentions(repr(each), ids)]
    return value


def _strings(values: pa.Array, rows: Rows) -> Iterator[tuple[pa.Array, Rows]]:
    kind = values.type
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        yield values.cast(pa.large_string()), rows
    elif pa.types.is_dictionary(kind):
        yield from _strings(values.dictionary_decode(), rows)
    elif pa.types.is_struct(kind):
        for field in values.flatten():
            yield from _strings(field, rows)
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind):
        lengths = pc.list_value_length(values).fill_null(0).to_numpy()
        yield from _strings(values.flatten(), np.repeat(rows, lengths))
