"""The experiment's plumbing, at a size at which nothing is learnt."""

import json
from pathlib import Path

import polars as pl
import pytest

from benchmarks.experiment import __main__ as command
from benchmarks.experiment.arms import offer, shuffled
from benchmarks.experiment.bench import Bench
from benchmarks.experiment.first import First, stage_one
from benchmarks.experiment.results import markdown, summarise
from benchmarks.experiment.setup import ARMS, Setup
from pagemill.engine.diagnosis.findings import Diagnosis, Finding

SMALL = """
pages = { train = 4, probe = 2, eval = 2 }
held_out_crops = 2
degraded = 0.5
mining_samples = 8
support_pages = 2
stage1 = { budget_tokens = 600 }
stage2 = { budget_tokens = 200 }
budget_shares = [1.0]
seeds = [1]
"""


def test_arms_spend_equal_tokens_and_a_second_run_trains_nothing(tmp_path, monkeypatch, capsys):
    def with_a_weak_cluster(bench: Bench) -> First:
        """So small a probe finds none."""
        first = stage_one(bench)
        weak = first.diagnosis.clusters[0]
        weak.action, weak.weight = "support", 3
        offers.update({arm: offer(bench, first, arm, 1)[1] for arm in ARMS})
        return first

    offers: dict[str, pl.DataFrame] = {}
    monkeypatch.setattr(command, "stage_one", with_a_weak_cluster)
    (setup := tmp_path / "small.toml").write_text(SMALL)
    arguments = ["--out", str(tmp_path), "--setup", str(setup), "--json"]
    command.main(arguments)
    printed = capsys.readouterr().out

    points = {point["arm"]: point for point in json.loads(printed)["points"]}
    assert all(200 - 7 < points[arm]["tokens"] <= 200 for arm in ARMS)
    assert points["replay"]["new_tokens"] == 0 < points["stage2"]["new_tokens"]
    added = {arm: pool.filter("added") for arm, pool in offers.items()}
    assert set(added["stage2"]["cluster"]) == {0}
    assert len(added["stage2"]) > len(added["replay"]) == 0
    crops = pl.read_parquet(tmp_path / "crops" / "*.parquet")
    held_out = set(crops.filter(pl.col("split") != "train")["family"])
    assert len(held_out) == 4
    assert all(held_out.isdisjoint(pool["family"]) for pool in offers.values())
    assert (tmp_path / "eval.png").exists()

    monkeypatch.setattr("benchmarks.experiment.runs.train", None)
    command.main(arguments)
    assert capsys.readouterr().out == printed


def diagnosis_of(weights: list[float]) -> Diagnosis:
    findings = [
        Finding(cluster=n, description="", weight=w, action="support" if w > 1 else "none")
        for n, w in enumerate(weights)
    ]
    found = Diagnosis(checkpoint="", clusters=findings, probe_samples=0, mined_samples=0, hard=[])
    return found.with_tokens(base_tokens=dict.fromkeys(range(len(weights)), 100))


def test_shuffling_moves_each_weight_with_its_action_and_its_tokens():
    found = diagnosis_of([3, 1, 1, 1, 1, 1, 1, 1]).model_copy(update={"budget_tokens": 1000})
    dealt = shuffled(found, 1).clusters
    [boosted] = [each for each in dealt if each.action == "support"]
    assert boosted.cluster != 0
    assert (boosted.weight, boosted.wanted_tokens) == (3, 300)


def test_a_gain_pairs_families_against_the_other_arms_whole_budget():
    crops = pl.DataFrame({"id": ["a", "b", "c"], "family": ["x", "x", "y"], "stream": "degraded"})
    errors = {("stage2", 50): [0.1, 0.3, 0.1], ("replay", 100): [0.4, 0.4, 0.2]}
    runs = pl.concat(
        crops.with_columns(
            error=pl.Series(errors.get((arm, budget), [0.0] * 3)) + luck,
            **{"arm": pl.lit(arm), "budget": budget, "seed": seed, "tokens": budget},
            **{"new_tokens": 0, "degraded_tokens": budget},
        )
        for arm in ARMS
        for budget in (50, 100)
        for seed, luck in ((1, 0.0), (2, 0.1))
    )
    results = summarise("eval", diagnosis_of([1]), crops.with_columns(error=0.5), runs)
    [half] = [each for each in results.contrasts if (each.budget, each.over) == (50, "replay")]
    assert half.gains["degraded"].families == 2
    assert half.gains["degraded"].gain == pytest.approx(0.15)
    assert "| Replay | 100 | 0% | 100% | 35.00 (30.00 to 40.00) |" in markdown(results)


def test_a_misspelt_setting_is_refused_before_any_work(tmp_path: Path, capsys):
    (setup := tmp_path / "bad.toml").write_text("stage2 = { budget = 5 }")
    with pytest.raises(SystemExit):
        command.main(["--out", str(tmp_path / "out"), "--setup", str(setup)])
    assert "stage2.budget" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    assert Setup().changed({"stage2": {"budget_tokens": 5}}).stage2.samples_per_step == 64
