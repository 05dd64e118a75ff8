"""The Arrow schema of each record. Changing one changes the store's format."""

import io
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar, cast

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from pagemill.engine.document import (
    Case,
    Decision,
    Entry,
    File,
    Likeness,
    Member,
    Opinion,
    Page,
    Pairing,
    Question,
    Reading,
    Ref,
    Reject,
    Sample,
    Sheet,
    Verdict,
)

T = TypeVar("T")

ROW_GROUP_BYTES = 32 << 20

_TEXT, _INT, _REAL = pa.string(), pa.int32(), pa.float64()
_CELL = pa.struct({"row": _INT, "column": _INT, "text": _TEXT, "rowspan": _INT, "colspan": _INT})
_BLOCK = pa.struct(
    {
        "id": _TEXT,
        "kind": _TEXT,
        "text": _TEXT,
        "cells": pa.list_(_CELL),
        "outline": pa.list_(pa.list_(_REAL)),
        "rotation": _INT,
        "language": _TEXT,
    }
)
_PAIR = pa.struct({"first": _TEXT, "second": _TEXT, "distance": _REAL})
_REJECT = pa.struct({"source": _TEXT, "page": _INT, "reason": _TEXT, "detail": _TEXT})
_REF = pa.struct(dict.fromkeys(["id", "shard", "key", "images"], _TEXT))
_VOTER = pa.struct({"name": _TEXT, "adapter": _TEXT, "reading": _REF})

SCHEMAS: dict[type, pa.Schema] = {
    File: pa.schema({"id": _TEXT, "content": _TEXT, "format": _TEXT, "pages": _INT}),
    Sheet: pa.schema(
        {
            "id": _TEXT,
            "width": _INT,
            "height": _INT,
            "capture": _TEXT,
            "turned": _INT,
            "text": _TEXT,
            "flags": pa.list_(_TEXT),
            "look": pa.list_(_REAL),
            "sketch": pa.binary(),
            "detail": pa.binary(),
        }
    ),
    Likeness: pa.schema({"id": _TEXT, "same": pa.bool_()}),
    Member: pa.schema(dict.fromkeys(["sheet", "shard", "content", "family", "split"], _TEXT)),
    Page: pa.schema(
        {
            "id": _TEXT,
            "family": _TEXT,
            "split": _TEXT,
            "source": _TEXT,
            "number": _INT,
            "capture": _TEXT,
            "width": _INT,
            "height": _INT,
            "pixels": _TEXT,
            "parent": _TEXT,
            "origin": _TEXT,
            "blocks": pa.list_(_BLOCK),
            "complete": pa.bool_(),
            "collection": _TEXT,
            "licence": _TEXT,
            "text": _TEXT,
            "flags": pa.list_(_TEXT),
            "control_points": pa.list_(pa.list_(_REAL)),
            "cropped": pa.bool_(),
            "seed": pa.int64(),
            "parameters": _TEXT,
        }
    ),
    Reading: pa.schema(
        dict.fromkeys(["id", "subject", "model", "request", "reply", "stop"], _TEXT)
    ),
    Verdict: pa.schema(
        {
            "id": _TEXT,
            "route": _TEXT,
            "reason": _TEXT,
            "expert": _TEXT,
            "blocks": pa.list_(_BLOCK),
            "accepted": pa.list_(pa.bool_()),
            "pairs": pa.list_(_PAIR),
        }
    ),
    Sample: pa.schema(
        {
            "id": _TEXT,
            "page": _TEXT,
            "family": _TEXT,
            "split": _TEXT,
            "task": _TEXT,
            "stream": _TEXT,
            "prompt": _TEXT,
            "target": _TEXT,
            "supervised_tokens": _INT,
            "total_tokens": _INT,
            "features": pa.list_(_REAL),
            "collection": _TEXT,
            "licence": _TEXT,
            "capture": _TEXT,
            "origin": _TEXT,
            "content": pa.int64(),
        }
    ),
    Entry: pa.schema({"item": _TEXT, "records": pa.list_(_TEXT), "rejects": pa.list_(_REJECT)}),
    Reject: pa.schema(_REJECT),
    Ref: pa.schema(_REF),
    Case: pa.schema(
        {
            "id": _TEXT,
            "source": _TEXT,
            "number": _INT,
            "page": _REF,
            "verdict": _REF,
            "voters": pa.list_(_VOTER),
            "route": _TEXT,
            "judged": pa.bool_(),
            "doubted": pa.bool_(),
            "findings": pa.list_(_TEXT),
        }
    ),
    Pairing: pa.schema(
        {"id": _TEXT, "page": _TEXT, "place": _INT}
        | dict.fromkeys(["subject", "prompt", "reader"], _TEXT)
        | {"blocks": pa.list_(_BLOCK)}
    ),
    Opinion: pa.schema(
        dict.fromkeys(["id", "page", "reply", "stop"], _TEXT) | {"yes": _REAL, "no": _REAL}
    ),
    Question: pa.schema(
        {
            "id": _TEXT,
            "page": _TEXT,
            "source": _TEXT,
            "number": _INT,
            "width": _INT,
            "height": _INT,
            "route": _TEXT,
            "audit": pa.bool_(),
            "blocks": pa.list_(_BLOCK),
        }
    ),
    Decision: pa.schema(
        {
            "id": _TEXT,
            "page": _TEXT,
            "question": _TEXT,
            "ruling": _TEXT,
            "blocks": pa.list_(_BLOCK),
            "note": _TEXT,
            "route": _TEXT,
            "audit": pa.bool_(),
            "corrected": pa.bool_(),
            "by": pa.list_(_TEXT),
            "at": _REAL,
            "revised": _REAL,
        }
    ),
}
IMAGES = pa.schema({"id": _TEXT, "image": pa.large_binary()})


_ADAPTERS: dict[type, TypeAdapter[Any]] = {
    kind: TypeAdapter(cast(Any, list)[kind]) for kind in SCHEMAS
}


def to_table(kind: type[T], records: Iterable[T]) -> pa.Table:
    return pa.Table.from_pylist(_ADAPTERS[kind].dump_python(list(records)), SCHEMAS[kind])


def from_table(kind: type[T], table: pa.Table) -> list[T]:
    records: list[T] = _ADAPTERS[kind].validate_python(table.to_pylist())
    return records


def to_parquet(table: pa.Table, image_sizes: Sequence[int] = (), repeats: bool = False) -> bytes:
    """Serialises in memory, so that a failure can never publish half a file.

    Row groups are cut by the bytes of their images: sized by rows, they outgrow their readers.
    With `repeats`, a group holds each `image` once, however many of its rows show it.
    """
    cuts, held = [0], 0
    for row, size in enumerate(image_sizes):
        if held and held + size > ROW_GROUP_BYTES:
            cuts.append(row)
            held = 0
        held += size
    sink = io.BytesIO()  # which grows in place, and hands over its bytes without a copy
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="snappy",
        use_dictionary=["image"] if repeats else False,
        dictionary_pagesize_limit=2 * ROW_GROUP_BYTES,
        write_statistics=not image_sizes,  # those of images cost as much as writing them
    ) as writer:
        for start, end in zip(cuts, [*cuts[1:], table.num_rows], strict=True):
            writer.write_table(table.slice(start, end - start))
    return sink.getvalue()
