"""Runs flows with no server to start: Prefect and Ray last as long as the run."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from pagemill.tasks.progress import show_progress


@contextmanager
def embedded() -> Iterator[None]:
    """Enter this before importing a flow, since Prefect reads its settings as it is imported.

    With PREFECT_API_URL set, the run is recorded on that server instead.
    """
    with ExitStack() as stack:
        os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
        if not os.environ.get("PREFECT_API_URL"):
            with show_progress("start Prefect"):
                _start_prefect(stack)
        from pagemill.tasks.cluster import local_ray

        with local_ray():
            yield


def _start_prefect(stack: ExitStack) -> None:
    # A home of its own: a saved profile could send the run to Prefect Cloud unasked, and two runs
    # would fight over one SQLite file.
    home = stack.enter_context(tempfile.TemporaryDirectory(prefix="pagemill-prefect-"))
    bypass = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    os.environ.update(
        PREFECT_HOME=home,
        PREFECT_SERVER_EPHEMERAL_ENABLED="true",
        PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS="180",
        PREFECT_SERVER_LOGGING_LEVEL="CRITICAL",
        PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
        PREFECT_LOGGING_TO_API_ENABLED="false",
        no_proxy=f"127.0.0.1,{bypass}".rstrip(","),
    )
    from prefect.events.worker import EventsWorker
    from prefect.server.api.server import SubprocessASGIServer

    server = SubprocessASGIServer()
    stack.callback(server.stop)
    stack.callback(EventsWorker.drain_all, timeout=5)  # or it retries a stopped server at exit
    server.start()
