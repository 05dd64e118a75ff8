"""Takes documents, and all that came of them, out of the store's working data (docs/operations.md).

Shards are rewritten under their own names, so every reference to another page stays good. The
tombstone is written first with all that was traced, and no run starts until it is marked finished.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from markupsafe import escape

from pagemill.engine.ingest.label_texts import LABELS
from pagemill.engine.schemas import to_parquet
from pagemill.engine.shards import read_table
from pagemill.engine.store import Store
from pagemill.engine.upkeep.forget_files import identify, unpacked_copies
from pagemill.engine.upkeep.forget_trace import (
    as_array,
    checkpoints_from,
    drawn_among,
    releases_holding,
    trace,
)
from pagemill.engine.upkeep.forgotten import (
    DESCENT,
    FORGOTTEN,
    REASON,
    Tombstone,
    read_tombstones,
    write_tombstone,
)
from pagemill.engine.upkeep.journal import JOURNAL, visiting
from pagemill.engine.upkeep.mentions import (
    is_draft,
    mentioning,
    mentions,
    pruned,
    read_narrow,
    shard_of,
)
from pagemill.engine.upkeep.whereabouts import as_forgotten, read_frame, read_ledger

_PUBLISHED = "releases/", "checkpoints/", "training/"
# These hold names and digests only, or the user's own files, or are dealt with by content.
_PASSED_OVER = (
    *_PUBLISHED,
    *(f"{FORGOTTEN}/", f"{DESCENT}/", "examples/", "unpacked/", "surveyed/", "work/survey/"),
    LABELS,
)
_TEXTS = ".json", ".jsonl", ".txt", ".html"
_WITHDRAWN = b"<!doctype html><title>Withdrawn</title><p>This showed a document since forgotten.\n"


@dataclass(frozen=True)
class Edit:
    place: str
    count: int  # of the records, or of the files, that go
    apply: Callable[[], object]
    early: bool = False  # if it was found by what another edit removes


@dataclass(frozen=True)
class Forgetting:
    sources: list[str]
    pages: int
    removed: dict[str, int]
    releases: list[str]
    checkpoints: list[str]
    relatives: list[str]  # other documents of its family, which stay


def forget(store: Store, given: Sequence[str], *, dry_run: bool, workers: int) -> Forgetting:
    with (
        nullcontext() if dry_run else visiting(store, "forget"),
        ThreadPoolExecutor(workers) as pool,
    ):
        named, earlier = identify(store, given), read_tombstones(store)
        listed = sorted(name for name, _, _ in store.listing(""))
        names = [n for n in listed if not is_draft(n) and not n.startswith(_PASSED_OVER)]
        tables = [n for n in names if n.endswith(".parquet") and not n.startswith(JOURNAL)]
        ids = trace(store, named, tables, pool)
        ids.update(*(each.ids for each in earlier if not named.sources.isdisjoint(each.sources)))
        releases, unpublished = releases_holding(store, ids, pool)
        # With those that only the drawing stage knows: quarantined, excluded or mislabelled.
        pages = named.pages | drawn_among(store, ids, tables, pool)
        tombstone = Tombstone(
            sources=sorted(named.sources),
            contents=sorted(named.contents),
            pages=sorted(pages),
            ids=sorted(ids),
        )
        due = [tombstone, *(each for each in earlier if not each.finished)]
        edits = _plan(store, due, names, pool)
        leftovers = [
            n for n in listed if is_draft(n) and not n.startswith((JOURNAL, *_PUBLISHED[1:]))
        ]
        edits += _deletion(store, "drafts", leftovers + unpublished)
        edits += _deletion(store, "labels", [name for name in listed if name == LABELS])
        if not dry_run:
            write_tombstone(store, tombstone)
            for early in (True, False):
                list(pool.map(lambda e: e.apply(), [e for e in edits if e.early is early]))
            for each in reversed(due):
                write_tombstone(store, each.model_copy(update={"finished": True}))
    removed: Counter[str] = Counter()
    for edit in edits:
        removed[edit.place] += edit.count
    checkpoints = checkpoints_from(store, releases)
    counts = dict(sorted((+removed).items()))
    return Forgetting(tombstone.sources, len(pages), counts, releases, checkpoints, named.relatives)


@dataclass(frozen=True)
class _Doomed:
    ids: set[str]
    array: pa.Array
    sources: set[str]
    contents: set[str]


def _plan(
    store: Store, due: Sequence[Tombstone], names: Sequence[str], pool: ThreadPoolExecutor
) -> list[Edit]:
    ids = {id for each in due for id in each.ids}
    sources = {source for each in due for source in each.sources}
    contents = {content for each in due for content in each.contents}
    doomed = _Doomed(ids, as_array(ids), sources, contents)
    shards: dict[str, list[str]] = defaultdict(list)
    for name in names:
        shards[shard_of(name) or ""].append(name)
    others = shards.pop("", [])
    edits = [
        *pool.map(lambda each: list(_shard(store, doomed, *each)), shards.items()),
        *pool.map(lambda name: list(_object(store, doomed, name)), others),
        _deletion(store, "unpacked", unpacked_copies(store, contents)),
    ]
    return [edit for each in edits for edit in each]


def _shard(store: Store, doomed: _Doomed, shard: str, names: list[str]) -> Iterator[Edit]:
    place, index = "/".join(shard.split("/")[:2]), f"{shard}/index.parquet"
    if index not in names:
        yield from _deletion(store, "drafts", names)
        return
    entries = read_table(store, index)
    records = read_narrow(store, f"{shard}/records.parquet")
    sound = set(records["id"].filter(~mentioning(records, doomed.array)).to_pylist())
    rows = entries.to_pylist()
    keep = [_survives(entry, sound, doomed) for entry in rows]
    if all(keep):
        return
    kept = {id for entry, stays in zip(rows, keep, strict=True) if stays for id in entry["records"]}
    gone = as_array({id for entry in rows for id in entry["records"]} - kept)

    def rewrite() -> None:
        if not any(keep):
            store.delete([index, *names])
            return
        # The index goes last: while it lists a record that is gone, the next try comes back here.
        for name in sorted(set(names) - {index}):
            _drop_rows(store, name, lambda table: mentioning(table.select(["id"]), gone))
        store.replace(index, to_parquet(read_table(store, index).filter(keep)))

    yield Edit(place, len(gone), rewrite)


def _survives(entry: dict[str, Any], sound: set[str], doomed: _Doomed) -> bool:
    if entry["item"] in doomed.ids or not sound.issuperset(entry["records"]):
        return False
    # A reason may quote the page. Work that gave nothing else costs little to do again.
    return bool(entry["records"]) or doomed.sources.isdisjoint(
        r["source"] for r in entry["rejects"]
    )


def _object(store: Store, doomed: _Doomed, name: str) -> Iterator[Edit]:
    place, file = name.split("/")[0], name.rpartition("/")[2]
    if file == "inputs.jsonl" or (place, file) == (JOURNAL, "pages.parquet"):
        yield from _ledger(store, doomed, name)
    elif place == JOURNAL:
        return
    elif place == "families":
        yield from _members(store, doomed, name)
    elif mentions(name, doomed.ids):
        yield from _deletion(store, place, [name])
    elif name.endswith(".parquet"):
        if count := int(mentioning(read_narrow(store, name), doomed.array).sum()):
            which = partial(mentioning, ids=doomed.array)
            yield Edit(place, count, partial(_drop_rows, store, name, which))
    elif name.endswith(_TEXTS) and (data := _without(store, doomed, name)) is not None:
        yield Edit(place, 1, partial(store.replace, name, data), early=data is _WITHDRAWN)


def _without(store: Store, doomed: _Doomed, name: str) -> bytes | None:
    """None if nothing has to change."""
    data = store.read(name)
    text = data.decode(json.detect_encoding(data), errors="replace")
    if name.endswith(".html"):
        # Its pictures carry no id, but the record from which it was made does.
        beside = store.names(f"{name.rpartition('/')[0]}/*.json")
        made_of = [text, *(store.read(each).decode(errors="replace") for each in beside)]
        shown = any(mentions(each, doomed.ids) for each in made_of)
        named = any(escape(source) in text for source in doomed.sources)
        return _WITHDRAWN if (shown or named) and data != _WITHDRAWN else None
    if not mentions(text, doomed.ids):
        return None
    if name.endswith(".json"):
        value = json.loads(text)
        return None if (kept := pruned(value, doomed.ids)) == value else json.dumps(kept).encode()
    return "\n".join(line for line in text.split("\n") if not mentions(line, doomed.ids)).encode()


def _ledger(store: Store, doomed: _Doomed, name: str) -> Iterator[Edit]:
    """The rows stay, so that the pages still add up."""
    due = pl.col("source").is_in(doomed.sources) & (pl.col("reason") != REASON)
    read = read_ledger if name.endswith(".jsonl") else read_frame

    def rewrite() -> None:
        rows, data = as_forgotten(read(store, name), due), BytesIO()
        rows.write_ndjson(data) if read is read_ledger else rows.write_parquet(data)
        store.replace(name, data.getvalue())

    if not read(store, name).filter(due).is_empty():
        yield Edit("runs", 0, rewrite)


def _members(store: Store, doomed: _Doomed, name: str) -> Iterator[Edit]:
    """Places stay, so no split changes. A member without a shard is never looked up."""
    table = read_table(store, name)
    due = pc.and_(
        mentioning(table.select(["sheet"]), doomed.array), pc.not_equal(table["shard"], "")
    )
    if pc.any(due).as_py():
        at = table.column_names.index("shard")
        blanked = table.set_column(at, "shard", pc.if_else(due, "", table["shard"]))
        yield Edit("families", 0, partial(store.replace, name, to_parquet(blanked)))


def _drop_rows(store: Store, name: str, which: Callable[[pa.Table], np.ndarray]) -> None:
    """Group by group, so that the file keeps the shape that its readers count on."""
    sink = pa.BufferOutputStream()
    with store.open(name) as file:
        parquet = pq.ParquetFile(file)
        with pq.ParquetWriter(sink, parquet.schema_arrow, use_dictionary=False) as writer:
            for group in map(parquet.read_row_group, range(parquet.num_row_groups)):
                writer.write_table(group.filter(~which(group)))
    store.replace(name, bytes(sink.getvalue()))


def _deletion(store: Store, place: str, names: Sequence[str]) -> list[Edit]:
    return [Edit(place, len(names), partial(store.delete, names))] if names else []
