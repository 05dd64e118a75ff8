"""The process that Ray keeps warm for a stage. It imports no Prefect, so it starts quickly."""

import gc
import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import ray

from pagemill.engine import s3
from pagemill.tasks.jobs import Setup, exit_with_parent

_note = ""


def note(text: str) -> None:
    """Says what this worker is doing, for the progress line."""
    global _note
    _note = text


class Worker:
    def __init__(self, environment: dict[str, str]) -> None:
        os.environ.update(environment)
        self.resources, self.waited = ExitStack(), 0.0
        exit_with_parent()

    def start(
        self, setup: Setup, work: Callable[[Any, Any], Any], check: Callable[[], None] | None
    ) -> str:
        """Returns its node."""
        note("loading")
        if check:
            check()
        self.tool, self.work = self.resources.enter_context(setup()), work
        note("")
        return ray.get_runtime_context().get_node_id()

    def run(self, job: Any) -> Any:
        self.waited = s3.seconds_waited()
        return self.work(self.tool, job)

    def stop(self) -> None:
        self.resources.close()
        del self.tool, self.work
        gc.collect()  # a model's layers refer to each other, and the next stage may load another

    @ray.method(concurrency_group="notes")
    def seconds_waited(self) -> float:
        """For S3, in this job."""
        return s3.seconds_waited() - self.waited

    @ray.method(concurrency_group="notes")
    def last_note(self) -> str:
        return _note
