"""Time and memory of planning both stages over ten million samples, by the flow's own functions.

The store has the samples stage's real layout, without the images. Each step runs in a process of
its own, so that its peak memory is its own.
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks.meter import measure_call
from benchmarks.table import Row
from pagemill.engine.budget.accounts import account
from pagemill.engine.budget.publish import publish
from pagemill.engine.budget.settings import FirstBudget, SecondBudget
from pagemill.engine.budget.shuffle import SHARD_ROWS, spill_jobs
from pagemill.engine.budget.stages import Draft, draft_stage_one, draft_stage_two
from pagemill.engine.diagnosis.features import FEATURES
from pagemill.engine.diagnosis.findings import Diagnosis, Finding
from pagemill.engine.diagnosis.settings import Diagnosis as Settings
from pagemill.engine.document import Entry
from pagemill.engine.recipe import Recipe
from pagemill.engine.release import Manifest, Shard
from pagemill.engine.samples.pool import write_pool
from pagemill.engine.schemas import SCHEMAS, to_parquet
from pagemill.engine.shards import finished
from pagemill.engine.store import Store

SAMPLES = int(os.environ.get("PAGEMILL_SAMPLES", 10_000_000))
_FOLDER = "work/samples/benchmark"
_PER_PAGE, _PER_SHARD = 25, 400  # sixteen pages to a shard, as in the flow
_TASKS = np.array(["page"] + ["region"] * 4 + ["component"] * 20)
_LENGTHS = np.array([1000] + [150] * 4 + [30] * 20)
_CLUSTERS = 16


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        make_store(store := Store(Path(scratch)), SAMPLES)
        steps = {"gather the pool": gather, "plan I": plan_first, "plan II": plan_second}
        for name, step in steps.items():
            if step is plan_second:
                measure_call(publish_first, store, SAMPLES)
            used = measure_call(step, store, SAMPLES)
            yield Row(f"{name}, {SAMPLES:,} samples", used.cpu, "CPU s")
            yield Row("  by the clock", used.wall, "s")
            yield Row("  peak memory", used.peak / 1e9, "GB")


def _recipe(samples: int) -> Recipe:
    return Recipe.model_construct(
        diagnosis=Settings(clusters=_CLUSTERS),
        stage1=FirstBudget(budget_tokens=samples * 90),
        stage2=SecondBudget(budget_tokens=samples * 20),
    )


def gather(store: Store, samples: int) -> None:
    pages = finished(store, _FOLDER, {f"{page:024}" for page in range(samples // _PER_PAGE)})
    store.create("pool", write_pool(store, pages).encode())


def plan_first(store: Store, samples: int) -> tuple[Draft, dict[str, Any]]:
    draft = draft_stage_one(store, _recipe(samples), store.read("pool").decode())
    fields = account(draft.plan, draft.pool)
    spill_jobs(draft.pool, draft.plan.rows)
    return draft, fields


def publish_first(store: Store, samples: int) -> None:
    """A release of ids alone, which is all that Stage II's plan reads."""
    draft, fields = plan_first(store, samples)
    shards = []
    for number, start in enumerate(range(0, len(draft.plan.rows), SHARD_ROWS)):
        ids = draft.pool.select("id")[draft.plan.rows[start : start + SHARD_ROWS]]
        store.create(f"releases/first/{number}", to_parquet(ids.to_arrow()))
        shards.append(Shard(path=str(number), rows=len(ids), supervised_tokens=0, sha256=""))
    store.create("hard", "\n".join(ids["id"]).encode())
    manifest = Manifest.model_construct(
        id="first", stage=1, tokenizer="", lineage=draft.lineage, shards=shards, **fields
    )
    publish(store, manifest.model_copy(update={"tokenizer_revision": "", "tokenizer_digest": ""}))


def plan_second(store: Store, samples: int) -> None:
    clusters = [
        Finding(cluster=n, description="", families=0, error=0, shrunk=0, weight=1 + n % 3)
        for n in range(_CLUSTERS + 1)  # and the novel bucket
    ]
    hard = store.read("hard").decode().split()
    found = Diagnosis(checkpoint="", clusters=clusters, probe_samples=0, mined_samples=0, hard=hard)
    draft = draft_stage_two(store, _recipe(samples), "first", store.read("pool").decode(), found)
    account(draft.plan, draft.pool)
    spill_jobs(draft.pool, draft.plan.rows)


def make_store(store: Store, samples: int) -> None:
    random = np.random.default_rng(0)
    pages = _PER_SHARD // _PER_PAGE
    for shard in range(samples // _PER_SHARD):
        digits = random.bytes(12 * _PER_SHARD).hex().encode()
        ids = pa.array(np.frombuffer(digits, "S24")).cast(pa.string())
        items = [f"{shard * pages + page:024}" for page in range(pages)]
        stream = ("real", "synthetic", "degraded")[shard % 3]
        source = "synthetic" if stream == "synthetic" else f"source {random.geometric(0.2)}"
        lengths = np.tile(_LENGTHS, pages) * random.lognormal(0, 0.5, _PER_SHARD)
        same = {
            "split": "train" if shard % 25 else "eval",
            "stream": stream,
            "collection": source,
            "licence": "CC0-1.0",
            "origin": "exact",
        }
        features = random.random(_PER_SHARD * len(FEATURES))  # most features are shares
        records = {
            "id": ids,
            "family": np.repeat(items, _PER_PAGE),
            # Each shard of views shows the texts of the shard before it.
            "content": (shard - (stream == "degraded")) * _PER_SHARD + np.arange(_PER_SHARD),
            "task": np.tile(_TASKS, pages),
            "supervised_tokens": lengths.astype(np.int32) + 1,
            "features": pa.ListArray.from_arrays(
                range(0, len(features) + 1, len(FEATURES)), features
            ),
            **{name: pa.repeat(value, _PER_SHARD) for name, value in same.items()},
        }
        made = pa.ListArray.from_arrays(range(0, _PER_SHARD + 1, _PER_PAGE), ids)
        index = pa.table([items, made, [[]] * pages], schema=SCHEMAS[Entry])
        folder = store.fetch(f"{_FOLDER}/{shard:024}")
        folder.mkdir(parents=True)
        (folder / "records.parquet").write_bytes(to_parquet(pa.table(records)))
        (folder / "index.parquet").write_bytes(to_parquet(index))
