"""The process that Ray keeps warm for a stage. It imports no Prefect, so it starts quickly."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any

import ray

Setup = Callable[[], AbstractContextManager[Any]]

_note = ""


def note(text: str) -> None:
    """Says what this worker is doing, for the progress line."""
    global _note
    _note = text


class Worker:
    def __init__(self, environment: dict[str, str]) -> None:
        os.environ.update(environment)
        self.resources = ExitStack()
        threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()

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


def _exit_with_parent(parent: int) -> None:
    """Or a worker outlives a killed run by a minute."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
