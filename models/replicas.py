"""Which replica takes the next request, and when one is left to rest."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 15.0
_FAILURES_TO_REST = 3  # in a row, so that a stray error does not idle a replica


def back_off(failures: int) -> float:
    return min(LONGEST_WAIT_SECONDS, FIRST_WAIT_SECONDS * (1 << min(failures - 1, 20)))


@dataclass
class Replica:
    url: str
    busy: int = 0
    failures: int = 0  # since it last showed life
    rests: int = 0
    resting: bool = False


class Replicas:
    """Slots, first come first served. A failing replica gets one request after each rest."""

    def __init__(self, urls: Sequence[str], slots: int) -> None:
        self.all = [Replica(url) for url in urls]
        self._slots = slots
        self._waiting: deque[asyncio.Future[Replica]] = deque()
        self._failing_since: float | None = None

    @property
    def failing_seconds(self) -> float:
        """For how long every attempt, on any replica, has failed."""
        return 0 if self._failing_since is None else time.monotonic() - self._failing_since

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[Replica]:
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        self._hand_out()
        try:
            yield await turn
        finally:
            if not turn.cancelled():
                turn.result().busy -= 1
                self._hand_out()

    def alive(self, replica: Replica) -> None:
        if replica.failures:
            replica.failures, replica.rests, replica.resting = 0, 0, False
            self._hand_out()

    def answered(self, replica: Replica) -> None:
        self._failing_since = None
        self.alive(replica)

    def failed(self, replica: Replica) -> None:
        self._failing_since = self._failing_since or time.monotonic()
        replica.failures += 1
        if replica.failures >= _FAILURES_TO_REST and not replica.resting:
            replica.resting, replica.rests = True, replica.rests + 1
            asyncio.get_running_loop().call_later(back_off(replica.rests), self._wake, replica)

    def _wake(self, replica: Replica) -> None:
        replica.resting = False
        self._hand_out()

    def _hand_out(self) -> None:
        while self._waiting and (free := [each for each in self.all if self._has_room(each)]):
            if not (turn := self._waiting.popleft()).cancelled():
                replica = min(free, key=lambda each: (each.busy, each.failures))
                replica.busy += 1
                turn.set_result(replica)

    def _has_room(self, replica: Replica) -> bool:
        return not replica.resting and replica.busy < (1 if replica.rests else self._slots)
