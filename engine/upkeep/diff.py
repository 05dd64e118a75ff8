"""How one release differs from the one before it."""

import json

import polars as pl
from pydantic import BaseModel

from pagemill.engine.release import read_columns, read_manifest
from pagemill.engine.store import Store

_COLUMNS = ["id", "page", "stream", "collection", "task", "supervised_tokens"]


class Change(BaseModel):
    added: int = 0
    removed: int = 0
    kept: int = 0


class Diff(BaseModel):
    old: str | None  # None before the first release
    new: str
    samples: Change = Change()  # distinct ones; a corrected label removes one and adds one
    pages: Change = Change()
    tokens: dict[str, tuple[int, int]] = {}  # before and after, by source and by task

    @property
    def name(self) -> str:
        return f"diffs/{self.old or 'none'}-{self.new}.json"

    def __str__(self) -> str:
        if self.old == self.new:
            return "none: the same release as the last"
        changes = (
            f"{name} +{each.added:,} -{each.removed:,}"
            for name, each in (("pages", self.pages), ("samples", self.samples))
        )
        return f"{', '.join(changes)} since {self.old or 'nothing'}"


def diff_releases(store: Store, old: str | None, new: str) -> Diff:
    """Also keeps it in the store, with the ids of the pages that came and went."""
    if old == new:
        return Diff(old=old, new=new)
    after = _rows(store, new)
    before = _rows(store, old) if old else after.clear()
    samples, *_ = _compare(before["id"], after["id"])
    pages, added, removed = _compare(before["page"], after["page"])
    was, now = _tokens(before), _tokens(after)
    tokens = {name: (was.get(name, 0), now.get(name, 0)) for name in sorted(was | now)}
    diff = Diff(old=old, new=new, samples=samples, pages=pages, tokens=tokens)
    ids = {"added": added.sort().to_list(), "removed": removed.sort().to_list()}
    store.create(diff.name, json.dumps(diff.model_dump() | {"page_ids": ids}, indent=2).encode())
    return diff


def _rows(store: Store, release: str) -> pl.DataFrame:
    return pl.DataFrame(read_columns(store, read_manifest(store, release), _COLUMNS))


def _compare(before: pl.Series, after: pl.Series) -> tuple[Change, pl.Series, pl.Series]:
    before, after = before.unique(), after.unique()
    added = after.filter(~after.is_in(before.implode()))
    removed = before.filter(~before.is_in(after.implode()))
    change = Change(added=len(added), removed=len(removed), kept=len(after) - len(added))
    return change, added, removed


def _tokens(rows: pl.DataFrame) -> dict[str, int]:
    tokens = pl.col("supervised_tokens").cast(pl.Int64).sum()
    names = pl.format("{}: {}", "stream", "collection"), pl.format("task: {}", "task")
    return {
        key: count
        for name in names
        for key, count in rows.group_by(name.alias("name")).agg(tokens).iter_rows()
    }
