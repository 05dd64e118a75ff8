"""The workers of `pagemill serve`, and the end of all that they started."""

import asyncio
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress

import psutil
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import State
from prefect.states import Crashed
from prefect.workers.process import ProcessWorker

from pagemill.engine.errors import Outage

_GRACE_SECONDS = 20


def work(pools: Sequence[str], server: subprocess.Popen[bytes], ready: Callable[[], None]) -> None:
    """Until a signal comes. Each pool runs one flow at a time."""
    _close_runs()  # of a server that was killed
    try:
        asyncio.run(_poll(pools, server, ready))
    finally:
        _end(_descendants(server.pid))
    _close_runs()


async def _poll(
    pools: Sequence[str], server: subprocess.Popen[bytes], ready: Callable[[], None]
) -> None:
    stop = asyncio.Event()
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(each, stop.set)
    workers = [
        # Without prefetching: a run that waits for its time would hold the only place.
        asyncio.create_task(
            ProcessWorker(pool, name=pool, limit=1, prefetch_seconds=0).start(
                printer=lambda _: None
            )
        )
        for pool in dict.fromkeys(pools)
    ]
    ready()
    while not stop.is_set() and server.poll() is None and not any(w.done() for w in workers):
        await asyncio.sleep(0.2)
    # Noted first: once a run's own process is gone, what it started is nobody's descendant.
    running = _descendants(server.pid)
    for worker in workers:
        worker.cancel()
    await asyncio.to_thread(_end, running)
    await asyncio.wait(workers, timeout=_GRACE_SECONDS)
    if not stop.is_set():
        what = "a worker" if server.poll() is None else "Prefect's server"
        raise Outage(f"{what} stopped; see the lines above and server.log, and start again")


def _descendants(server: int) -> list[psutil.Process]:
    return [each for each in psutil.Process().children(recursive=True) if each.pid != server]


def _end(processes: list[psutil.Process]) -> None:
    for each in (signal.SIGTERM, signal.SIGKILL):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(each)
        _, processes = psutil.wait_procs(processes, timeout=_GRACE_SECONDS)


def _close_runs() -> None:
    """With no worker alive nothing runs, and a run that says it does keeps the next waiting."""
    live = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(live)):
            stopped: State[None] = Crashed(
                message="its worker was stopped; run it again, and it resumes"
            )
            client.set_flow_run_state(run.id, stopped, force=True)
