"""Cuts a release into optimiser steps, a step into workers' shares, and a share into batches.

Every worker derives the same steps from the release alone, so none waits for a step that another
does not have, and a run resumes from a step's number.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from pagemill.engine.errors import UserError
from pagemill.engine.release import Manifest, read_columns, read_rows
from pagemill.engine.store import Store
from pagemill.engine.training import Training

Row = dict[str, Any]
MAX_PADDING = 0.05  # of a batch's tokens


def step_sizes(store: Store, manifest: Manifest, training: Training) -> list[int]:
    """How many rows each step takes. No image is read."""
    if not manifest.rows:
        raise UserError(f"release {manifest.id} has no samples; build one from more pages")
    try:
        counts = read_columns(store, manifest, ["supervised_tokens"]).column(0).to_numpy()
    except (OSError, pa.ArrowInvalid):
        fix = "pagemill verify names it"
        raise UserError(f"a shard of release {manifest.id} is missing or damaged; {fix}") from None
    limit = training.samples_per_step or training.tokens_per_step
    sizes, rows, filled = [], 0, 0
    for tokens in counts:
        rows += 1
        filled += 1 if training.samples_per_step else int(tokens)
        if filled >= limit:
            sizes.append(rows)
            rows = filled = 0
            if len(sizes) == training.max_steps:
                break
    return sizes + [rows] * bool(rows)


def read_steps(
    store: Store, manifest: Manifest, sizes: Sequence[int], first: int = 0
) -> Iterator[list[Row]]:
    """The rows of each step from `first` on. Shards that lie wholly before it are not opened."""
    skip, shards = sum(sizes[:first]), list(manifest.shards)
    while shards and skip >= shards[0].rows:
        skip -= shards.pop(0).rows
    rows = islice(read_rows(store, manifest.model_copy(update={"shards": shards})), skip, None)
    for size in sizes[first:]:
        yield list(islice(rows, size))


def share_of(rows: Sequence[Row], rank: int, workers: int) -> list[Row]:
    """One worker's rows, which may be none. The longest go first, each to the least loaded."""
    loads, mine = [0] * workers, []
    for row in sorted(rows, key=lambda row: -row["total_tokens"]):
        taker = loads.index(min(loads))
        loads[taker] += row["total_tokens"]
        if taker == rank:
            mine.append(row)
    return mine


def group_by_length(lengths: Sequence[int], batch_tokens: int) -> list[list[int]]:
    """Batches of indices, each within `batch_tokens` once padded. A longer sample goes alone."""
    groups: list[list[int]] = []
    real = 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        real += lengths[index]
        padded = lengths[groups[-1][0]] * (len(groups[-1]) + 1) if groups else 0
        if groups and padded <= batch_tokens and padded - real <= MAX_PADDING * padded:
            groups[-1].append(index)
        else:
            groups.append([index])
            real = lengths[index]
    return groups
