"""A few of the faults of `make chaos`, and that its checks would notice a wrong result."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from benchmarks.chaos.outcome import differences, read_outcome
from benchmarks.chaos.plan import KINDS, Moment, plan_faults
from pagemill.engine.store import Store


@pytest.mark.skipif(sys.platform != "linux", reason="it adopts orphans, as only Linux can")
def test_killed_processes_change_no_release_and_leave_nothing_running():
    kinds = ["browser", "driver", "expert-errors", "worker"]
    options = "--count", "4", "--until", "release", "--json", "--kinds", *kinds
    command = [sys.executable, "-m", "benchmarks.chaos", *options]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    result = json.loads(done.stdout)
    assert sorted(each["kind"] for each in result["faults"]) == kinds
    assert result["expected"]["release 1"] and result["problems"] == []


def test_a_plan_follows_its_seed_and_reaches_every_stage_and_kind():
    seen = [Moment(f"stage {n}", "write", n % 2 == 0) for n in range(25) for _ in range(6)]
    seen += [Moment("synth", "print", True), Moment("annotate", "ask")]
    plan, same, other = (plan_faults(50, [*KINDS], seen, seed) for seed in (1, 1, 2))
    assert plan == same != other
    assert Counter(each.kind for each in plan) == KINDS
    assert {each.stage for each in plan} == {each.stage for each in seen}


def test_a_lost_page_a_doubled_page_and_another_shard_are_noticed():
    expected = {"ledger": ["a", "b"], "release 1": ("id", ["sha"])}
    assert differences(expected, dict(expected)) == []
    assert differences(expected, {"ledger": ["b", "b"], "release 1": ("id", ["other"])}) == [
        "release 1: ('id', ['other']) instead of ('id', ['sha'])",
        "the ledger lacks a",
        "the ledger has one too many of b",
    ]


def test_an_outcome_is_read_from_s3(bucket):
    store = Store(bucket / "store")
    store.create("runs/r/inputs.jsonl", b"in/a\n")
    store.create("releases/a/manifest.json", b'{"id": "a", "stage": 1, "shards": []}')
    store.create("releases/latest-stage1", b"a")
    summary = {"report": store.url("runs/r/report.html"), "pages": {}, "eval": {}}
    summary |= {"releases": [store.url("releases/a/manifest.json")], "checkpoints": []}
    outcome = read_outcome(summary, "in")
    assert (outcome["ledger"], outcome["latest after release 1"]) == (["a"], "a")
