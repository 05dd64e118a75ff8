"""What each file turned out to be, by its stamp, so that an unchanged file is not read again.

The survey's shards say the same, but a million files fill thousands of them. This is a few
tables, and may be deleted.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pagemill.engine.document import File, Reject
from pagemill.engine.identity import digest
from pagemill.engine.schemas import to_parquet
from pagemill.engine.store import Store

_TEXT = pa.string()
_SCHEMA = pa.schema(
    {
        "stamp": _TEXT,
        "content": _TEXT,
        "format": _TEXT,
        "pages": pa.int32(),
        "reason": _TEXT,
        "detail": _TEXT,
    }
)
_MOST_PARTS = 16


def recall(store: Store, key: str, stamps: Sequence[str]) -> list[File | Reject | None]:
    """One for each stamp. A reject has no source, since a file may have several."""
    known = _read(store, store.names(f"surveyed/{key}/*.parquet"))
    rows = known.take(pc.index_in(pa.array(stamps, _TEXT), known["stamp"]))
    columns = (rows[name].to_pylist() for name in _SCHEMA.names[1:])
    return [
        File(stamp, content, format, pages) if content else reason and Reject("", None, reason, why)
        for stamp, content, format, pages, reason, why in zip(stamps, *columns, strict=True)
    ]


def remember(store: Store, key: str, found: Mapping[str, File | Reject]) -> None:
    columns = [[getattr(each, name, None) for each in found.values()] for name in _SCHEMA.names[1:]]
    table = pa.table([list(found), *columns], schema=_SCHEMA)
    parts = store.names(f"surveyed/{key}/*.parquet")
    merged = parts if len(parts) >= _MOST_PARTS else []
    data = to_parquet(pa.concat_tables([_read(store, merged), table]))
    store.create(f"surveyed/{key}/{digest(list(found), merged)}.parquet", data)
    store.delete(merged)


def _read(store: Store, parts: Sequence[str]) -> pa.Table:
    tables = [_SCHEMA.empty_table()]
    for name in parts:
        with suppress(FileNotFoundError):  # another run has just merged it
            tables.append(pq.ParquetFile(pa.BufferReader(store.read(name))).read())
    return pa.concat_tables(tables)
