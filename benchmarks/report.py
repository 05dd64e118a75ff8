"""`pagemill report` on a made-up store of 100,000 pages, and of a million.

Each is the tests' store of the first release, with a longer ledger, pool and training.
"""

import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.meter import measure
from benchmarks.table import PAGEMILL, Row
from pagemill.engine.checkpoint import RECORD, Step, checkpoint_folder, read_checkpoint
from pagemill.engine.diagnosis.features import FEATURES
from pagemill.engine.release import read_manifest
from pagemill.engine.run import Run, latest_run
from pagemill.engine.store import Store, open_store

ARCHIVE = Path(__file__).parents[1] / "tests/stores/format-1.tar.xz"
SAMPLES_PER_PAGE, PAGES_PER_STEP = 10, 10
_PART = 250_000
_FATES = {
    ("accept", ""): 0.6,
    ("review", "2 of 3 pairs agree"): 0.17,
    ("review", "unconfirmed table"): 0.08,
    ("withhold", "0 of 3 pairs agree"): 0.07,
    ("rejected", "duplicate"): 0.05,
    ("rejected", "unreadable"): 0.03,
}


def make_store(folder: Path, pages: int) -> Store:
    with tarfile.open(ARCHIVE) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    store, random = open_store(folder / "store"), np.random.default_rng(0)
    run = latest_run(store)
    _lengthen_ledger(store, run, pages, random)
    _lengthen_pool(store, read_manifest(store, run.releases[0]).lineage.pool, pages, random)
    record = read_checkpoint(store, run.checkpoints[0])
    numbers = np.arange(pages // PAGES_PER_STEP)
    losses = (0.2 + 2 / np.sqrt(1 + numbers / 200)) * random.lognormal(0, 0.1, len(numbers))
    record.steps = [Step(loss=each, samples=64, supervised_tokens=65_536) for each in losses]
    store.replace(f"{checkpoint_folder(record.id)}/{RECORD}", record.model_dump_json().encode())
    return store


def _lengthen_ledger(store: Store, run: Run, pages: int, random: np.random.Generator) -> None:
    """A file for each page, which is the costliest case."""
    fates = pl.DataFrame(list(_FATES), ["outcome", "reason"], orient="row")
    rows = fates[random.choice(len(fates), pages, p=list(_FATES.values()))]
    source = pl.format("s3://documents/scans/2026/{}.pdf", pl.int_range(pages))
    rows = rows.with_columns(source=source, page=1, detail=pl.lit(""), pages=1)
    rows.write_ndjson(store.fetch(run.ledger))
    run.pages = {"listed": pages, **dict(rows["outcome"].value_counts().rows())}
    store.replace(f"runs/{run.id}/run.json", run.model_dump_json().encode())


def _lengthen_pool(store: Store, pool: str, pages: int, random: np.random.Generator) -> None:
    """Its parts are links to one file."""
    few = pl.read_parquet(first := store.fetch(f"pools/{pool}/00000.parquet"))
    features = random.normal(-1, 1, (_PART, len(FEATURES))).astype(np.float32)
    part = few.sample(_PART, with_replacement=True, seed=0).with_columns(features=features)
    part.write_parquet(first, compression="lz4")
    for n in range(1, pages * SAMPLES_PER_PAGE // _PART):
        first.with_stem(f"{n:05}").hardlink_to(first)


def rows() -> Iterator[Row]:
    for pages in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            store, out = make_store(Path(folder), pages), Path(folder, "report.html")
            used = measure(PAGEMILL, "report", "--store", store.root, "--out", out)
            yield Row(f"report, {pages:,} pages", used.cpu, "CPU s")
            yield Row("  its peak memory", used.peak / 1e6, "MB")
            yield Row("  its page", out.stat().st_size / 1e6, "MB")
