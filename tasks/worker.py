"""The process that Ray keeps warm for a stage. It imports no Prefect, so it starts quickly."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import ray

from pagemill.tasks.jobs import Setup, exit_with_parent

_note = ""


def note(text: str) -> None:
    """Says what this worker is doing, for the progress line."""
    global _note
    _note = text


class Worker:
    def __init__(self, environment: dict[str, str]) -> None:
        os.environ.update(environment)
        self.resources = ExitStack()
        exit_with_parent()

    def start(self, setup: Setup, work: Callable[[Any, Any], Any]) -> None:
        note("loading")
        self.tool, self.work = self.resources.enter_context(setup()), work
        note("")

    def run(self, job: Any) -> Any:
        return self.work(self.tool, job)

    def stop(self) -> None:
        self.resources.close()

    @ray.method(concurrency_group="notes")
    def last_note(self) -> str:
        return _note
