"""The stage runner on a real Ray and on the plain pool, with workers that die and hang."""

import os
import time
from collections import Counter
from contextlib import contextmanager

import pytest

from pagemill.engine.document import File, Reject
from pagemill.engine.errors import Outage
from pagemill.engine.shards import Outcome, load
from pagemill.tasks.cluster import RAY, run_each
from pagemill.tasks.jobs import IN_PLACE, Crash, Workers
from pagemill.tasks.nodes import Shape, ray_for, session
from pagemill.tasks.pool import local_pool, run_in_order
from pagemill.tasks.progress import Progress
from pagemill.tasks.stage import Stage, run_stage


@pytest.fixture(scope="module", params=["pool", "ray"])
def runner(request):
    with ray_for(None, "local"):
        yield RAY if request.param == "ray" else local_pool(2)


def run(runner, store, names, settings=None, *, blame=None, down=False):
    @contextmanager
    def setup():
        yield f"{os.getpid()} {time.time()}"

    def work(warm, items):
        if any(name.startswith("crash") for name in items):
            os._exit(1)
        if "hang" in items:
            time.sleep(600)
        if down and "flaky" in items:
            raise Outage("the server is down")
        return [Outcome([File(name, warm, "PDF", 1)]) for name in items]

    workers = Workers(work, setup, most=2, job_seconds=3)
    stage = Stage("test", 1, settings, File, workers, shard_size=2, blame=blame)
    return run_stage(runner, store, stage, {name: name for name in names}, "test")


def test_workers_stay_warm_and_only_new_items_or_settings_cost_work(runner, store):
    first = run(runner, store, "abcdefghij")
    assert [ref.id for ref in first.refs] == list("abcdefghij")
    assert len({file.content for file in load(store, File, first.refs)}) <= 2

    grown = run(runner, store, "zabcdefghij")
    assert (first.computed, grown.computed, grown.refs[1:]) == (10, 1, first.refs)
    changed = run(runner, store, "ab", {"dpi": 300})
    assert changed.computed == 2 and changed.refs[0].key != first.refs[0].key


def test_an_item_that_kills_or_hangs_its_worker_costs_only_itself(runner, store):
    def blame(name, cause):
        return Reject(name, None, "crashed", cause)

    result = run(runner, store, ["a", "crash", "hang", "b", "c"], blame=blame)
    assert [ref.id for ref in result.refs] == ["a", "b", "c"]
    assert [(each.source, each.detail) for each in result.rejects] == [
        ("crash", "its worker died"),
        ("hang", "it hung"),
    ]
    assert run(runner, store, ["a", "crash"], blame=blame).computed == 1


def test_an_outage_commits_nothing_for_its_shard(runner, store):
    with pytest.raises(Outage, match="the server is down"):
        run(runner, store, ["flaky"], down=True)
    with pytest.raises(Outage, match="failed twice"):
        run(runner, store, ["crash"])
    assert store.names("work/**/*.parquet") == []
    assert run(runner, store, ["flaky"]).computed == 1


def test_a_file_that_crashes_on_every_page_is_given_up_early(store):
    pages = [f"crash {n}" for n in range(300)]

    def blame(name, cause):
        return Reject(name.split()[0], None, "crashed", cause)

    result = run(local_pool(2), store, [*pages, "a"], blame=blame)
    assert ([ref.id for ref in result.refs], len(result.rejects)) == (["a"], 300)


def test_a_model_s_process_serves_the_next_model_and_a_lone_job(monkeypatch):
    def process(**options):
        work = Workers(lambda *_: (os.getpid(), os.environ["OMP_NUM_THREADS"]), **options)
        return run_each(work, ["job"], Progress("test", 1))[0]

    with ray_for(None, "local"):
        assert process(model=True) == process() == process(model=True)
        # But no model that asks for fewer threads, and none stays where it may have used a GPU.
        monkeypatch.setattr("pagemill.tasks.cluster.live_nodes", lambda: {"a": Shape(2, 1)})
        assert process(model=True, most=1000)[1] == "1" and not session.spare


def test_a_command_s_job_is_tried_twice_and_keeps_its_place(tmp_path):
    def work(_, number):
        if number == 2 or (number == 0 and not (tmp_path / "tried").exists()):
            (tmp_path / "tried").touch()
            os._exit(1)
        return number

    results = run_in_order(Workers(work), 2, Progress("test", 4))
    assert [*results] == [0, 1, Crash("its worker died"), 3]


def test_a_stage_reads_each_index_once(store, monkeypatch):
    run(IN_PLACE, store, "abcd")
    opened, open_ = Counter(), type(store).open
    monkeypatch.setattr(
        type(store), "open", lambda s, name: opened.update([name]) or open_(s, name)
    )
    assert run(IN_PLACE, store, "abcdef").computed == 2
    assert [count for name, count in opened.items() if "index" in name] == [1, 1, 1]
