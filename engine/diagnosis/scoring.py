"""Chooses which samples the student reads."""

import polars as pl

from pagemill.engine.rounds import in_rounds


def choose(samples: pl.DataFrame, count: int, max_tokens: int | None, seed: int) -> pl.DataFrame:
    """Up to `count` samples, spread over the clusters and, within each, over the families.

    A target longer than `max_tokens` is left out: its error would be the decoding limit's doing.
    """
    if max_tokens:
        samples = samples.filter(pl.col("supervised_tokens") <= max_tokens)
    # Ordering costs a digest for each row, so a large cluster is thinned first.
    kept = max(4 * count, 5000) / pl.len().over("cluster")
    return in_rounds(samples.filter(pl.col("id").hash(0) / 2.0**64 <= kept), seed).head(count)
