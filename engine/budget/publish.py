"""Writes a planned release: its shards, then its manifest, then the `latest` pointer."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict

import polars as pl
import pyarrow as pa

from pagemill.engine.budget.plans import Plan
from pagemill.engine.document import Ref, Sample
from pagemill.engine.errors import UserError
from pagemill.engine.release import SCHEMA, Manifest, Shard, Share, manifest_name
from pagemill.engine.schemas import to_parquet
from pagemill.engine.shards import load, load_images
from pagemill.engine.store import Store

SHARD_ROWS = 500


def check_plan(plan: Plan, samples: pl.DataFrame) -> None:
    if plan.rows.is_empty():
        raise UserError(
            f"no training sample fits a budget of {plan.budget_tokens} tokens; "
            "raise budget_tokens, or add inputs or synthetic pages"
        )
    held_out = samples.filter(pl.col("split") != "train")
    if leaked := plan.rows.join(held_out, on="family", how="semi")["family"].to_list():
        raise AssertionError(f"the held-out family {leaked[0]} is in the plan")


def cut_into_shards(refs: Sequence[Ref]) -> list[Sequence[Ref]]:
    size = math.ceil(len(refs) / math.ceil(len(refs) / SHARD_ROWS))
    return [refs[start : start + size] for start in range(0, len(refs), size)]


def write_shard(
    store: Store, release: str, number: int, refs: Sequence[Ref], recount: Callable[[str], int]
) -> Shard:
    samples, images = load(store, Sample, refs), load_images(store, refs)
    for sample in samples:
        if recount(sample.target) != sample.supervised_tokens:
            raise AssertionError(f"the tokens of sample {sample.id} do not recount")
    rows = [
        asdict(sample) | {"image": {"bytes": image, "path": f"{sample.id}.png"}}
        for sample, image in zip(samples, images, strict=True)
    ]
    path = f"shard-{number:05}.parquet"
    name = f"releases/{release}/{path}"
    store.create(name, to_parquet(pa.Table.from_pylist(rows, SCHEMA), [*map(len, images)]))
    return Shard(
        path=path,
        rows=len(rows),
        supervised_tokens=sum(sample.supervised_tokens for sample in samples),
        # Of what is stored, which an interrupted run may have written.
        sha256=hashlib.sha256(store.read(name)).hexdigest(),
    )


def real_shares(plan: Plan) -> dict[str, Share]:
    tokens = dict(plan.rows.group_by("group").agg(pl.col("supervised_tokens").sum()).iter_rows())
    return {
        group: Share(
            planned=planned,
            real=tokens.get(group, 0) / sum(tokens.values()),
            supervised_tokens=tokens.get(group, 0),
        )
        for group, planned in plan.shares.items()
    }


def shortfall(plan: Plan, samples: pl.DataFrame) -> str | None:
    missing = plan.budget_tokens - int(plan.rows["supervised_tokens"].sum())
    if missing < max(samples["supervised_tokens"]):
        return None
    return f"{missing} tokens short: the samples on offer have reached their cap on repeats"


def publish(store: Store, manifest: Manifest) -> None:
    store.create(manifest_name(manifest.id), manifest.model_dump_json(indent=2).encode())
    store.replace(f"releases/latest-stage{manifest.stage}", manifest.id.encode())
