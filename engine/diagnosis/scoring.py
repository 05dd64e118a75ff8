"""Chooses which samples the student reads, and scores what it wrote."""

import polars as pl

from pagemill.engine.formats.markdown import parse_markdown
from pagemill.engine.rewards import score
from pagemill.engine.rounds import in_rounds
from pagemill.engine.samples.tasks import MARKDOWN_TASKS, Task
from pagemill.engine.scoring.strict import score_blocks


def choose(samples: pl.DataFrame, count: int, max_tokens: int, seed: int) -> pl.DataFrame:
    """Up to `count` samples, spread over the clusters and, within each, over the families.

    A target longer than the decoding limit is left out: its error would be the limit's doing.
    """
    return in_rounds(samples.filter(pl.col("supervised_tokens") <= max_tokens), seed).head(count)


def error(target: str, reply: str, task: Task = "page") -> float:
    """Of the worst kind of element. An empty or looping reply stays in, and earns its error."""
    if task not in MARKDOWN_TASKS:
        return 1 - score(task, target, reply)
    try:
        return score_blocks(parse_markdown(target), parse_markdown(reply)).worst_error
    except ValueError:
        return 1.0
