"""The stage runner on a real Ray, with workers that die and hang."""

import os
import time
from contextlib import contextmanager

import pytest

from pagemill.engine.document import File, Reject
from pagemill.engine.errors import Outage
from pagemill.engine.shards import Outcome, load
from pagemill.tasks.cluster import RAY, local_ray
from pagemill.tasks.jobs import Workers
from pagemill.tasks.stage import Stage, run_stage


@pytest.fixture(scope="module", autouse=True)
def ray_stops_afterwards():
    with local_ray():
        yield


def run(store, names, settings=None, *, blame=None, down=False):
    @contextmanager
    def setup():
        yield f"{os.getpid()} {time.time()}"

    def work(warm, items):
        if "crash" in items:
            os._exit(1)
        if "hang" in items:
            time.sleep(600)
        if down and "flaky" in items:
            raise Outage("the server is down")
        return [Outcome([File(name, warm, "PDF", 1)]) for name in items]

    workers = Workers(work, setup, most=2, job_seconds=3)
    stage = Stage("test", 1, settings, File, workers, shard_size=2, blame=blame)
    return run_stage(RAY, store, stage, {name: name for name in names}, "test")


def test_workers_stay_warm_and_only_new_items_or_settings_cost_work(store):
    first = run(store, "abcdefghij")
    assert [ref.id for ref in first.refs] == list("abcdefghij")
    assert len({file.content for file in load(store, File, first.refs)}) <= 2

    grown = run(store, "zabcdefghij")
    assert (first.computed, grown.computed, grown.refs[1:]) == (10, 1, first.refs)
    changed = run(store, "ab", {"dpi": 300})
    assert changed.computed == 2 and changed.refs[0].key != first.refs[0].key


def test_an_item_that_kills_or_hangs_its_worker_costs_only_itself(store):
    def blame(name, cause):
        return Reject(name, None, "crashed", cause)

    result = run(store, ["a", "crash", "hang", "b", "c"], blame=blame)
    assert [ref.id for ref in result.refs] == ["a", "b", "c"]
    assert [(each.source, each.detail) for each in result.rejects] == [
        ("crash", "its worker died"),
        ("hang", "it hung"),
    ]
    assert run(store, ["a", "crash"], blame=blame).computed == 1


def test_an_outage_commits_nothing_for_its_shard(store):
    with pytest.raises(Outage, match="the server is down"):
        run(store, ["flaky"], down=True)
    with pytest.raises(Outage, match="failed twice"):
        run(store, ["crash"])
    assert store.names("work/**/*.parquet") == []
    assert run(store, ["flaky"]).computed == 1
