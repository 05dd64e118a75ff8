"""Chooses which pages a run pays for."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from pagemill.engine.diagnosis.kmeans import groups
from pagemill.engine.identity import digest
from pagemill.engine.rounds import in_rounds
from pagemill.engine.store import Store

_MOST_CLUSTERS = 64


def varied_order(
    ids: Sequence[str], families: Sequence[str], looks: Sequence[Sequence[float]], count: int
) -> list[int]:
    """Indices, such that the first `count` cover the kinds of page and the documents."""
    if len(ids) <= count or not count:
        return list(range(len(ids)))
    features = np.array(looks)
    clusters = groups(features, min(count, _MOST_CLUSTERS), seed=0)
    rows = pl.DataFrame({"id": ids, "family": families, "cluster": clusters}).with_row_index()
    return in_rounds(rows, seed=0)["index"].to_list()


def nearest(
    looks: Sequence[Sequence[float]], like: Sequence[Sequence[float]], count: int
) -> list[int]:
    """Indices into `looks`. Each of `like` takes its nearest before any takes a second."""
    if not looks or not like:
        return []
    own, wanted = np.array(looks), np.array(like)
    spread = np.concatenate([own, wanted]).std(axis=0) + 1e-9
    orders = [
        np.argsort(np.square((own - each) / spread).sum(axis=1), kind="stable")[:count].copy()
        for each in wanted
    ]
    return list(dict.fromkeys(np.array(orders).T.ravel().tolist()))[:count]


def chosen_before(store: Store) -> set[str]:
    """A page that was chosen once keeps its place, or its readings were paid for in vain."""
    return {id for name in store.names("chosen/*.txt") for id in store.read(name).decode().split()}


def remember_chosen(store: Store, ids: Iterable[str]) -> None:
    if ordered := sorted(ids):
        store.create(f"chosen/{digest(ordered)}.txt", "\n".join(ordered).encode())
