"""Orders rows so that any first few are varied."""

import polars as pl

from pagemill.engine.identity import seed_of


def in_rounds(rows: pl.DataFrame, seed: int) -> pl.DataFrame:
    """One row from each `cluster` in turn, and within a cluster one from each `family` in turn."""
    luck = pl.Series("luck", [seed_of(seed, id) for id in rows["id"]], pl.Int64)
    return (
        rows.with_columns(luck)
        .sort("luck")
        .with_columns(visit=pl.int_range(pl.len()).over("cluster", "family"))
        .sort("visit", "luck")
        .with_columns(turn=pl.int_range(pl.len()).over("cluster"))
        .sort("turn", "luck")
        .drop("luck", "visit", "turn")
    )
