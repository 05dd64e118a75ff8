"""Runs a stage over the items that the store does not hold yet."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE

from pagemill.engine.document import Ref, Reject
from pagemill.engine.errors import Outage
from pagemill.engine.shards import Done, Outcome, commit, finished, stage_folder
from pagemill.engine.store import Store
from pagemill.tasks.cluster import CRASH_ADVICE, Crash, Workers, capacity, run_jobs
from pagemill.tasks.progress import show_progress

Item = TypeVar("Item")

# The store alone says what is done.
stage_task = task(cache_policy=NO_CACHE, persist_result=False)


@dataclass(frozen=True)
class Stage(Generic[Item]):
    name: str
    version: int  # raise it when the same settings and input would give another result
    settings: object  # all else that the result depends on
    record: type
    workers: Workers[list[Item]]  # its work gives one Outcome for each item
    shard_size: int = 64
    # For stages that open the user's files, where a crash is the item's fault and not an outage.
    blame: Callable[[Item, str], Reject] | None = None


@dataclass(frozen=True)
class StageResult:
    done: dict[str, Done]  # in the order of the items
    computed: int

    @property
    def refs(self) -> list[Ref]:
        return [ref for each in self.done.values() for ref in each.refs]

    @property
    def rejects(self) -> list[Reject]:
        return [reject for each in self.done.values() for reject in each.rejects]


def run_stage(
    store: Store, stage: Stage[Item], items: Mapping[str, Item], label: str
) -> StageResult:
    """`items` is keyed by a digest of all that each item brings to the result."""
    folder = stage_folder(stage.name, stage.version, stage.settings)
    work, record = stage.workers.work, stage.record

    def finish(tool: Any, shard: dict[str, Item]) -> None:
        outcomes: Iterable[Outcome] = work(tool, list(shard.values()))
        commit(store, folder, record, dict(zip(shard, outcomes, strict=True)))

    workers: Workers[Any] = replace(stage.workers, work=finish)  # type: ignore[arg-type]
    with show_progress(label, len(items)) as progress:
        done = finished(store, folder, items)
        todo = [key for key in items if key not in done]
        progress.done = reused = len(done)
        if todo:
            size = min(stage.shard_size, math.ceil(len(todo) / capacity(workers)[0]))
            shards = deque(
                {key: items[key] for key in todo[start : start + size]}
                for start in range(0, len(todo), size)
            )
            retried: set[str] = set()
            for shard, result in run_jobs(workers, shards, progress):
                if not isinstance(result, Crash):
                    progress.done += len(shard)
                elif retried.isdisjoint(shard):
                    # One at a time, so that only the item at fault fails again.
                    retried.update(shard)
                    shards.extend({key: item} for key, item in shard.items())
                elif stage.blame:
                    # Not committed: the cause may be this machine's, so the next run tries again.
                    ((key, item),) = shard.items()
                    done[key] = Done(rejects=(stage.blame(item, result.cause),))
                    progress.done += 1
                else:
                    raise Outage(f"{label}: a shard failed twice, {result.cause}; {CRASH_ADVICE}")
            done |= finished(store, folder, set(todo))
        progress.note = f"{reused} reused" if reused else ""
    return StageResult({key: done[key] for key in items}, len(todo))
