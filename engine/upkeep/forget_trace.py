"""All that came of some pages.

A record descends from them if it names one of them, or a descendant, anywhere in its row.
"""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from concurrent.futures import Executor
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from pagemill.engine.checkpoint import RECORD, Checkpoint
from pagemill.engine.release import MANIFEST, SHARDS
from pagemill.engine.shards import read_table
from pagemill.engine.store import Store
from pagemill.engine.upkeep.forget_files import Named
from pagemill.engine.upkeep.forgotten import read_descents
from pagemill.engine.upkeep.mentions import ID, columns_of, mentioning, read_narrow, strings

_QUOTE_BYTES, _QUOTE_STEP = 40, 8  # of letters and digits: about nine words, or 13 Chinese ones


def trace(store: Store, named: Named, tables: Sequence[str], pool: Executor) -> set[str]:
    """The ids of the pages and their descendants, and the items of work that made them."""
    ids, indexes = named.pages | named.leaves, [n for n in tables if n.endswith("/index.parquet")]
    records = [name for name in tables if not name.endswith(("/index.parquet", "/images.parquet"))]
    descents, quoted = read_descents(store), False
    while True:
        size = len(ids)
        ids.update(*(items for parents, items in descents if not parents.isdisjoint(ids)))
        ids.update(*pool.map(partial(_made_by, store, as_array(ids)), indexes))
        found = set().union(*pool.map(partial(_naming, store, as_array(ids)), records)) - ids
        # A page of another document descends from nothing, whatever a record under its id names.
        ids |= found - drawn_among(store, found, tables, pool)
        if not quoted:
            quoted = True
            ids.update(_quoting(store, as_array(ids), records, pool))
        if len(ids) == size:
            return ids


def drawn_among(store: Store, ids: Set[str], tables: Sequence[str], pool: Executor) -> set[str]:
    def among(name: str) -> Set[str]:
        return ids & set(read_table(store, name, ["id"])["id"].to_pylist())

    drawn = [n for n in tables if n.startswith("work/draw/") and n.endswith("/records.parquet")]
    return set().union(*pool.map(among, drawn if ids else []))


def releases_holding(store: Store, ids: Set[str], pool: Executor) -> tuple[list[str], list[str]]:
    """The published releases, and the shards of those that were never published."""
    wanted = as_array(ids)

    def holds(name: str) -> bool:
        columns = [each for each in ("id", "page") if each in columns_of(store, name).names]
        return bool(mentioning(read_table(store, name, columns), wanted).any())

    shards = store.names(f"releases/*/{SHARDS}")
    holding = [name for name, yes in zip(shards, pool.map(holds, shards), strict=True) if yes]
    published = {name.split("/")[1] for name in store.names(f"releases/*/{MANIFEST}")}
    return (
        sorted(published & {name.split("/")[1] for name in holding}),
        [name for name in holding if name.split("/")[1] not in published],
    )


def checkpoints_from(store: Store, releases: Sequence[str]) -> list[str]:
    """Those trained on the releases, and those trained further from these."""
    names = store.names(f"checkpoints/*/{RECORD}")
    records = [Checkpoint.model_validate_json(store.read(name)) for name in names]
    found = {each.id for each in records if each.release in releases}
    while later := {each.id for each in records if each.start in found} - found:
        found |= later
    return sorted(found)


def as_array(ids: Iterable[str]) -> pa.Array:
    return pa.array(list(ids), pa.large_string())


def _made_by(store: Store, items: pa.Array, index: str) -> list[str]:
    entries = read_table(store, index, ["item", "records"])
    made = entries["records"].filter(mentioning(entries.select(["item"]), items))
    return [id for ids in made.to_pylist() for id in ids]


def _naming(store: Store, ids: pa.Array, name: str) -> list[str]:
    table = read_narrow(store, name)
    if "id" not in table.column_names:
        return []
    found = table["id"].filter(mentioning(table, ids)).to_pylist()
    return [id for id in found if isinstance(id, str) and ID.fullmatch(id)]


def _quoting(store: Store, ids: pa.Array, records: Sequence[str], pool: Executor) -> set[str]:
    """Synthetic pages that repeat a passage of a label, for those made with no note of descent."""

    def labels(name: str) -> list[bytes]:
        if "blocks" not in columns_of(store, name).names:
            return []
        table = read_narrow(store, name)
        return [text for _, text in _texts(table.filter(mentioning(table, ids)))]

    def quoting(name: str) -> list[str]:
        table = read_table(store, name, ["id", "blocks"])
        rows = [row for row, text in _texts(table) if not seen.isdisjoint(_runs(text, _QUOTE_STEP))]
        return [table["id"][row].as_py() for row in rows]

    if not (synthetic := [name for name in records if name.startswith("work/synth/")]):
        return set()
    texts = {text for each in pool.map(labels, records) for text in each}
    seen = {run for text in texts for run in _runs(text, 1)}
    return set().union(*pool.map(quoting, synthetic if seen else []))


def _texts(table: pa.Table) -> Iterator[tuple[int, bytes]]:
    for values, rows in strings(table.select(["blocks"])):
        long = pc.greater_equal(pc.binary_length(values), _QUOTE_BYTES).fill_null(False)
        kept = rows[long.to_numpy(zero_copy_only=False)].tolist()
        for row, text in zip(kept, values.filter(long).to_pylist(), strict=True):
            yield row, re.sub(r"[\W_]+", "", text.casefold()).encode()


def _runs(text: bytes, step: int) -> Iterator[bytes]:
    return (text[at : at + _QUOTE_BYTES] for at in range(0, len(text) - _QUOTE_BYTES + 1, step))
