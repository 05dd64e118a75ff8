"""Asks a served model, and decides whose fault a failure is: the page's, the user's or nobody's."""

import asyncio
import base64
import math
import random
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError
from pydantic_core import to_json

from pagemill.engine.errors import Outage
from pagemill.engine.experts import Expert
from pagemill.engine.images import encode_png
from pagemill.models.completions import (
    TOKEN,
    Failure,
    Stall,
    parse_completion,
    parse_result,
    request_body,
)
from pagemill.models.connection import Connection, addresses, connect
from pagemill.models.questions import Question, Reply
from pagemill.models.replicas import Replica, Replicas, back_off
from pagemill.models.stalls import Watch

_REFUSED = (400, 422)  # not 413: a proxy's limit on size is no fault of the page
_ATTEMPTS = 12  # after which one request may end the run, although others get through
_ERRORS_TO_SUSPECT, _ERRORS_TO_BLAME = 3, 8
_STALLS_TO_BLAME = 3
_LIMITS = "max_tokens", "max_completion_tokens"
_BLANK_SIDE = 256
_BLANK_TOKENS = 64


@dataclass
class _Request:
    path: str
    write: Callable[[bytes], Mapping[str, Any]]  # the body around an image
    streams: bool
    raw: bool = False  # whether the reply's text is all that the server sent
    failures: int = 0
    errors: int = 0  # HTTP 500s in a row that the image may have caused
    stalls: int = 0  # in a row, by a server that each time went on to read another image
    refused: bool = False  # once already, by a server that took another image


class Client:
    """A `Server` over all of one expert's replicas."""

    def __init__(self, expert: Expert, connection: Connection) -> None:
        self._expert, self.connection = expert, connection
        self.replicas = Replicas(addresses(expert), expert.concurrency)
        self.watches = {
            url: Watch(expert.stall_seconds, partial(connection.tokens_while_queued, url))
            for url in addresses(expert)
        }
        self.retries = 0
        self.streamed = False  # whether any reply came as a stream

    async def ask(self, question: Question, *, raw: bool = False) -> Reply:
        def write(image: bytes) -> dict[str, Any]:
            return request_body(self._expert, replace(question, image=image))

        return await self._retry(_Request("chat/completions", write, True, raw), question.image)

    async def post(self, path: str, image: bytes, field: str, body: Mapping[str, Any]) -> Reply:
        def write(image: bytes) -> dict[str, Any]:
            return {**body, field: base64.b64encode(image).decode()}

        return await self._retry(_Request(path.lstrip("/"), write, False), image)

    async def _retry(self, request: _Request, image: bytes) -> Reply:
        body, since = to_json(request.write(image)), 0.0  # ready before it holds a slot
        while True:
            async with self.replicas.slot() as replica:
                try:
                    reply = await self._attempt(replica, request, image, body)
                except Failure as failure:
                    if not failure.is_passing:
                        raise self.connection.mistake(replica.url, failure) from None
                    self.replicas.failed(replica)
                    cause, asked_to_wait = self.connection.quote(failure), failure.retry_after
                else:
                    self.replicas.answered(replica)
                    return reply
            request.failures += 1
            since, patience = since or time.monotonic(), self._expert.outage_seconds
            hopeless = request.failures >= _ATTEMPTS and time.monotonic() - since > patience
            if hopeless or self.replicas.failing_seconds > patience:
                raise Outage(
                    f"{replica.url} has failed for {patience:g} s ({cause}); "
                    "run again once it is back"
                )
            self.retries += 1
            wait = back_off(request.failures) * random.uniform(0.5, 1)
            await asyncio.sleep(max(wait, min(asked_to_wait, patience)))

    async def _attempt(
        self, replica: Replica, request: _Request, image: bytes, body: bytes
    ) -> Reply:
        """A failure is the page's only if the same request works there with another image."""
        try:
            return await self._send(replica, request, body)
        except Failure as failure:
            if failure.lacks_room and _lift_limit(request):
                return await self._attempt(replica, request, image, to_json(request.write(image)))
            stalls, request.stalls = request.stalls + 1, 0
            if isinstance(failure, Stall) and await self._reads_a_blank(replica, request, image):
                if stalls >= _STALLS_TO_BLAME:
                    return Reply(self.connection.quote(failure), "refused")
                request.stalls = stalls
            errors, request.errors = (request.errors + 1) * (failure.status == 500), 0
            refused = failure.status in _REFUSED
            if refused or errors >= _ERRORS_TO_SUSPECT:
                # A server short of memory or context takes a small image, and fails on every page.
                blank = _blank(None if refused and not failure.lacks_room else image)
                await self._send(replica, request, to_json(request.write(blank)), whole=False)
                self.replicas.answered(replica)
            if refused and not request.refused:  # the server may have recovered just then
                request.refused = True
                return await self._attempt(replica, request, image, body)
            if refused or errors >= _ERRORS_TO_BLAME:
                return Reply(self.connection.quote(failure), "refused")
            request.errors = errors
            raise

    async def _reads_a_blank(self, replica: Replica, request: _Request, image: bytes) -> bool:
        """To its end, since a server may give every request a first token and no more."""
        try:
            body = request.write(_blank(image))
            limits = {name: _BLANK_TOKENS for name in _LIMITS if name in body}
            await self._send(replica, request, to_json({**body, **limits}))
        except (Failure, UnidentifiedImageError):
            return False
        self.replicas.answered(replica)
        return True

    async def _send(
        self, replica: Replica, request: _Request, body: bytes, *, whole: bool = True
    ) -> Reply:
        async with self.watches[replica.url].flight() as flight:

            def hear(chunk: bytes) -> bool:
                if not request.streams or TOKEN.search(chunk):
                    flight.hear()
                    self.replicas.alive(replica)
                return whole or not flight.started  # models may loop on a blank image

            received = await self.connection.send(f"{replica.url}/{request.path}", body, hear)
            if flight.started and not whole:
                return Reply("", "stop")
            flight.hear()
        if not request.streams:
            return parse_result(received)
        self.streamed |= not received.lstrip().startswith(b"{")
        reply = parse_completion(received)
        return reply._replace(text=received.decode()) if request.raw else reply


def _lift_limit(request: _Request) -> bool:
    """vLLM may refuse a limit above what the prompt leaves of the context, not lower it."""
    write = request.write
    request.write = lambda image: {k: v for k, v in write(image).items() if k not in _LIMITS}
    return any(write(b"").get(name) for name in _LIMITS)


def _blank(as_large_as: bytes | None) -> bytes:
    """A square, since a page's odd shape is its own fault."""
    side = _BLANK_SIDE
    if as_large_as:
        side = math.isqrt(math.prod(Image.open(BytesIO(as_large_as)).size)) + 1
    return encode_png(np.full((side, side, 3), 255, np.uint8))


@asynccontextmanager
async def open_client(expert: Expert) -> AsyncIterator[Client]:
    async with connect(expert) as connection:
        client = Client(expert, connection)
        watchers = [asyncio.create_task(watch.run()) for watch in client.watches.values()]
        try:
            yield client
        finally:
            for watcher in watchers:
                watcher.cancel()
            await asyncio.wait(watchers)
