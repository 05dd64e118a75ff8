"""A release as its readers see it: a manifest and Parquet shards (docs/formats.md)."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, JsonValue, ValidationError

from pagemill.engine.errors import UserError
from pagemill.engine.s3_path import Location, written
from pagemill.engine.store import FORMAT, MARKER, Store, in_threads, open_store

MANIFEST = "manifest.json"
CARD = "README.md"
SHARDS = "shard-*.parquet"
IMAGE = pa.struct({"bytes": pa.binary(), "path": pa.string()})


def image_features(column: str) -> dict[str, str]:
    """The metadata by which Hugging Face `datasets` decodes a column as images.

    A grey picture is stored with one channel, which not every model's processor takes.
    """
    features = {column: {"_type": "Image", "mode": "RGB"}}
    return {"huggingface": json.dumps({"info": {"features": features}})}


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
        "image": IMAGE,
        "prompt": pa.string(),
        "target": pa.string(),
        "supervised_tokens": pa.int32(),
        "total_tokens": pa.int32(),  # prompt, image and target
    },
    image_features("image"),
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


class Licence(BaseModel):
    source: str
    licence: str | None
    rows: int


class Lineage(BaseModel):
    pool: str  # the store's list of the samples that were on offer
    parent: str | None = None  # the release that a Stage II release replays
    checkpoint: str | None = None  # the checkpoint whose errors shaped it


class Manifest(BaseModel):
    format: int = FORMAT
    id: str
    stage: int
    trains: Literal["parser", "self_judge"] = "parser"
    tokenizer: str
    tokenizer_revision: str
    tokenizer_digest: str  # see `Encoder.fingerprint`
    student: dict[str, JsonValue] = {}  # the other settings under which they were counted
    budget_tokens: int
    supervised_tokens: int
    rows: int
    longest_sample: int = 0  # on offer, in supervised tokens
    shortfall: str | None  # why the budget could not be filled
    shares: dict[str, Share]  # by stream, or in Stage II by group
    source_shares: dict[str, Share] = {}
    task_shares: dict[str, Share] = {}
    licences: list[Licence] = []
    lineage: Lineage
    shards: list[Shard]


class Tokens(NamedTuple):
    """Supervised tokens, under the names that a manifest's shares have."""

    streams: Counter[str]
    sources: Counter[str]
    tasks: Counter[str]


def tokens_by(rows: Iterable[Mapping[str, Any]]) -> Tokens:
    tokens = Tokens(Counter(), Counter(), Counter())
    for row in rows:
        names = row["stream"], f"{row['stream']}: {row['collection']}", row["task"]
        for counts, name in zip(tokens, names, strict=True):
            counts[name] += row["supervised_tokens"]
    return tokens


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
            raise UserError(f"{store.url(name)} is damaged; delete its release and run again")
        for batch in pq.ParquetFile(pa.BufferReader(data)).iter_batches(64, columns=columns):
            yield from batch.to_pylist()


def read_columns(store: Store, manifest: Manifest, columns: list[str]) -> pa.Table:
    """Narrow columns of every row, without reading the images or checking the digests."""

    def read(shard: Shard) -> pa.Table:
        with store.open(shard_name(store, manifest, shard)) as file:
            return pq.ParquetFile(file).read(columns)

    return pa.concat_tables(in_threads(read, manifest.shards))


def open_release(path: Location) -> tuple[Store, Manifest]:
    """A release by its manifest or its folder, wherever it lies, or a store's newest release.

    The store is for `read_rows` and `shard_name` only: a release that was copied has no other.
    """
    if (path / MARKER).is_file():
        store = open_store(path)
        if not (pointers := store.names("releases/latest-stage*")):
            raise UserError(f"the store at {path} has no release; make one with pagemill run")
        newest = max(pointers, key=lambda name: (written(store.locate(name)), name))
        path = store.locate(manifest_name(store.read(newest).decode()))
    file = path if path.is_file() else path / MANIFEST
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
    if (folder.parent.name, folder.name) == ("releases", manifest.id):
        return Store(folder.parent.parent), manifest
    return Store(folder), manifest


def shard_name(store: Store, manifest: Manifest, shard: Shard) -> str:
    copied = store.locate(MANIFEST).is_file()
    return shard.path if copied else f"releases/{manifest.id}/{shard.path}"
