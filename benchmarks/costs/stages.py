"""The stages that have no command of their own, each in a new Python."""

import pickle
from dataclasses import replace
from functools import cache
from pathlib import Path

from benchmarks import budget
from benchmarks.costs import baselines, cutting
from benchmarks.costs.desk import Desk, Trial, articles, beside, call, rows_of, student, views
from benchmarks.meter import Usage
from pagemill.engine.judging.known import folder_pages
from pagemill.engine.recipe import Splits
from pagemill.engine.store import Store

_SORT = "Polars reads and sorts the pool"


def samples(desk: Desk, pages: int) -> Trial:
    store, _, ours = _cut(desk, pages)
    peer = "Pillow decodes and encodes the samples"
    return beside(ours, peer, baselines.recode_stored, store.root, "images.parquet", "PNG")


def release(desk: Desk, pages: int) -> Trial:
    store, files, _ = _cut(desk, pages)
    ours, peer = call(cutting.release, store, files, student(desk)), "PyArrow copies the images"
    return beside(ours, peer, baselines.copy_parquet, store.root, "images.parquet")


def pool(desk: Desk, count: int) -> Trial:
    store, ours = _pooled(desk, count)
    peer = "PyArrow reads the same shards"
    return beside(ours, peer, baselines.read_parquet, store.root / "work", "*.parquet")


def plan_one(desk: Desk, count: int) -> Trial:
    store, _ = _pooled(desk, count)
    ours = call(budget.plan_first, store, count)
    return beside(ours, _SORT, baselines.sort_parquet, store.root / "pools")


def plan_two(desk: Desk, count: int) -> Trial:
    store, _ = _pooled(desk, count)
    call(budget.publish_first, store, count)
    ours = call(budget.plan_second, store, count)
    return beside(ours, _SORT, baselines.sort_parquet, store.root / "pools")


@cache
def _cut(desk: Desk, pages: int) -> tuple[Store, list[Path], Usage]:
    """Each page comes with one view, as at the defaults."""
    files, scratch = [], desk.new().parent
    for folder in (articles(desk, pages).path, views(desk, pages).path):
        rows = {row["id"]: row for row in rows_of(folder)}
        for known in folder_pages(folder, Splits()):
            row = rows[known.page.id]
            page = replace(known.page, origin="exact", capture=row["capture"])
            files.append(path := scratch / str(len(files)))
            path.write_bytes(pickle.dumps((page, (folder / row["file_name"]).read_bytes())))
    store = Store(desk.new())
    return store, files, call(cutting.cut, store, files, student(desk))


@cache
def _pooled(desk: Desk, count: int) -> tuple[Store, Usage]:
    budget.make_store(store := Store(desk.new()), count)
    return store, call(budget.gather, store, count)
