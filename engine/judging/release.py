"""Pairs with known answers to a release in the ordinary format, which any trainer here takes."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from pagemill.engine.budget.shuffle import SHARD_BYTES, SHARD_ROWS
from pagemill.engine.document import Page
from pagemill.engine.identity import sample_id
from pagemill.engine.judging.answers import write_answer
from pagemill.engine.judging.pairs import Pair
from pagemill.engine.judging.settings import SelfJudge
from pagemill.engine.recipe import Student
from pagemill.engine.release import SCHEMA, Licence, Shard, Share, tokens_by
from pagemill.engine.samples.cut import CountTokens, stream_of
from pagemill.engine.schemas import to_parquet

Row = dict[str, Any]


def as_student(judge: SelfJudge) -> Student:
    shared = judge.model_dump(include={"model", "revision", "processor"})
    return Student(longest_side=judge.side, **shared)


def pair_row(page: Page, pair: Pair, judge: SelfJudge, count: CountTokens) -> Row:
    if page.split != "train":
        raise AssertionError(f"the held-out family {page.family} is among the judge's pairs")
    target = write_answer(pair.truth, explains=judge.explains)
    id = sample_id(page.id, pair.image, pair.prompt, target)
    tokens = count((judge.side, judge.side), pair.prompt, target)
    return {
        "id": id,
        "page": page.id,
        "family": page.family,
        "split": page.split,
        "task": f"judge_{pair.subject}",
        "stream": stream_of(page),
        "collection": page.collection,
        "licence": page.licence,
        "capture": page.capture,
        "image": {"bytes": pair.image, "path": f"{id}.png"},
        "prompt": pair.prompt,
        "target": target,
        "supervised_tokens": tokens.supervised,
        "total_tokens": tokens.total,
    }


def write_shards(folder: Path, rows: Iterable[Row]) -> Iterator[Shard]:
    """In the order given, so that a true pair and its false twin share a step.

    All that the two have in common then cancels out of the gradient.
    """
    for number, lot in enumerate(_lots(rows)):
        path, sizes = f"shard-{number:05}.parquet", [len(row["image"]["bytes"]) for row in lot]
        (folder / path).write_bytes(data := to_parquet(pa.Table.from_pylist(lot, SCHEMA), sizes))
        tokens, sha256 = sum(row["supervised_tokens"] for row in lot), hashlib.sha256(data)
        yield Shard(path=path, rows=len(lot), supervised_tokens=tokens, sha256=sha256.hexdigest())


def _lots(rows: Iterable[Row]) -> Iterator[list[Row]]:
    lot, size = [], 0
    for row in rows:
        lot.append(row)
        size += len(row["image"]["bytes"])
        if len(lot) >= SHARD_ROWS or size >= SHARD_BYTES:
            yield lot
            lot, size = [], 0
    if lot:
        yield lot


def account(folder: Path, shards: Sequence[Shard]) -> dict[str, Any]:
    """The fields of the manifest that follow from its rows. It has no budget but what it holds."""
    names = "stream", "collection", "task", "licence", "supervised_tokens"
    rows = pl.scan_parquet([folder / each.path for each in shards], glob=False).select(names)
    table = rows.collect()
    real = tokens_by(table.iter_rows(named=True))
    total = real.tasks.total()
    streams, sources, tasks = (
        {
            name: Share(planned=tokens / total, real=tokens / total, supervised_tokens=tokens)
            for name, tokens in sorted(counts.items())
        }
        for counts in real
    )
    licences = sorted(table.group_by("collection", "licence").len().rows(), key=str)
    return {
        "budget_tokens": total,
        "supervised_tokens": total,
        "rows": len(table),
        "shortfall": None,
        "shares": streams,
        "source_shares": sources,
        "task_shares": tasks,
        "licences": [Licence(source=s, licence=licence, rows=n) for s, licence, n in licences],
    }
