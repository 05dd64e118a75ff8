"""Hands jobs to warm Ray actors."""

import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError, RayError, RayTaskError

from pagemill.engine.errors import Outage, UserError
from pagemill.tasks.jobs import CRASH_ADVICE, Crash, Job, Runner, Workers
from pagemill.tasks.nodes import (
    Shape,
    capacity,
    is_lost,
    live_nodes,
    release_spare,
    session,
    worker_environment,
)
from pagemill.tasks.progress import Progress
from pagemill.tasks.worker import Worker

WAIT_SECONDS = 30 * 60  # for a cluster to have room for one worker
_LOSSES = 3  # of nodes under one job, or of workers as they start on a cluster
_RECOUNT_SECONDS = 10


@dataclass
class _Call:
    actor: Any
    shape: Shape
    job: Any = None  # none: the actor is starting
    node: str = ""
    since: float = 0.0
    is_spare: bool = False


def run_jobs(
    workers: Workers[Job], jobs: deque[Job], progress: Progress
) -> Iterator[tuple[Job, Any]]:
    """An actor is given one job at a time and is never restarted, so a crash names its job.

    A job whose whole node went away is not at fault, and is simply given out again.
    """
    count, shape = capacity(workers)
    idle: list[_Call] = []
    busy: dict[Any, _Call] = {}
    losses: Counter[int | None] = Counter()
    counted = served = time.monotonic()
    # One job is done sooner by a larger worker that is warm than by a new one. Not a model's,
    # whose sums depend on its count of threads.
    lone = len(jobs) == 1 and not workers.model
    release_spare(but=lambda spare: spare == shape or (lone and spare.holds(shape)))
    try:
        while jobs or any(call.job is not None for call in busy.values()):
            now = time.monotonic()
            if session.address and now - counted > _RECOUNT_SECONDS:  # nodes come and go
                count, counted = capacity(workers)[0], now
            while jobs and idle:
                last, job = idle.pop(), jobs.popleft()
                busy[last.actor.run.remote(job)] = _Call(
                    last.actor, last.shape, job, last.node, now
                )
            starting = sum(call.job is None for call in busy.values())
            if starting < len(busy):
                served = now
            for _ in range(min(count - len(busy) - len(idle), len(jobs) - starting)):
                call = _hire(shape)
                busy[call.actor.start.remote(workers.setup, workers.work, session.check)] = call

            ready, _ = ray.wait(list(busy), timeout=1)
            if not ready and _hear_note(list(busy.values()), progress):
                served = now
            elif not ready and session.address:
                _wait_for_room(shape, now - served, progress)
            for ref in ready + _overdue(busy, workers.job_seconds, ready):
                result = _result(ref) if ref in ready else Crash("it hung")
                call = busy.pop(ref)
                if not isinstance(result, Crash):
                    idle.append(_Call(call.actor, call.shape, node=call.node or result))
                    if call.job is not None:
                        losses[None] = 0
                        yield call.job, result
                    continue
                ray.kill(call.actor)
                if call.job is None:
                    losses[None] += not call.is_spare
                    if losses[None] > (_LOSSES + count if session.address else 0):
                        cause = "a worker died as it started"
                        raise Outage(f"{progress.label}: {cause}; {CRASH_ADVICE}")
                elif not is_lost(call.node):
                    yield call.job, result
                else:
                    losses[id(call.job)] += 1
                    if losses[id(call.job)] > _LOSSES:
                        raise Outage(f"{progress.label}: nodes keep being lost; run again")
                    jobs.appendleft(call.job)
        stops = [call.actor.stop.remote() for call in idle]
        _, late = ray.wait(stops, num_returns=len(idle), timeout=10)
        # A new process would import for seconds, but only its end frees all of a GPU. Ray hides
        # none from a worker that asked for none.
        on_gpu = shape.gpus or (workers.model and any(n.gpus for n in live_nodes().values()))
        if not late and not on_gpu:
            session.spare += [(call.shape, call.actor) for call in idle]
            idle = []
    finally:
        progress.note = ""
        for call in [*idle, *busy.values()]:
            ray.kill(call.actor)


RAY = Runner(lambda workers: capacity(workers)[0], run_jobs)


def run_each(workers: Workers[Job], jobs: Sequence[Job], progress: Progress) -> list[Any]:
    """Results in the order of the jobs, for work in which any crash is an outage."""
    results = {}
    for job, result in run_jobs(workers, deque(jobs), progress):
        if isinstance(result, Crash):
            raise Outage(f"{progress.label}: {result.cause}; {CRASH_ADVICE}")
        results[id(job)] = result
        progress.done += 1
    return [results[id(job)] for job in jobs]


def _hire(shape: Shape) -> _Call:
    if session.spare:
        shape, actor = session.spare.pop()
        return _Call(actor, shape, is_spare=True)
    options: Any = {"num_cpus": shape.cpus, "num_gpus": shape.gpus}
    options["concurrency_groups"] = {"notes": 1}
    actor_class: Any = ray.remote(**options)(Worker)
    return _Call(actor_class.remote(worker_environment(shape.cpus)), shape)


def _overdue(busy: dict[Any, _Call], limit: float | None, ready: list[Any]) -> list[Any]:
    def is_over(call: _Call, limit: float) -> bool:
        spent = time.monotonic() - call.since
        return spent > limit and spent - (_ask(call.actor.seconds_waited, 10) or 0) > limit

    return [
        ref
        for ref, call in busy.items()
        if limit and call.job is not None and ref not in ready and is_over(call, limit)
    ]


def _hear_note(calls: list[_Call], progress: Progress) -> bool:
    """Whether any worker is there."""
    call = next((each for each in calls if each.job is not None), calls[0])
    if (note := _ask(call.actor.last_note, 1)) is not None:
        progress.note = note
    return note is not None or call.job is not None


def _ask(method: Any, seconds: float) -> Any:
    with suppress(RayError):
        return ray.get(method.remote(), timeout=seconds)
    return None


def _wait_for_room(shape: Shape, seconds: float, progress: Progress) -> None:
    wanted = f"a node with {shape.cpus:g} CPUs and {shape.gpus:g} GPUs free"
    if seconds > WAIT_SECONDS:
        fix = "add one, or change [cluster.stages]"
        raise Outage(f"{progress.label}: waited in vain for {wanted}; {fix}")
    if seconds > _RECOUNT_SECONDS:
        progress.note = f"waiting for {wanted}"


def _result(call: Any) -> Any:
    try:
        return ray.get(call)
    except RayTaskError as error:
        if isinstance(error.cause, UserError | Outage | OSError):
            raise error.cause from None
        if "CUDA out of memory" in error.traceback_str:
            raise Outage("the GPU ran out of memory; lower longest_side or max_tokens") from None
        raise
    except OutOfMemoryError:
        return Crash("its worker ran out of memory")
    except (RayActorError, ObjectLostError):  # a large result stays on its node
        return Crash("its worker died")
