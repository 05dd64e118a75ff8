"""Runs flows with no server to start: Prefect and Ray last as long as the run."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

from pagemill.engine.errors import Outage
from pagemill.tasks.cluster import local_ray
from pagemill.tasks.progress import show_progress

_START_SECONDS = 300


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
        with local_ray():
            yield


def _start_prefect(stack: ExitStack) -> None:
    """Prefect's own temporary server would outlive a killed run, and print to its terminal."""
    # A home of its own: a saved profile could send the run to Prefect Cloud unasked, and two runs
    # would fight over one SQLite file.
    home = stack.enter_context(tempfile.TemporaryDirectory(prefix="pagemill-prefect-"))
    log = Path(home, "server.log")
    bypass = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    with socket.create_server(("127.0.0.1", 0)) as listener, log.open("w") as output:
        api = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        os.environ.update(
            PREFECT_API_URL=api,
            PREFECT_HOME=home,
            PREFECT_LOGGING_TO_API_ENABLED="false",
            PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
            PREFECT_SERVER_UI_ENABLED="false",
            no_proxy=f"127.0.0.1,{bypass}".rstrip(","),
        )
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "pagemill.flows.server", str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # so that it is still there to record a Ctrl-C
        )
    stack.enter_context(server)
    from prefect.events.worker import EventsWorker

    stack.callback(EventsWorker.drain_all, timeout=5)  # or it retries a stopped server at exit
    try:
        httpx.get(f"{api}/health", timeout=_START_SECONDS).raise_for_status()
    except httpx.HTTPError as error:
        cause = (log.read_text(errors="replace").strip() or str(error)).splitlines()[-1:]
        raise Outage(f"Prefect's server did not start ({''.join(cause)}); run again") from None
