"""Single HTTP requests to the servers that the user named, and to no other host."""

import json
import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import aiohttp
from pydantic import HttpUrl

from pagemill.engine.errors import UserError
from pagemill.engine.experts import PIPELINES, Expert
from pagemill.models.completions import Failure, error_message

_SHORT_SECONDS = 10
_MOST_BYTES = 64 << 20  # of one reply
_METRIC = re.compile(
    r"^vllm:(generation_tokens_total|num_requests_waiting)(?:\{.*\})? ([\d.e+]+)$", re.MULTILINE
)


@dataclass(frozen=True)
class Connection:
    session: aiohttp.ClientSession = field(repr=False)
    key: str = field(repr=False)

    async def send(
        self, url: str, body: bytes | None, hear: Callable[[bytes], bool] = lambda chunk: True
    ) -> bytes:
        """Posts `body`, or gets. It hangs up once `hear` answers False. Raises `Failure`."""
        try:
            async with self.session.request(
                "GET" if body is None else "POST",
                url,
                data=body,
                allow_redirects=False,  # the pages would go to a host that nobody named
                # A post is timed by the stall detector.
                timeout=aiohttp.ClientTimeout(
                    total=None if body else _SHORT_SECONDS, sock_connect=_SHORT_SECONDS
                ),
            ) as response:
                received, good = bytearray(), response.status == 200
                async for chunk in response.content.iter_any():
                    received += chunk
                    if len(received) > _MOST_BYTES:
                        raise Failure(0, "the reply does not end")
                    if good and not hear(chunk):
                        break
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Failure(0, str(error) or "no answer in time") from None
        if not good:
            wait = response.headers.get("Retry-After", "")
            detail = error_message(bytes(received))
            raise Failure(response.status, detail, float(wait) if wait.isdecimal() else 0)
        return bytes(received)

    def safe(self, text: str) -> str:
        """A line that may be printed and stored: servers quote requests in their errors."""
        for spelling in (json.dumps(self.key)[1:-1], self.key) if self.key else ():
            text = text.replace(spelling, "<key>")
        return "".join(filter(str.isprintable, " ".join(text.split())))[:300]

    def quote(self, failure: Failure) -> str:
        detail = self.safe(failure.detail)
        return f"HTTP {failure.status}: {detail}".rstrip(": ") if failure.status else detail

    def mistake(self, url: str, failure: Failure) -> UserError:
        answered = f"{url} answered HTTP {failure.status}"
        if failure.status in (401, 403):  # the body may quote a part of the key
            fix = "it refuses the key, so check the variable in" if self.key else "name its key in"
            return UserError(f"{answered}; {fix} api_key_env (--api-key-env)")
        if 300 <= failure.status < 400:
            return UserError(f"{answered}, a redirect; give the final address as url")
        fix = "check url, model and the server's options"
        if failure.lacks_room:
            fix = "even a blank page of that size does not fit, so raise its --max-model-len"
        return UserError(f"{url} answered {self.quote(failure)}; {fix}")

    async def tokens_while_queued(self, url: str) -> float | None:
        """vLLM's count of generated tokens, if it has requests waiting."""
        try:
            text = (await self.send(f"{url.removesuffix('/v1')}/metrics", None)).decode()
            totals = {"generation_tokens_total": 0.0, "num_requests_waiting": 0.0}
            for name, value in _METRIC.findall(text):
                totals[name] += float(value)
        except (Failure, ValueError):
            return None
        return totals["generation_tokens_total"] if totals["num_requests_waiting"] else None


def addresses(expert: Expert) -> list[str]:
    return list(dict.fromkeys(_address(url, expert.adapter in PIPELINES) for url in expert.urls))


def _address(url: HttpUrl, pipeline: bool) -> str:
    """People give a bare host, the API's root, or the whole endpoint."""
    given = str(url).rstrip("/")
    if pipeline:
        return given.removesuffix("/layout-parsing").removesuffix("/v1")
    return f"{given}/v1" if url.path == "/" else given.removesuffix("/chat/completions")


@asynccontextmanager
async def connect(expert: Expert) -> AsyncIterator[Connection]:
    key = _key(expert)
    headers = {"Content-Type": "application/json"}
    # Not httpx: its pool and its cost for each streamed token keep a core from feeding one GPU.
    async with aiohttp.ClientSession(
        headers=headers | ({"Authorization": f"Bearer {key}"} if key else {}),
        # vLLM closes idle connections after 5 s, and a request sent just then is lost.
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
        cookie_jar=aiohttp.DummyCookieJar(),
        trust_env=False,  # or a proxy would be sent the pages and the key
    ) as session:
        yield Connection(session, key)


def _key(expert: Expert) -> str:
    if not (name := expert.api_key_env):
        return ""
    if not (key := os.environ.get(name, "").strip()):
        if not re.fullmatch(r"[A-Z_][A-Z\d_]*", name):  # it may be the key itself
            raise UserError("api_key_env names no variable; give a variable's name, not the key")
        raise UserError(f"${name} is not set; put the key of {addresses(expert)[0]} in it")
    if not (key.isascii() and key.isprintable()):
        raise UserError(f"${name} holds more than a key; set it to one line of plain text")
    return key
