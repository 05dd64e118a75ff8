"""Chooses which pages a run pays for."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from pagemill.engine.diagnosis.clusters import fit_clusters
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
    clusters = fit_clusters(features, min(count, _MOST_CLUSTERS), seed=0).assign(features)
    rows = pl.DataFrame({"id": ids, "family": families, "cluster": clusters}).with_row_index()
    return in_rounds(rows, seed=0)["index"].to_list()


def chosen_before(store: Store) -> set[str]:
    """A page that was chosen once keeps its place, or its readings were paid for in vain."""
    return {id for name in store.names("chosen/*.txt") for id in store.read(name).decode().split()}


def remember_chosen(store: Store, ids: Iterable[str]) -> None:
    if ordered := sorted(ids):
        store.create(f"chosen/{digest(ordered)}.txt", "\n".join(ordered).encode())
