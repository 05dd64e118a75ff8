"""Tells a stalled request from one that is long, or that waits in a long queue.

A server can stop generating while its health check still answers, so only tokens count.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from pagemill.models.completions import Stall

_LONGEST_FOREIGN_QUEUE = 30  # in stall periods, or a request lost by a busy server waits for ever


@dataclass(eq=False)
class Flight:
    timeout: asyncio.Timeout
    sent: float
    heard: float
    started: bool = False

    def hear(self) -> None:
        self.heard, self.started = time.monotonic(), True


class Watch:
    """The requests at one replica.

    `served_others` gives the server's count of generated tokens, or None if nothing is queued
    there or it does not say.
    """

    def __init__(self, seconds: float, served_others: Callable[[], Awaitable[float | None]]):
        self._seconds, self._served_others = seconds, served_others
        self._flights: set[Flight] = set()
        self._count: float | None = None

    @asynccontextmanager
    async def flight(self) -> AsyncIterator[Flight]:
        now, timeout = time.monotonic(), asyncio.timeout(None)
        self._flights.add(flight := Flight(timeout, now, now))
        try:
            async with timeout:
                yield flight
        except TimeoutError:
            if not timeout.expired():
                raise
            raise Stall(0, f"it stalled: no token for {self._seconds:g} s") from None
        finally:
            self._flights.remove(flight)
            self._excuse_those_behind(flight)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(self._seconds / 8)
            await self._excuse_foreign_queue()
            for flight in self._flights:
                self._excuse_those_behind(flight)
            for flight in self._flights:
                if time.monotonic() - flight.heard > self._seconds and not flight.timeout.when():
                    flight.timeout.reschedule(asyncio.get_running_loop().time())

    def _excuse_those_behind(self, ahead: Flight) -> None:
        """Requests may change places on the way, but one that much later ones pass is lost."""
        for flight in self._flights if ahead.started else ():
            if not flight.started and ahead.sent < flight.sent + self._seconds:
                flight.heard = max(flight.heard, ahead.heard)

    async def _excuse_foreign_queue(self) -> None:
        """Other clients' requests may be ahead of ours. Only the server's metrics show those."""
        now = time.monotonic()
        queued = [
            flight
            for flight in self._flights
            if not flight.started and now - flight.sent < _LONGEST_FOREIGN_QUEUE * self._seconds
        ]
        before, self._count = self._count, None
        if any(now - flight.heard > self._seconds / 2 for flight in queued):
            self._count = await self._served_others()
        if before is not None and self._count is not None and self._count > before:
            for flight in queued:
                flight.heard = time.monotonic()
