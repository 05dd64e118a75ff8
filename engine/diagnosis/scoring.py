"""Chooses which samples the student reads, and scores what it wrote."""

from collections.abc import Sequence

import polars as pl

from pagemill.engine.consensus.ballots import comparable
from pagemill.engine.document import Reading
from pagemill.engine.identity import seed_of
from pagemill.engine.metrics.ned import ned


def choose(samples: pl.DataFrame, count: int, max_tokens: int, seed: int) -> pl.DataFrame:
    """Up to `count` samples, spread over the clusters and, within each, over the families.

    A target longer than the decoding limit is left out: its error would be the limit's doing.
    """
    fitting = samples.filter(pl.col("supervised_tokens") <= max_tokens)
    luck = pl.Series("luck", [seed_of(seed, id) for id in fitting["id"]], pl.Int64)
    return (
        fitting.with_columns(luck)
        .sort("luck")
        .with_columns(visit=pl.int_range(pl.len()).over("cluster", "family"))
        .sort("visit", "luck")
        .with_columns(turn=pl.int_range(pl.len()).over("cluster"))
        .sort("turn", "luck")
        .head(count)
        .drop("luck", "visit", "turn")
    )


def errors(targets: Sequence[str], readings: Sequence[Reading]) -> list[float]:
    """NED to the target. An empty or looping reply stays in, with the error that it earns."""
    return [
        ned(comparable(target), comparable(reading.reply))
        for target, reading in zip(targets, readings, strict=True)
    ]
