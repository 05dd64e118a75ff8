"""How far the experts agreed in a run's vote, before any judge had a say."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl
from pydantic import BaseModel

from pagemill.engine.document import Ref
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


def measure_agreement(store: Store, voted: Sequence[Ref]) -> Agreement | None:
    """`voted` are the vote's own verdicts. A judge's would hide the worst disputes."""
    ids = defaultdict(list)
    for ref in voted:
        ids[ref.shard].append(ref.id)
    if not ids:
        return None

    def read(shard: str) -> pl.DataFrame:
        table = read_table(store, f"{shard}/records.parquet", _COLUMNS)
        return pl.DataFrame(table).filter(pl.col("id").is_in(ids[shard]))

    # A shard's name is a digest, so the first few are as good as a random draw.
    verdicts = pl.concat(in_threads(read, sorted(ids)[:MOST_SHARDS]))
    pairs = verdicts["pairs"].explode().drop_nulls().struct.unnest()
    blocks = verdicts.select("blocks", "accepted").explode("blocks", "accepted").drop_nulls()
    kinds = blocks.unnest("blocks").group_by("kind").agg(pl.col("accepted").sum(), pl.len())
    experts = sorted({*pairs["first"].unique(), *pairs["second"].unique()})
    chosen, reasons = Counter(verdicts["expert"]), ", " + verdicts["reason"]
    return Agreement(
        voted=len(voted),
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
