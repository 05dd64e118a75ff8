"""Runs flows with no server to start: Prefect and Ray last as long as the run."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path

from pagemill.engine.recipe import Recipe
from pagemill.flows.server import start_server
from pagemill.tasks.nodes import ray_for, start_ray
from pagemill.tasks.progress import show_progress


@contextmanager
def embedded(recipe: Recipe | None = None, first_run: bool = False) -> Iterator[None]:
    """Enter this before importing a flow, since Prefect reads its settings as it is imported.

    With PREFECT_API_URL set, the run is recorded on that server instead. A store's `first_run`
    is sure to need Ray, which then starts beside Prefect.
    """

    def get_ready() -> None:
        stack.enter_context(ray_for(recipe))
        import_module("pagemill.flows.loop")
        if first_run:
            start_ray()

    with ExitStack() as stack:
        os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
        if os.environ.get("PREFECT_API_URL"):
            get_ready()
        else:
            with show_progress("start Prefect"):
                _start_prefect(stack, get_ready)
        yield


def _start_prefect(stack: ExitStack, meanwhile: Callable[[], None]) -> None:
    """Prefect's own temporary server would outlive a killed run, and print to its terminal."""
    # A home of its own: a saved profile could send the run to Prefect Cloud unasked, and two runs
    # would fight over one SQLite file.
    home = stack.enter_context(tempfile.TemporaryDirectory(prefix="pagemill-prefect-"))
    os.environ.update(PREFECT_LOGGING_TO_API_ENABLED="false", PREFECT_SERVER_UI_ENABLED="false")
    start_server(stack, Path(home), meanwhile=meanwhile)
