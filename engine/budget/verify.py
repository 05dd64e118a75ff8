"""Checks a release against its manifest, and names every fault that it finds."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from io import BytesIO
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from pagemill.engine.errors import Rejected
from pagemill.engine.identity import sample_id
from pagemill.engine.release import CARD, SCHEMA, SHARDS, Manifest, Shard, shard_name, tokens_by
from pagemill.engine.samples.pool import has_pool, read_pool
from pagemill.engine.store import Store

Recount = Callable[[tuple[int, int], str, str], tuple[int, int]]
"""An image's size, a prompt and a target to supervised and total tokens."""


@dataclass(frozen=True)
class Fault:
    where: str
    code: str
    detail: str


@dataclass
class Tally:
    """What one shard really holds."""

    faults: list[Fault] = field(default_factory=list)
    read: bool = False  # to its end
    families: set[str] = field(default_factory=set)
    tokens: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    licences: Counter[tuple[str, str | None]] = field(default_factory=Counter)


def check_shard(store: Store, name: str, shard: Shard, recount: Recount) -> Tally:
    tally, rows = Tally(), 0

    def fault(code: str, detail: str, where: str = shard.path) -> None:
        tally.faults.append(Fault(where, code, detail))

    try:
        data = store.read(name)
        if (found := hashlib.sha256(data).hexdigest()) != shard.sha256:
            fault("digest", f"its SHA-256 is {found[:12]}…, not {shard.sha256[:12]}…")
        parquet = pq.ParquetFile(pa.BufferReader(data))
        if not parquet.schema_arrow.equals(SCHEMA):
            fault("columns", "its columns are not those of a release")
            return tally
        for batch in parquet.iter_batches(64):
            for row in batch.to_pylist():
                for code, detail in _row_faults(row, recount):
                    fault(code, detail, f"{shard.path} row {rows} ({row['id']})")
                tally.families.add(row["family"])
                key = row["stream"], row["collection"], row["task"]
                tally.tokens[key] += row["supervised_tokens"] or 0
                tally.licences[row["collection"], row["licence"]] += 1
                rows += 1
    except FileNotFoundError:
        fault("missing", "the file is not there")
        return tally
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        fault("unreadable", " ".join(str(error).split()))
        return tally
    tally.read = True
    for what, real, stated in (
        ("rows", rows, shard.rows),
        ("tokens", tally.tokens.total(), shard.supervised_tokens),
    ):
        if real != stated:
            fault("total", f"it holds {real:,} {what}, and the manifest says {stated:,}")
    return tally


def _row_faults(row: Mapping[str, Any], recount: Recount) -> Iterator[tuple[str, str]]:
    if empty := [name for name, value in row.items() if value is None and name != "licence"]:
        yield "columns", f"it has no {', '.join(empty)}"
        return
    if row["split"] != "train":
        yield "split", f"it is of the split {row['split']}"
    try:
        image = Image.open(BytesIO(row["image"]["bytes"] or b""))
        image.verify()
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        yield "image", "its image is damaged"
        return
    if row["id"] != sample_id(row["page"], row["image"]["bytes"], row["prompt"], row["target"]):
        yield "digest", "its page, image, prompt or target is not the one that its id was made of"
    try:
        counts = recount(image.size, row["prompt"], row["target"])
    except Rejected as why:
        yield why.reason, why.detail
        return
    for column, count in zip(("supervised_tokens", "total_tokens"), counts, strict=True):
        if count != row[column]:
            yield "recount", f"{column} is {row[column]:,}, and the tokenizer counts {count:,}"


def check_whole(store: Store, manifest: Manifest, tallies: Sequence[Tally]) -> Iterator[Fault]:
    listed = Counter(shard_name(store, manifest, shard) for shard in manifest.shards)
    folder = PurePosixPath(next(iter(listed))).parent
    for shard in manifest.shards:
        if "/" in shard.path or not fnmatchcase(shard.path, SHARDS):
            yield Fault(shard.path, "listing", f"datasets loads only the {SHARDS} beside the card")
    for name in store.names(str(folder / SHARDS)):
        if listed[name] != 1:
            detail = f"the manifest lists it {listed[name]} times, and datasets loads it once"
            yield Fault(PurePosixPath(name).name, "listing", detail)
    if not store.exists(str(folder / CARD)):
        yield Fault(CARD, "missing", "the dataset card is not there")
    for code, detail in _total_faults(manifest):
        yield Fault("manifest", code, detail)
    if all(tally.read for tally in tallies):  # or every share would repeat the shard's fault
        for detail in _share_faults(manifest, tallies):
            yield Fault("manifest", "share", detail)
        real: Counter[tuple[str, str | None]] = Counter()
        for tally in tallies:
            real.update(tally.licences)
        if real != {(each.source, each.licence): each.rows for each in manifest.licences}:
            yield Fault("manifest", "licence", "its rows by source and licence are not the shards'")
    if has_pool(store, manifest.lineage.pool):
        families = set().union(*(tally.families for tally in tallies))
        splits = read_pool(store, manifest.lineage.pool, "family", "split").unique()
        for family, split in sorted(splits.remove(split="train").rows()):
            if family in families:
                yield Fault(f"family {family}", "split", f"the store holds it out as {split}")


def _total_faults(manifest: Manifest) -> Iterator[tuple[str, str]]:
    for name in ("rows", "supervised_tokens"):
        real = sum(getattr(shard, name) for shard in manifest.shards)
        if real != (stated := getattr(manifest, name)):
            yield "total", f"{name} is {stated:,}, and its shards add up to {real:,}"
    missing = manifest.budget_tokens - manifest.supervised_tokens
    if missing < 0:
        yield "budget", f"it is {-missing:,} tokens over its budget"
    elif missing >= max(manifest.longest_sample, 1) and not manifest.shortfall:
        yield "budget", f"it is {missing:,} tokens short of its budget, and gives no reason"


def _share_faults(manifest: Manifest, tallies: Sequence[Tally]) -> Iterator[str]:
    real = tokens_by(
        {"stream": stream, "collection": source, "task": task, "supervised_tokens": tokens}
        for tally in tallies
        for (stream, source, task), tokens in tally.tokens.items()
    )
    total = max(real.tasks.total(), 1)
    compared = [(manifest.task_shares, real.tasks)]
    if manifest.stage == 1:
        compared += [(manifest.shares, real.streams), (manifest.source_shares, real.sources)]
    elif (grouped := sum(share.supervised_tokens for share in manifest.shares.values())) != total:
        # A row does not say which of Stage II's groups it filled.
        yield f"its groups add up to {grouped:,} tokens, and the shards hold {total:,}"
    for shares, tokens in compared:
        for name in sorted({*shares, *tokens}, key=str):
            found = f"{name} has {tokens[name]:,} tokens ({tokens[name] / total:.2%})"
            if (share := shares.get(name)) is None:
                yield f"{found}, and no share"
            elif (
                share.supervised_tokens != tokens[name]
                or abs(share.real - tokens[name] / total) > 1e-9
            ):
                yield f"{found}, not {share.supervised_tokens:,} ({share.real:.2%})"
