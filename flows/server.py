"""A Prefect server on loopback, as a child that ends with its input, and so with its parent."""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import httpx

from pagemill.engine.errors import Outage, UserError

_START_SECONDS = 300
_LASTING = "lasting"


def start_server(
    stack: ExitStack,
    home: Path,
    port: int = 0,
    lasting: bool = False,
    meanwhile: Callable[[], object] = lambda: None,
) -> subprocess.Popen[bytes]:
    """Call this before importing Prefect, which it points at the server through the environment.

    A `lasting` server also runs the scheduler and the UI. `meanwhile` is called while it starts.
    """
    log = home / "server.log"
    bypass = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        why = os.strerror(error.errno or 0).lower()
        raise UserError(f"cannot listen on port {port} ({why}); name another with --port") from None
    with listener, log.open("w") as output:
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        os.environ.update(
            PREFECT_API_URL=f"{origin}/api",
            PREFECT_HOME=str(home),
            # By default any web page that the user opens may call the API, and so start a process.
            PREFECT_SERVER_CORS_ALLOWED_ORIGINS=origin,
            PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
            no_proxy=f"127.0.0.1,{bypass}".rstrip(","),
        )
        arguments = [str(listener.fileno()), *[_LASTING] * lasting]
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "pagemill.flows.server", *arguments],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # so that it is still there to record a Ctrl-C
        )
    stack.enter_context(server)
    from prefect.events.worker import EventsWorker

    stack.callback(EventsWorker.drain_all, timeout=5)  # or it retries a stopped server at exit
    meanwhile()
    try:
        httpx.get(f"{origin}/api/health", timeout=_START_SECONDS).raise_for_status()
    except httpx.HTTPError as error:
        cause = (log.read_text(errors="replace").strip() or str(error)).splitlines()[-1:]
        raise Outage(f"Prefect's server did not start ({''.join(cause)}); run again") from None
    return server


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=_LASTING not in sys.argv, final=True)
    config = uvicorn.Config(app, log_level="error")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
