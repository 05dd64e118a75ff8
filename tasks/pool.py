"""Hands jobs to plain processes, for the commands that start neither Prefect nor Ray.

The standard library's pools cannot stop one hung job, and break as a whole when a worker dies.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any, cast

import cloudpickle
import cv2

from pagemill.engine import s3
from pagemill.tasks.jobs import IN_PLACE, Crash, Job, Runner, Workers, exit_with_parent
from pagemill.tasks.progress import Progress


def local_pool(most: int) -> Runner:
    cv2.setNumThreads(1)  # its thread pool does not survive a fork
    return Runner(lambda workers: min(most, workers.most or most), partial(_run_jobs, most))


def run_in_order(workers: Workers[int], processes: int, progress: Progress) -> Iterator[Any]:
    """The results of the jobs from 0 to `progress.total`, each as soon as its turn comes.

    A job is tried twice before its result is a `Crash`. One process is this one.
    """
    pool, jobs = local_pool(processes), deque(range(progress.total))
    waiting, retried = {}, set()
    for job, result in (pool if processes > 1 else IN_PLACE).run_jobs(workers, jobs, progress):
        if isinstance(result, Crash) and job not in retried:
            retried.add(job)
            jobs.appendleft(job)
            continue
        waiting[job] = result
        while progress.done in waiting:
            progress.done += 1
            yield waiting.pop(progress.done - 1)


def _run_jobs(
    most: int, workers: Workers[Job], jobs: deque[Job], progress: Progress
) -> Iterator[tuple[Job, Any]]:
    processes: dict[Connection, Any] = {}
    busy: dict[Connection, tuple[Job, float]] = {}
    try:
        while jobs or busy:
            while jobs and len(busy) < min(most, workers.most or most):
                idle = next((pipe for pipe in processes if pipe not in busy), None)
                pipe = idle or _start(workers, processes)
                busy[pipe] = jobs.popleft(), _clock(processes[pipe]) + (workers.job_seconds or 1e9)
                with suppress(OSError):  # a dead worker shows as the end of its pipe
                    pipe.send(busy[pipe][0])
            ready = wait(list(busy), timeout=1)
            for pipe, (job, deadline) in list(busy.items()):
                if pipe in ready or _clock(processes[pipe]) > deadline:
                    result = _receive(pipe) if pipe in ready else Crash("it hung")
                    del busy[pipe]
                    if isinstance(result, Crash):
                        _stop(processes.pop(pipe))
                    yield job, result
    finally:
        for process in processes.values():
            _stop(process)


def _start(workers: Workers[Any], processes: dict[Connection, Any]) -> Connection:
    # A fork saves each worker a second of imports, but is not safe on macOS.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    ours, theirs = context.Pipe()
    waited, pickled = context.RawValue("d"), cloudpickle.dumps(workers)
    processes[ours] = context.Process(target=_serve, args=(theirs, pickled, waited))
    processes[ours].waited = waited
    with theirs, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        processes[ours].start()
    return cast(Connection, ours)


def _clock(process: Any) -> float:
    """It stands still while the worker waits for S3."""
    return float(time.monotonic() - process.waited.value)


def _report_waits(waited: Any) -> None:
    before = s3.seconds_waited()
    while True:
        time.sleep(0.2)
        waited.value = s3.seconds_waited() - before


def _stop(process: Any) -> None:
    process.kill()
    process.join()


def _receive(pipe: Connection) -> Any:
    try:
        result = pipe.recv()
    except (EOFError, OSError):
        return Crash("its worker died")
    if isinstance(result, MemoryError):
        return Crash("its worker ran out of memory")
    if isinstance(result, Exception):
        raise result
    return result


def _serve(pipe: Connection, pickled: bytes, waited: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # where native decoders complain
    exit_with_parent()
    threading.Thread(target=_report_waits, args=(waited,), daemon=True).start()
    workers: Workers[Any] = cloudpickle.loads(pickled)
    try:
        with workers.setup() as tool:
            while True:
                pipe.send(workers.work(tool, pipe.recv()))
    except Exception as error:  # noqa: BLE001 (the parent raises it)
        pipe.send(error)
