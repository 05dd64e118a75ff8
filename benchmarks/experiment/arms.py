"""The arms differ only in the diagnosis that the planner is given, and the new crops on offer."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np
import polars as pl

from benchmarks.experiment.additions import support
from benchmarks.experiment.bench import Bench, say
from benchmarks.experiment.first import First, clustered
from benchmarks.experiment.runs import scored, trained
from benchmarks.experiment.setup import ARMS, Arm
from pagemill.engine.budget.second import plan_stage_two
from pagemill.engine.diagnosis.findings import Diagnosis
from pagemill.engine.diagnosis.stock import cluster_quotas

_KEPT = "id", "family", "stream", "capture", "error"


def run_arms(bench: Bench, first: First, held_out: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Each run's errors on the held-out crops, beside what it was trained on."""
    setup = bench.setup
    for seed in setup.seeds:
        for arm in ARMS:
            diagnosis, pool = offer(bench, first, arm, seed)
            for share in setup.budget_shares:
                budget = round(share * setup.stage2.budget_tokens)
                stage = setup.stage2.model_copy(update={"budget_tokens": budget})
                rows = pool[plan_stage_two(pool, diagnosis, stage, seed).rows]
                checkpoint = trained(bench, first.checkpoint, rows, stage, seed)
                errors = scored(bench, checkpoint, held_out).select(_KEPT)
                say(f"seed {seed}, {arm}, {budget:,} tokens: {fmean(errors['error']):.3%}")
                tokens = pl.col("supervised_tokens")
                spent = rows.select(
                    tokens=tokens.sum(),
                    new_tokens=tokens.filter(pl.col("uses") == 0).sum(),
                    degraded_tokens=tokens.filter(stream="degraded").sum(),
                )
                yield errors.join(spent, how="cross").with_columns(
                    arm=pl.lit(arm), seed=seed, budget=budget
                )


def offer(bench: Bench, first: First, arm: Arm, seed: int) -> tuple[Diagnosis, pl.DataFrame]:
    match arm:
        case "stage2":
            diagnosis, new = first.diagnosis, support(bench, first, first.diagnosis)
        case "shuffled":
            diagnosis = shuffled(first.diagnosis, seed)
            new = support(bench, first, diagnosis)
        case "replay":
            diagnosis, new = undiagnosed(first.diagnosis), first.pool.clear()
    pool = first.pool.with_columns(added=False)
    if len(new):
        new = clustered(new, first.clusters).with_columns(uses=0, added=True)
        pool = pl.concat([pool, new], how="vertical_relaxed")
    return diagnosis, pool


def shuffled(diagnosis: Diagnosis, seed: int) -> Diagnosis:
    """Deals each cluster another's weight and action at random. The hard examples stay.

    The novel bucket, which is the last, keeps its own: it may have no member to make pages like.
    """
    findings = diagnosis.clusters
    donors = [*np.random.default_rng(seed).permutation(len(findings) - 1), -1]
    clusters = [
        own.model_copy(update=findings[donor].model_dump(include={"weight", "action"}))
        for own, donor in zip(findings, donors, strict=True)
    ]
    dealt = diagnosis.model_copy(update={"clusters": clusters})
    base = {each.cluster: each.base_tokens for each in findings}
    return dealt.with_tokens(wanted_tokens=cluster_quotas(dealt.budget_tokens, base, dealt.weights))


def undiagnosed(diagnosis: Diagnosis) -> Diagnosis:
    """Under this the planner gives back Stage I's mix."""
    clusters = [f.model_copy(update={"weight": 1.0, "action": "none"}) for f in diagnosis.clusters]
    return Diagnosis(checkpoint="", clusters=clusters, probe_samples=0, mined_samples=0, hard=[])
