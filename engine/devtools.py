"""A Chromium page with KaTeX, driven over a pair of pipes, for callers that run scripts or print.

Playwright ties a page to one thread and refuses to start inside an event loop or beside another
Playwright. Pipes have no such ties, and Chromium ends when they close, however their owner ended.
"""

import json
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from pagemill.engine.browser import FLAGS, did_not_start, page_source, require_chromium
from pagemill.engine.errors import Outage

T = TypeVar("T")

PATIENCE_S = 60
_MOST_KILLS = 5  # in a row
# Chromium reads descriptor 3 and writes 4. Python can place those only with `preexec_fn`, which
# is unsafe beside threads.
_LAUNCH = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null'
_FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--disable-background-networking",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--no-sandbox",  # as under Playwright: most containers cannot provide one
    "--no-zygote",
)


class Killed(Outage):
    """Chromium was ended from outside, which says nothing about the page that it showed."""

    def __init__(
        self, message: str = "Chromium keeps being killed; free some memory and run again"
    ):
        super().__init__(message)


def despite_kills(attempt: Callable[[], T], close: Callable[[], None]) -> T:
    """`close` ends the browser, so that the next attempt opens another."""
    for _ in range(_MOST_KILLS):
        try:
            return attempt()
        except Killed:
            close()
    raise Killed


class PipedPage:
    """Serves one call at a time, from any thread. After an exception, it can only be closed."""

    def __init__(self, style_sheet: str, *flags: str) -> None:
        chromium = require_chromium()
        markup, script = page_source(style_sheet)
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _LAUNCH, "sh", chromium, *FLAGS, *_FLAGS, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,  # Ctrl-C is for the caller, and one signal ends every helper
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        os.set_blocking(self._requests.fileno(), False)
        self.patience: float | None = None  # seconds for each call, if not the usual
        # Where `Fetch` is enabled: from a paused request to the parameters of its response.
        self.serve: Callable[[dict[str, Any]], dict[str, Any]] | None = None
        self._unread = bytearray()
        self._session: dict[str, str] = {}
        try:
            self.call("Target.setDiscoverTargets", discover=True)  # to hear why a page ended
            target = self.call("Target.createTarget", url="about:blank")["targetId"]
            self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)
            self.call("Page.setDocumentContent", frameId=target, html=markup)
            self.evaluate(f"({script})()")
        except BaseException as error:
            self.close()
            if isinstance(error, Outage) and not isinstance(error, Killed):
                raise did_not_start(chromium, str(error)) from error
            raise

    def evaluate(self, expression: str) -> Any:
        reply = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        if "exceptionDetails" in reply:
            raise Outage(f"a script failed in Chromium: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def close(self) -> None:
        self.release()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def release(self) -> None:
        """Lets go of the pipes. In a forked child, this leaves the browser to the parent."""
        self._requests.close()
        self._replies.close()
        self._process.poll()  # or a forked child warns that the process is still running

    def call(self, method: str, **params: Any) -> Any:
        deadline = time.monotonic() + (self.patience or PATIENCE_S)
        self._ask(1, method, params, deadline)
        while True:
            message = json.loads(self._receive(deadline))
            if message.get("id") == 2:  # the receipt for a response, which nobody awaits
                continue
            if "result" in message:
                return message["result"]
            if "error" in message:
                self._hear_out()
                raise Outage(f"Chromium refused {method}: {message['error']['message']}")
            _require_page(message)
            if message["method"] == "Fetch.requestPaused" and self.serve:
                self._ask(2, "Fetch.fulfillRequest", self.serve(message["params"]), deadline)

    def _hear_out(self) -> None:
        """A call that a dying page cuts short is refused before Chromium says why."""
        deadline = time.monotonic() + 1
        with suppress(_Silence):
            while True:
                _require_page(json.loads(self._receive(deadline)))

    def _ask(self, number: int, method: str, params: dict[str, Any], deadline: float) -> None:
        request = {"id": number, "method": method, "params": params, **self._session}
        self._send(json.dumps(request).encode() + b"\0", deadline)

    def _send(self, request: bytes, deadline: float) -> None:
        unsent = memoryview(request)
        while unsent:
            _wait(self._requests.fileno(), selectors.EVENT_WRITE, deadline)
            try:
                unsent = unsent[os.write(self._requests.fileno(), unsent) :]
            except BrokenPipeError as error:
                raise self._exit() from error

    def _receive(self, deadline: float) -> bytearray:
        while 0 not in self._unread:
            _wait(self._replies.fileno(), selectors.EVENT_READ, deadline)
            if not (received := os.read(self._replies.fileno(), 1 << 16)):
                raise self._exit()
            self._unread += received
        message, _, self._unread = self._unread.partition(b"\0")
        return message

    def _exit(self) -> Outage:
        with suppress(subprocess.TimeoutExpired):
            # Debian starts it from a script, whose shell passes the signal on as a status.
            if self._process.wait(2) in (-signal.SIGKILL, 128 + signal.SIGKILL):
                return Killed()
        return Outage("Chromium exited")


class _Silence(Outage):
    pass


def _require_page(event: dict[str, Any]) -> None:
    if event.get("method") in ("Target.targetCrashed", "Target.detachedFromTarget"):
        is_killed = event["params"].get("status") == "killed"
        raise Killed() if is_killed else Outage("Chromium's page crashed")


def _wait(descriptor: int, event: int, deadline: float) -> None:
    with selectors.DefaultSelector() as selector:
        selector.register(descriptor, event)
        if not selector.select(deadline - time.monotonic()):
            raise _Silence("Chromium did not answer in time")
