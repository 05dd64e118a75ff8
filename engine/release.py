"""A release as its readers see it: a manifest and Parquet shards (docs/store.md)."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ValidationError

from pagemill.engine.errors import UserError
from pagemill.engine.store import FORMAT, MARKER, Store, open_store

MANIFEST = "manifest.json"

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
        "total_tokens": pa.int32(),  # prompt, image and target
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
    tokenizer_digest: str  # see `Encoder.fingerprint`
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
        name = shard_name(store, manifest, shard)
        data = store.read(name)
        if hashlib.sha256(data).hexdigest() != shard.sha256:
            raise UserError(f"{store.path(name)} is damaged; delete its release and run again")
        for batch in pq.ParquetFile(pa.BufferReader(data)).iter_batches(64, columns=columns):
            yield from batch.to_pylist()


def open_release(path: Path) -> tuple[Store, Manifest]:
    """A release by its manifest or its folder, wherever it lies, or a store's newest release.

    The store is for `read_rows` and `shard_name` only: a release that was copied has no other.
    """
    if (path / MARKER).is_file():
        store = open_store(path)
        pointers = [store.path(name) for name in store.names("releases/latest-stage*")]
        if not pointers:
            raise UserError(f"the store at {path} has no release; make one with pagemill run")
        newest = max(pointers, key=lambda pointer: pointer.stat().st_mtime_ns)
        path = store.path(manifest_name(newest.read_text()))
    file = path / MANIFEST if path.is_dir() else path
    if not file.is_file():
        raise UserError(f"no release at {path}; name a {MANIFEST}, its folder or a store")
    try:
        manifest = Manifest.model_validate_json(file.read_bytes())
    except ValidationError as error:
        fault = error.errors()[0]
        why = " ".join([*map(str, fault["loc"]), fault["msg"].lower()])
        raise UserError(f"{file} is not a release's manifest ({why}); name another") from None
    if manifest.format > FORMAT:
        raise UserError(f"{file} has the newer format {manifest.format}; upgrade Pagemill")
    folder = file.absolute().parent
    if folder.parts[-2:] == ("releases", manifest.id):
        return Store(folder.parents[1]), manifest
    return Store(folder), manifest


def shard_name(store: Store, manifest: Manifest, shard: Shard) -> str:
    copied = store.exists(MANIFEST)
    return shard.path if copied else f"releases/{manifest.id}/{shard.path}"
