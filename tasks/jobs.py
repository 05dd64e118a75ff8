"""Work for warm worker processes, whoever starts them: Ray, or a plain pool."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pagemill.tasks.progress import Progress

Job = TypeVar("Job")
Setup = Callable[[], AbstractContextManager[Any]]

CRASH_ADVICE = "free some memory and run again"
TORCH_ENVIRONMENT = {
    # At its default, torch's waiting threads spin so long that a busy machine stalls them.
    "GOMP_SPINCOUNT": "20000",
    # Huge pages for torch, which otherwise faults in each layer's activations afresh.
    "THP_MEM_ALLOC_ENABLE": "1",
}


@dataclass(frozen=True)
class Workers(Generic[Job]):
    work: Callable[[Any, Job], Any]  # is given what `setup` yielded
    setup: Setup = nullcontext
    model: bool = False  # one worker for each GPU, or else one with every core
    most: int | None = None
    job_seconds: float | None = None
    stage: str = ""  # its name under a recipe's [cluster.stages]


@dataclass(frozen=True)
class Crash:
    """The result of a job whose worker died or hung."""

    cause: str


@dataclass(frozen=True)
class Runner:
    count: Callable[[Workers[Any]], int]  # of the workers that it would start
    # Yields each job with its result, or with a `Crash`. The caller may change the jobs meanwhile.
    run_jobs: Callable[[Workers[Any], deque[Any], Progress], Iterator[tuple[Any, Any]]]


def _run_in_place(
    workers: Workers[Job], jobs: deque[Job], progress: Progress
) -> Iterator[tuple[Job, Any]]:
    with workers.setup() as tool:
        while jobs:
            job = jobs.popleft()
            yield job, workers.work(tool, job)


IN_PLACE = Runner(lambda workers: 1, _run_in_place)  # for work that costs less than a process


def exit_with_parent() -> None:
    """Or a worker outlives a killed run, and may still commit."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()
