"""A release as its readers see it: a manifest and Parquet shards (docs/store.md)."""

import hashlib
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from pagemill.engine.errors import UserError
from pagemill.engine.store import FORMAT, Store

SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "page": pa.string(),
        "family": pa.string(),
        "split": pa.string(),
        "task": pa.string(),
        "stream": pa.string(),
        "collection": pa.string(),
        "licence": pa.string(),
        "capture": pa.string(),
        "image": pa.struct({"bytes": pa.binary(), "path": pa.string()}),
        "prompt": pa.string(),
        "target": pa.string(),
        "supervised_tokens": pa.int32(),
    }
)


class Shard(BaseModel):
    path: str  # relative to the manifest
    rows: int
    supervised_tokens: int
    sha256: str


class Share(BaseModel):
    planned: float
    real: float
    supervised_tokens: int


class Lineage(BaseModel):
    pool: str  # the store's list of the samples that were on offer
    parent: str | None = None  # the release that a Stage II release replays
    checkpoint: str | None = None  # the checkpoint whose errors shaped it


class Manifest(BaseModel):
    format: int = FORMAT
    id: str
    stage: int
    tokenizer: str
    tokenizer_revision: str
    budget_tokens: int
    supervised_tokens: int
    rows: int
    shortfall: str | None  # why the budget could not be filled
    shares: dict[str, Share]
    lineage: Lineage
    shards: list[Shard]


def manifest_name(release: str) -> str:
    return f"releases/{release}/manifest.json"


def read_manifest(store: Store, release: str) -> Manifest:
    return Manifest.model_validate_json(store.read(manifest_name(release)))


def read_rows(
    store: Store, manifest: Manifest, columns: list[str] | None = None
) -> Iterator[dict[str, Any]]:
    """Every row in training order, with one shard in memory at a time."""
    for shard in manifest.shards:
        name = f"releases/{manifest.id}/{shard.path}"
        data = store.read(name)
        if hashlib.sha256(data).hexdigest() != shard.sha256:
            raise UserError(f"{store.path(name)} is damaged; delete its release and run again")
        for batch in pq.ParquetFile(pa.BufferReader(data)).iter_batches(64, columns=columns):
            yield from batch.to_pylist()
