"""Stage I, and what the probe says of it. Every arm starts from here."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.experiment.bench import Bench, say
from benchmarks.experiment.crops import natural_crops
from benchmarks.experiment.runs import scored, trained
from pagemill.engine.budget.plans import plan_stage_one
from pagemill.engine.budget.second import stock_of
from pagemill.engine.diagnosis.clusters import Clusters, cluster_count, fit_clusters
from pagemill.engine.diagnosis.findings import Diagnosis, diagnose
from pagemill.engine.diagnosis.scoring import choose

_SEED = 0


@dataclass(frozen=True)
class First:
    checkpoint: Path
    pool: pl.DataFrame  # the training crops, with their `cluster` and their `uses` in Stage I
    clusters: Clusters
    diagnosis: Diagnosis


def stage_one(bench: Bench) -> First:
    setup = bench.setup
    pool = natural_crops(bench, "train", setup.pages["train"])
    probe = natural_crops(bench, "probe", setup.pages["probe"])
    rows = plan_stage_one(pool, setup.stage1, _SEED).rows
    say(f"Stage I: {len(rows):,} samples")
    checkpoint = trained(bench, bench.untrained, pool[rows], setup.stage1, _SEED)

    count = cluster_count(probe["family"].n_unique())
    clusters = fit_clusters(pool["features"].to_list(), count, _SEED)
    pool = clustered(pool, clusters).with_columns(uses=np.bincount(rows, minlength=len(pool)))
    mined = choose(pool, setup.mining_samples, bench.student.max_tokens, _SEED)
    read = pl.concat(
        [clustered(probe, clusters).with_columns(uses=0), mined], how="vertical_relaxed"
    )
    marks = scored(bench, checkpoint, read).with_columns(seen=pl.col("uses") > 0)
    diagnosis = diagnose(checkpoint.name, marks, clusters, stock_of(pool, setup.stage2))
    return First(checkpoint, pool, clusters, diagnosis)


def clustered(crops: pl.DataFrame, clusters: Clusters) -> pl.DataFrame:
    return crops.with_columns(cluster=clusters.assign(crops["features"].to_list()))
