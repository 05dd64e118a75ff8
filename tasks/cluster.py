"""Hands jobs to warm Ray actors."""

import logging
import os
import secrets
import signal
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayActorError, RayError, RayTaskError

from pagemill.engine.errors import Outage, UserError
from pagemill.tasks.jobs import CRASH_ADVICE, TORCH_ENVIRONMENT, Crash, Job, Runner, Workers
from pagemill.tasks.progress import Progress
from pagemill.tasks.worker import Worker

_OBJECT_STORE_BYTES = 200 << 20  # only references pass through it


@contextmanager
def local_ray() -> Iterator[None]:
    """Stops Ray on the way out. It starts with the first job, so a finished run never pays."""
    try:
        yield
    finally:
        ray.shutdown()
        while _homes:
            _homes.pop().cleanup()


_homes: list[tempfile.TemporaryDirectory[str]] = []


def start_ray() -> None:
    if ray.is_initialized():
        return
    # Ray's head probes three cloud metadata addresses unless this file is in its HOME.
    _homes.append(home := tempfile.TemporaryDirectory(prefix="pagemill-ray-"))
    Path(home.name, "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    real_home, os.environ["HOME"] = str(Path.home()), home.name
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(
            address="local",
            num_cpus=_pinned_cores(),
            resources={"TPU": 0},  # detecting one asks a metadata address too
            object_store_memory=_OBJECT_STORE_BYTES,
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.CRITICAL,
        )
    finally:
        os.environ["HOME"] = real_home
        if threading.current_thread() is threading.main_thread():
            # Ray's own handler dumps a stack and skips all clean-up.
            signal.signal(signal.SIGTERM, on_terminate)


def _pinned_cores() -> int | None:
    """Ray finds a container's quota by itself, but does not see `taskset`."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    return None if allowed == os.cpu_count() else allowed


def capacity(workers: Workers[Any]) -> tuple[int, int, int]:
    """How many workers fit, and the CPUs and GPUs of each."""
    start_ray()
    cpus, gpus = (int(ray.cluster_resources().get(name, 0)) for name in ("CPU", "GPU"))
    count = min((gpus or 1) if workers.model else cpus, workers.most or cpus)
    return (count, max(1, cpus // count), min(gpus, 1)) if workers.model else (count, 1, 0)


def run_jobs(
    workers: Workers[Job], jobs: deque[Job], progress: Progress
) -> Iterator[tuple[Job, Any]]:
    """An actor is given one job at a time and is never restarted, so a crash names its job."""
    count, cpus, gpus = capacity(workers)
    options: Any = {"num_cpus": cpus, "num_gpus": gpus, "concurrency_groups": {"notes": 1}}
    actor_class: Any = ray.remote(**options)(Worker)
    idle: list[Any] = []
    busy: dict[Any, tuple[Any, Job | None, float]] = {}  # no job: the actor is starting
    try:
        while jobs or any(job is not None for _, job, _ in busy.values()):
            while jobs and idle:
                actor, next_job = idle.pop(), jobs.popleft()
                busy[actor.run.remote(next_job)] = actor, next_job, time.monotonic()
            starting = sum(job is None for _, job, _ in busy.values())
            for _ in range(min(count - len(busy) - len(idle), len(jobs) - starting)):
                actor = actor_class.remote(worker_environment(cpus))
                busy[actor.start.remote(workers.setup, workers.work)] = actor, None, 0.0

            ready, _ = ray.wait(list(busy), timeout=1)
            if not ready:
                _hear_note(next(iter(busy.values()))[0], progress)
            for call in ready + _overdue(busy, workers.job_seconds, ready):
                actor, job, _ = busy[call]
                result = _result(call) if call in ready else Crash("it hung")
                del busy[call]
                if isinstance(result, Crash):
                    ray.kill(actor)
                else:
                    idle.append(actor)
                if job is not None:
                    yield job, result
                elif isinstance(result, Crash):
                    raise Outage(f"{progress.label}: a worker died as it started; {CRASH_ADVICE}")
        ray.wait([actor.stop.remote() for actor in idle], num_returns=len(idle), timeout=10)
    finally:
        progress.note = ""
        for actor in idle + [actor for actor, _, _ in busy.values()]:
            ray.kill(actor)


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


def worker_environment(cpus: int) -> dict[str, str]:
    return {
        "HOME": str(Path.home()),  # for the model and browser caches
        "HF_HUB_OFFLINE": "1",
        "OMP_NUM_THREADS": str(cpus),
        "OPENCV_FOR_THREADS_NUM": str(cpus),
        **TORCH_ENVIRONMENT,
    }


def _overdue(busy: dict[Any, tuple[Any, Any, float]], limit: float | None, ready: list[Any]) -> Any:
    return [
        call
        for call, (_, job, since) in busy.items()
        if limit and job is not None and call not in ready and time.monotonic() - since > limit
    ]


def _hear_note(actor: Any, progress: Progress) -> None:
    with suppress(RayError):
        progress.note = ray.get(actor.last_note.remote(), timeout=1)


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
    except RayActorError:
        return Crash("its worker died")
