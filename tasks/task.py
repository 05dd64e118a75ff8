"""How a stage becomes a Prefect task."""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE

from pagemill.tasks.artifacts import publish_progress
from pagemill.tasks.progress import WATCHERS

WATCHERS.append(publish_progress)

P = ParamSpec("P")
T = TypeVar("T")


class StageTask(Generic[P, T]):
    """Arguments and results pass in closures.

    Prefect would otherwise look at every page in them for futures, and keep a note of each.
    """

    def __init__(self, fn: Callable[P, T]) -> None:
        update_wrapper(self, fn)
        self.fn = fn
        # The store alone says what is done.
        self._task: Any = task(name=fn.__name__, cache_policy=NO_CACHE, persist_result=False)(_call)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        result: T = self._task(lambda: self.fn(*args, **kwargs))()
        return result


def stage_task(fn: Callable[P, T]) -> StageTask[P, T]:
    return StageTask(fn)


def _call(work: Callable[[], T]) -> Callable[[], T]:
    return [work()].pop  # which leaves Prefect's record of the task holding nothing
