"""Deletes what nothing needs any more (docs/operations.md).

A shard is needed if a run that still counts used it, or if an object outside `work/` names it.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial

import pyarrow.compute as pc

from pagemill.engine.release import MANIFEST
from pagemill.engine.store import DRAFT, Store
from pagemill.engine.upkeep.journal import JOURNAL, Visit, read_uses, read_visits, visiting
from pagemill.engine.upkeep.lineage import keep_lineage
from pagemill.engine.upkeep.mentions import ID, columns_of, is_draft, read_narrow, shard_of, strings

# Commands that keep no journal, as `review import`, may be writing a draft just now.
DRAFT_SECONDS = 3600
_SHARD = re.compile(r"work/[\w.-]+/[0-9a-f]{24}/[0-9a-f]{24}")
_NAME_NO_SHARD = (
    *("checkpoints/", "training/", "unpacked/", "examples/"),
    *("surveyed/", "labels/", "forgotten/", "lineage/"),
)


@dataclass
class Unit:
    """Objects that stay or go together."""

    kind: str
    names: list[str] = field(default_factory=list)
    size: int = 0
    written: float = 0.0


@dataclass(frozen=True)
class Collection:
    deleted: dict[str, Unit]
    paid: dict[str, Unit]  # unreferenced, but spared


def collect(
    store: Store, *, keep_days: float, readings: bool, dry_run: bool, workers: int
) -> Collection:
    with (
        nullcontext() if dry_run else visiting(store, "collect"),
        ThreadPoolExecutor(workers) as pool,
    ):
        now, units = time.time(), _units(store)
        since = now - keep_days * 86400
        visits = {visit.folder: visit for visit in read_visits(store)}
        uses = dict(zip(visits, pool.map(partial(read_uses, store), visits.values()), strict=True))
        needed = _still_used(visits, uses, since)
        needed |= {name for name, unit in units.items() if unit.written >= since}
        needed |= _named(store, units, needed, pool)
        # Without a finished run's word, as in a store from before the journal, all may be in use.
        ended = (folder for folder, visit in visits.items() if visit.state == "finished")
        vouched = {_stage(name) for folder in ended for name in uses[folder]}

        def is_due(name: str, unit: Unit) -> bool:
            if unit.kind == "drafts":
                return unit.written < now - DRAFT_SECONDS
            if unit.kind == "shards" and _stage(name) not in vouched:
                return False
            return unit.kind != "kept" and name not in needed

        due = {name: unit for name, unit in sorted(units.items()) if is_due(name, unit)}
        shards = [name for name, unit in due.items() if unit.kind == "shards" and not readings]
        costly = pool.map(partial(_is_paid, store), shards)
        paid = {name: due.pop(name) for name, yes in zip(shards, costly, strict=True) if yes}
        if not dry_run:
            keep_lineage(
                store,
                [name for name, unit in due.items() if unit.kind == "shards"],
                [name for name, unit in due.items() if unit.kind == "journals"],
            )
            # What names a shard goes before the shard, so that no interruption leaves it dangling.
            for last in (False, True):
                now_due = [u for u in due.values() if (u.kind == "shards") is last]
                list(pool.map(partial(_delete, store), now_due))
    return Collection(due, paid)


def _units(store: Store) -> dict[str, Unit]:
    units: dict[str, Unit] = defaultdict(lambda: Unit("kept"))
    for name, size, written in store.listing(""):
        kind, key = _unit_of(name)
        unit = units[key]
        unit.kind, unit.size, unit.written = kind, unit.size + size, max(unit.written, written)
        unit.names.append(name)
    for key, unit in units.items():
        if unit.kind == "shards" and f"{key}/index.parquet" not in unit.names:
            unit.kind = "drafts"
    return dict(units)


def _unit_of(name: str) -> tuple[str, str]:
    parts = name.split("/")
    if is_draft(name):
        depth = next(n for n, part in enumerate(parts) if part.startswith(DRAFT))
        return "drafts", "/".join(parts[: depth + 1])
    if shard := shard_of(name):
        return "shards", shard
    if len(parts) > 2 and parts[0] in ("pools", JOURNAL, "runs"):
        kind = {"pools": "pools", JOURNAL: "journals", "runs": "kept"}[parts[0]]
        return kind, "/".join(parts[:2])
    return "cases" if name.startswith("review/cases/") else "kept", name


def _still_used(
    visits: Mapping[str, Visit], uses: Mapping[str, set[str]], since: float
) -> set[str]:
    """All of recent and running visits, and each stage's last use and last finished one."""
    used: set[str] = set()
    last: dict[tuple[str, bool], str] = {}
    for folder, visit in visits.items():
        if visit.heard >= since or visit.state == "running":
            used |= {folder, *uses[folder]}
        for stage in {"", *map(_stage, uses[folder])} if visit.kind == "run" else ():
            last[stage, False] = last[stage, visit.state == "finished"] = folder
    for (stage, _), folder in last.items():
        used |= {folder, *(name for name in uses[folder] if _stage(name) == stage)}
    return used


def _named(store: Store, units: Mapping[str, Unit], needed: set[str], pool: Executor) -> set[str]:
    """The shards, pools and lists of cases that lasting objects name, and those that these name."""
    latest = {f"runs/{store.read(name).decode()}" for name in store.names("runs/latest*")}
    stale = {key for key in units if key.startswith("runs/")} - needed - latest
    found: set[str] = set()
    reading = [
        key
        for key, unit in units.items()
        if (unit.kind == "kept" and key not in stale and not key.startswith(_NAME_NO_SHARD))
        or (unit.kind in ("pools", "cases") and key in needed)
    ]
    while reading:
        names = [name for key in reading for name in units[key].names]
        fresh = set().union(*pool.map(partial(_names_in, store), names)) - found
        found |= fresh
        reading = [key for key in fresh if key in units and units[key].kind != "shards"]
    return found


def _names_in(store: Store, name: str) -> set[str]:
    if name.startswith("releases/") and not name.endswith(MANIFEST):
        return set()
    if name.endswith(".parquet"):
        return set(_shards_in(store, name))
    if "." in name.rpartition("/")[2] and not name.endswith(".json"):
        return set()
    text = store.read(name).decode(errors="replace")
    ids = ID.findall(text)
    return {
        *_SHARD.findall(text),
        *(f"pools/{id}" for id in ids),
        *(f"review/cases/{id}.parquet" for id in ids),
    }


def _shards_in(store: Store, name: str) -> Iterator[str]:
    for values, _ in strings(read_narrow(store, name)):
        yield from values.filter(pc.starts_with(values, "work/")).unique().to_pylist()


def _stage(name: str) -> str:
    return name.split("/")[1]


def _is_paid(store: Store, shard: str) -> bool:
    return "reply" in columns_of(store, f"{shard}/records.parquet").names


def _delete(store: Store, unit: Unit) -> None:
    """What makes a shard or a folder count goes first."""
    marks = "/index.parquet", "/.folder"
    store.delete(sorted(unit.names, key=lambda name: not name.endswith(marks)))


def total_size(units: Iterable[Unit]) -> int:
    return sum(unit.size for unit in units)
