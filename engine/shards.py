"""Finished work as Parquet shards, and what a stage has left to do (docs/architecture.md).

A stage's folder is named by its settings, and each shard lists the items that it finished. What
is done is therefore known item by item: new items form new shards and old shards stay valid.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pagemill.engine.document import Entry, Ref, Reject
from pagemill.engine.identity import digest
from pagemill.engine.schemas import IMAGES, SCHEMAS, from_table, to_parquet, to_table
from pagemill.engine.store import Store, in_threads

T = TypeVar("T")


@dataclass(frozen=True)
class Outcome:
    """What one item of work gave. `images` is keyed by record id."""

    records: Sequence[Any] = ()
    images: Mapping[str, bytes] = field(default_factory=dict)
    rejects: Sequence[Reject] = ()
    final: bool = True  # if not, its rejects hold for this run only, and it is tried again


class Index(NamedTuple):
    """A shard's lists, item by item. In Arrow, since samples are too many for an object each."""

    records: pa.ListArray
    rejects: pa.ListArray


class Done(NamedTuple):
    """One item's outcome, as committed."""

    item: str
    shard: str
    held: Index
    row: int

    @property
    def ids(self) -> pa.Array:
        return self.held.records[self.row].values

    @property
    def rejects(self) -> tuple[Reject, ...]:
        if not len(self.held.rejects.values):
            return ()
        return tuple(Reject(**each) for each in self.held.rejects[self.row].as_py())

    @property
    def folder(self) -> str:
        return self.shard.rpartition("/")[0]

    @property
    def refs(self) -> list[Ref]:
        folder = self.folder
        return [Ref(id, self.shard, digest(folder, self.item, id)) for id in self.ids.to_pylist()]


def stage_folder(stage: str, version: int, settings: object) -> str:
    return f"work/{stage}/{digest(stage, version, settings)}"


def commit(store: Store, folder: str, kind: type, outcomes: Mapping[str, Outcome]) -> None:
    records = [record for each in outcomes.values() for record in each.records]
    # By its ids too. They may digest a PNG, which another encoder spells otherwise, and the files
    # that a killed writer left under this name would stay.
    shard = f"{folder}/{digest(sorted(outcomes), sorted(record.id for record in records))}"
    images = {id: image for each in outcomes.values() for id, image in each.images.items()}
    if images:
        table = pa.table([list(images), list(images.values())], schema=IMAGES)
        sizes, repeats = [*map(len, images.values())], len({*images.values()}) < len(images)
        store.create(f"{shard}/images.parquet", to_parquet(table, sizes, repeats))
    store.create(f"{shard}/records.parquet", to_parquet(to_table(kind, records)))
    entries = [
        Entry(item, tuple(record.id for record in each.records), tuple(each.rejects))
        for item, each in outcomes.items()
    ]
    # The index goes last: a shard without one does not count.
    store.create(f"{shard}/index.parquet", to_parquet(to_table(Entry, entries)))


def finished(
    store: Store, folder: str, items: Collection[str], searched: set[str] | None = None
) -> dict[str, Done]:
    """The indexes in `searched` are passed over, and those that are read are added to it."""
    done: dict[str, Done] = {}
    searched = set() if searched is None else searched
    listed = store.names(f"{folder}/*/index.parquet") if items else []
    indexes = [index for index in listed if index not in searched]
    # Each whole, in one request. Threads only wait for it: parsing in them costs more CPU.
    for index, data in zip(indexes, in_threads(store.read, indexes), strict=True):
        entries = pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
        searched.add(index)
        shard = index.removesuffix("/index.parquet")
        held = Index(entries["records"].combine_chunks(), entries["rejects"].combine_chunks())
        for row, item in enumerate(entries["item"].to_pylist()):
            if item in items and item not in done:
                done[item] = Done(item, shard, held, row)
        if len(done) == len(items):
            break
    return done


def uncommitted(rejects: Sequence[Reject]) -> Done:
    """An outcome that holds for this run only."""
    entry = to_table(Entry, [Entry("", (), tuple(rejects))])
    return Done("", "", Index(entry["records"].chunk(0), entry["rejects"].chunk(0)), 0)


def count_finished(store: Store) -> dict[str, int]:
    """Items done by each stage, under any settings."""
    counts: dict[str, int] = defaultdict(int)
    for index in store.names("work/*/*/*/index.parquet"):
        with store.open(index) as file:
            counts[index.split("/")[1]] += pq.read_metadata(file).num_rows
    return dict(counts)


def read_records(store: Store, kind: type[T], name: str) -> list[T]:
    return from_table(kind, read_table(store, name))


def read_table(store: Store, name: str, columns: list[str] | None = None) -> pa.Table:
    with store.open(name) as file:
        return pq.ParquetFile(file).read(columns, use_threads=False)


def load(store: Store, kind: type[T], refs: Sequence[Ref]) -> list[T]:
    return from_table(kind, _select(store, SCHEMAS[kind], refs))


def load_images(store: Store, refs: Sequence[Ref]) -> list[bytes]:
    """Taken straight from each row group, since every Arrow step would copy them all."""
    wanted: dict[str, dict[str, Any]] = defaultdict(dict)
    for ref in refs:
        wanted[ref.home][ref.id] = None
    for shard, images in wanted.items():
        for group in _row_groups(
            store, f"{shard}/images.parquet", IMAGES.names, pa.array([*images])
        ):
            for id, image in zip(group["id"].to_pylist(), group["image"], strict=True):
                if id in images:
                    images[id] = image.as_py()
    return [wanted[ref.home][ref.id] for ref in refs]


def scan(store: Store, kind: type, refs: Sequence[Ref], *columns: str) -> pa.Table:
    """A few columns of many records, for planning. Row `i` belongs to `refs[i]`."""
    return _select(store, _narrow(kind, *columns), refs)


def column(store: Store, kind: type, refs: Sequence[Ref], name: str) -> list[Any]:
    """Made a shard at a time, or a wide column would be held three times over."""
    values: list[Any] = [None] * len(refs)
    for part, rows in _by_shard(store, _narrow(kind, name), refs):
        for row, value in zip(rows, part[name].to_pylist(), strict=True):
            values[row] = value
    return values


def _narrow(kind: type, *columns: str) -> pa.Schema:
    return pa.schema(SCHEMAS[kind].field(name) for name in ("id", *columns))


def _select(store: Store, schema: pa.Schema, refs: Sequence[Ref]) -> pa.Table:
    parts, rows = [schema.empty_table()], []
    for part, wanted in _by_shard(store, schema, refs):
        parts.append(part)
        rows += wanted
    return pa.concat_tables(parts).take(pc.sort_indices(pa.array(rows, pa.int64())))


def _by_shard(
    store: Store, schema: pa.Schema, refs: Sequence[Ref]
) -> Iterator[tuple[pa.Table, list[int]]]:
    """Each shard's rows, with their places among `refs`."""
    rows_by_shard: dict[str, list[int]] = defaultdict(list)
    for row, ref in enumerate(refs):
        rows_by_shard[ref.shard].append(row)
    for shard, wanted in rows_by_shard.items():
        ids = pa.array([refs[row].id for row in wanted])
        found = pa.concat_tables(_row_groups(store, f"{shard}/records.parquet", schema.names, ids))
        found = found.take(pc.index_in(ids, found["id"]))
        for later in (each for each in schema if each.name not in found.column_names):
            found = found.append_column(later, pa.nulls(len(found), later.type))  # an older shard
        yield found.select(schema.names), wanted


def _row_groups(store: Store, name: str, columns: Iterable[str], ids: pa.Array) -> Iterator[Any]:
    """Those that hold any of `ids`, whole."""
    with store.open(name) as file:
        parquet = pq.ParquetFile(file)
        for group in range(parquet.num_row_groups):
            read = partial(parquet.read_row_group, group, use_threads=False)
            if parquet.num_row_groups == 1 or pc.any(pc.is_in(read(["id"])["id"], ids)).as_py():
                yield read(columns)
