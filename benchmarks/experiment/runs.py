"""Trains and reads with Pagemill's own trainer, decoder and marks, in this process."""

import tempfile
from pathlib import Path

import polars as pl

from benchmarks.experiment.bench import AT_ONCE, Bench
from benchmarks.experiment.slips import LONGEST
from benchmarks.tiny import write_rows
from pagemill.engine.checkpoint import RECORD, TrainingJob
from pagemill.engine.diagnosis.marks import mark, marks_frame
from pagemill.engine.identity import digest
from pagemill.engine.release import SCHEMA, open_release
from pagemill.engine.training import PLACEMENT, Training
from pagemill.models.sft import sft
from pagemill.models.student import open_student
from pagemill.models.trainer import train

_SHARD_ROWS = 10_000


def trained(bench: Bench, start: Path, rows: pl.DataFrame, training: Training, seed: int) -> Path:
    """The checkpoint after one pass over the rows, in their order."""
    settings = training.model_dump(include=set(Training.model_fields) - PLACEMENT)
    name = digest(start.name, rows["id"].to_list(), settings, seed)
    out = bench.folder / "checkpoints" / name
    if (out / RECORD).exists():
        return out
    out.mkdir(parents=True, exist_ok=True)
    bench.encoder.prepare(rows)
    samples = rows.with_columns(image=pl.struct(bytes="image")).select(SCHEMA.names).to_dicts()
    with tempfile.TemporaryDirectory() as folder:
        release = write_rows(Path(folder) / name, start, bench.encoder, samples, _SHARD_ROWS)
        store, manifest = open_release(release)
        train(
            TrainingJob(
                name, store, manifest, str(start), start, bench.student, training, seed, out
            ),
            lambda job, model, _, steps: sft(job, model, bench.encoder, steps),
            note=lambda _: None,
        )
    return out


def scored(bench: Bench, checkpoint: Path, crops: pl.DataFrame) -> pl.DataFrame:
    """The crops, with the marks that the checkpoint's greedy replies earn."""

    def read() -> pl.DataFrame:
        replies = []
        with open_student(checkpoint, bench.student, LONGEST + 2, lambda _: None) as predict:
            for some in crops.iter_slices(AT_ONCE):
                replies += predict(some["image"].to_list(), some["prompt"].to_list())
        asked = crops.select("target", "features").rows()
        return marks_frame(
            [
                mark(target, reply, features, "text", stop)
                for (target, features), (reply, stop) in zip(asked, replies, strict=True)
            ]
        )

    return crops.hstack(
        bench.table(f"marks/{digest(checkpoint.name, crops['id'].to_list())}", read)
    )
