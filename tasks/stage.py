"""Runs a stage over the items that the store does not hold yet."""

import math
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

from pagemill.engine.document import Ref, Reject
from pagemill.engine.errors import Outage
from pagemill.engine.shards import Done, Outcome, commit, finished, stage_folder, uncommitted
from pagemill.engine.store import Store
from pagemill.engine.upkeep.forgotten import DETAIL, REASON, read_forgotten
from pagemill.engine.upkeep.journal import note_stage, note_use
from pagemill.tasks.jobs import CRASH_ADVICE, Crash, Runner, Workers
from pagemill.tasks.progress import Progress, show_progress

Item = TypeVar("Item")

_CRASHES_FOR_A_FILE = 3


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
    # The page that an item loads. Items whose pages lie together are then worked on together:
    # pages are read a row group at a time, so scattered ones would each cost a whole group.
    reads: Callable[[Item], Ref] | None = None

    @property
    def folder(self) -> str:
        return stage_folder(self.name, self.version, self.settings)


@dataclass(frozen=True)
class StageResult:
    done: dict[str, Done]  # in the order of the items
    computed: int

    @cached_property
    def refs(self) -> list[Ref]:
        return [ref for each in self.done.values() for ref in each.refs]

    @property
    def rejects(self) -> list[Reject]:
        return [reject for each in self.done.values() for reject in each.rejects]


class Backlog(Generic[Item]):
    """The items that a stage's folder lacks. Each shard's index is read once."""

    def __init__(self, store: Store, folder: str, items: Mapping[str, Item]) -> None:
        self._store, self._folder, self._items = store, folder, items
        self._searched: set[str] = set()
        self.done = finished(store, folder, items, self._searched)
        self.todo = {key: item for key, item in items.items() if key not in self.done}
        if self.todo:  # now too, in case the run goes no further
            note_use(store, folder, (each.shard for each in self.done.values()))

    def result(self, passing: Mapping[str, Done]) -> StageResult:
        """Once every item is either committed or among the `passing` rejects."""
        committed = finished(self._store, self._folder, self.todo, self._searched)
        done = {**self.done, **passing, **committed}
        note_use(self._store, self._folder, (each.shard for each in done.values()))
        return StageResult({key: done[key] for key in self._items}, len(self.todo))


def run_stage(
    runner: Runner, store: Store, stage: Stage[Item], items: Mapping[str, Item], label: str
) -> StageResult:
    """`items` is keyed by a digest of all that each item brings to the result."""
    if not items:
        return StageResult({}, 0)
    with show_progress(label, len(items)) as progress:
        backlog, passing = Backlog(store, stage.folder, items), {}
        progress.done = reused = len(backlog.done)
        if backlog.todo:
            note_stage(store, label)
            passing = _work_through(runner, store, stage, backlog.todo, progress)
        progress.note = f"{reused} reused" if reused else ""
        return backlog.result(passing)


def _work_through(
    runner: Runner, store: Store, stage: Stage[Item], todo: dict[str, Item], progress: Progress
) -> dict[str, Done]:
    """Returns the rejects that were not committed, so that the next run tries them again."""
    work, record, folder = stage.workers.work, stage.record, stage.folder
    # Only the user's files can bring a forgotten page back: as another file, or saved anew.
    barred = read_forgotten(store).pages if stage.blame else frozenset()

    def finish(tool: Any, shard: dict[str, Item]) -> dict[str, Sequence[Reject]]:
        outcomes = dict(zip(shard, work(tool, list(shard.values())), strict=True))
        for key, outcome in outcomes.items():
            if any(each.id in barred for each in outcome.records):
                outcomes[key] = Outcome(rejects=[Reject("", None, REASON, DETAIL)])
        if final := {key: each for key, each in outcomes.items() if each.final}:
            commit(store, folder, record, final)
        return {key: each.rejects for key, each in outcomes.items() if key not in final}

    workers: Workers[Any] = replace(stage.workers, stage=stage.name, work=finish)  # type: ignore[arg-type]
    size = min(stage.shard_size, math.ceil(len(todo) / runner.count(workers)))
    listed = list(todo.items())
    if reads := stage.reads:
        listed.sort(key=lambda each: reads(each[1]).home)
    shards = deque(dict(listed[start : start + size]) for start in range(0, len(todo), size))
    passing: dict[str, Sequence[Reject]] = {}
    retried: set[str] = set()
    crashes: Counter[str] = Counter()
    for shard, result in runner.run_jobs(workers, shards, progress):
        if not isinstance(result, Crash):
            passing |= result
            progress.done += len(shard)
        elif retried.isdisjoint(shard):
            # One at a time, so that only the item at fault fails again.
            retried.update(shard)
            shards.extendleft({key: item} for key, item in shard.items())
        elif stage.blame is None:
            raise Outage(f"{progress.label}: a shard failed twice, {result.cause}; {CRASH_ADVICE}")
        else:
            source = stage.blame(next(iter(shard.values())), result.cause).source
            crashes[source] += 1
            # A file that hangs on every page would otherwise cost a time-out for each.
            for waiting in [shard, *shards] if crashes[source] >= _CRASHES_FOR_A_FILE else [shard]:
                for key, item in list(waiting.items()):
                    if (reject := stage.blame(item, result.cause)).source == source:
                        passing[key] = [reject]
                        progress.done += 1
                        del waiting[key]
    return {key: uncommitted(rejects) for key, rejects in passing.items()}
