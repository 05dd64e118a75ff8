"""How far the experts agreed in the latest vote. A run keeps this, as the next vote replaces it."""

from collections import Counter
from itertools import pairwise

import numpy as np
import polars as pl
from pydantic import BaseModel

from pagemill.engine.review.cases import latest_cases
from pagemill.engine.shards import read_table
from pagemill.engine.store import Store, in_threads

_BOUNDS = 0.01, 0.05, 0.1, 0.25, 0.5
BANDS = [f"{low}–{high}" for low, high in pairwise((0, *_BOUNDS, 1))]  # of NED
MOST_SHARDS = 128  # a larger vote is measured on a sample
_COLUMNS = ["id", "reason", "expert", "pairs", "accepted", "blocks.list.element.kind"]


class Distances(BaseModel):
    first: str
    second: str
    median: float
    bands: list[int]  # pages in each of `BANDS`


class Agreement(BaseModel):
    voted: int
    measured: int
    pairs: list[Distances]
    chosen: dict[str, int]  # pages on which each expert's reading is the frame of the label
    failed: dict[str, int]  # pages on which it could not vote
    confirmed: dict[str, tuple[int, int]]  # blocks of each kind: those accepted, and all


def measure_agreement(store: Store) -> Agreement | None:
    cases = pl.scan_parquet(store.fetch(latest_cases(store)), glob=False)
    refs = cases.select(pl.col("verdict").struct.field("id", "shard"))
    sizes = refs.group_by("shard").len().sort("shard").collect(engine="streaming")
    if sizes.is_empty():
        return None
    # A shard's name is a digest, so the first few are as good as a random draw.
    drawn = refs.filter(pl.col("shard").is_in(sizes["shard"].head(MOST_SHARDS).implode()))

    def read(own: pl.DataFrame) -> pl.DataFrame:
        table = read_table(store, f"{own['shard'][0]}/records.parquet", _COLUMNS)
        return pl.DataFrame(table).join(own, on="id", how="semi")

    verdicts = pl.concat(in_threads(read, drawn.collect(engine="streaming").partition_by("shard")))
    pairs = verdicts["pairs"].explode().drop_nulls().struct.unnest()
    blocks = verdicts.select("blocks", "accepted").explode("blocks", "accepted").drop_nulls()
    kinds = blocks.unnest("blocks").group_by("kind").agg(pl.col("accepted").sum(), pl.len())
    experts = sorted({*pairs["first"].unique(), *pairs["second"].unique()})
    chosen, reasons = Counter(verdicts["expert"]), ", " + verdicts["reason"]
    return Agreement(
        voted=int(sizes["len"].sum()),
        measured=len(verdicts),
        pairs=[
            _distances(first, second, own["distance"])
            for (first, second), own in pairs.sort("first", "second").group_by(
                "first", "second", maintain_order=True
            )
        ],
        chosen={name: chosen[name] for name in experts},
        failed={n: int(reasons.str.contains(f", {n}: ", literal=True).sum()) for n in experts},
        confirmed={
            kind: (accepted, blocks)
            for kind, accepted, blocks in kinds.sort("len", "kind", descending=[True, False]).rows()
        },
    )


def _distances(first: str, second: str, distances: pl.Series) -> Distances:
    values = distances.to_numpy()
    bands = np.bincount(np.digitize(values, _BOUNDS), minlength=len(BANDS))
    return Distances(first=first, second=second, median=np.median(values), bands=bands.tolist())
