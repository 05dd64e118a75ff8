"""Checks an expert: quickly before a run, and on a page with known text for `pagemill doctor`."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from rapidfuzz import fuzz

from pagemill.engine.consensus.ballots import cast_ballot
from pagemill.engine.errors import Outage, UserError
from pagemill.engine.experts import PIPELINES, WITNESS, Expert
from pagemill.engine.images import encode_png
from pagemill.engine.metrics.text import plain_text
from pagemill.models import adapters
from pagemill.models.client import open_client
from pagemill.models.completions import Failure
from pagemill.models.connection import Connection, addresses, connect
from pagemill.models.experts import open_expert
from pagemill.models.ocr import require_tesseract
from pagemill.models.questions import Reply
from pagemill.models.replicas import back_off

TEST_LINES = (
    "The harbour board met on Tuesday and agreed to dredge",
    "the northern channel before winter. The work will take",
    "about 45 days, and the ferry will keep its usual times.",
)
_SIZE = 768, 512
_LEAST_SIMILARITY = 90
_PATIENCE_SECONDS = 5  # somebody is waiting for the answer
_GREETINGS = 3
_UP_BUT_SILENT = (404, 405, 429, 501)  # no list of models, or none just now


@dataclass(frozen=True)
class Check:
    name: str
    problem: str = ""  # the cause, then the fix


def require_expert(expert: Expert) -> None:
    """One replica must be up, and none that is up may be wrong."""
    if expert.adapter == "tesseract":
        require_tesseract(expert.language)
    elif expert.url and all(down := asyncio.run(_greet_all(expert))):
        raise UserError(down[0])


def examine(expert: Expert) -> list[Check]:
    if expert.adapter == WITNESS:
        raise UserError("text-layer reads no image, so there is nothing to check; name another")
    if not expert.url:
        require_expert(expert)
        with open_expert(expert, lambda text: None) as read:
            return _judge(expert, Reply(*read([_test_page()])[0]), str)
    patience = min(expert.outage_seconds, _PATIENCE_SECONDS)
    alone = ({"url": url, "outage_seconds": patience} for url in expert.urls)
    return [check for one in alone for check in _examine_replica(expert.model_copy(update=one))]


def _examine_replica(expert: Expert) -> list[Check]:
    (url,) = addresses(expert)
    passed, step = [], f"{url} is up"
    try:
        require_expert(expert)
        passed, step = [Check(step)], f"it answers a request with an image for {expert.model}"
        return [*passed, *asyncio.run(_ask(expert, step))]
    except (UserError, Outage) as error:
        return [*passed, Check(step, str(error))]


async def _ask(expert: Expert, step: str) -> list[Check]:
    async with open_client(expert) as client:
        reply = await adapters.read(expert, _test_page(), client)
    checks = [Check(step)]
    if expert.adapter not in PIPELINES:
        whole = f"in one piece, so each must come within stall_seconds ({expert.stall_seconds:g})"
        checks.append(Check(f"it replies {'as a stream' if client.streamed else whole}"))
    return checks + _judge(expert, reply, client.connection.safe)


def _judge(expert: Expert, reply: Reply, safe: Callable[[str], str]) -> list[Check]:
    """Each check rests on the one before it, so the first failure is the last."""
    ballot = cast_ballot("", expert.adapter, reply.text, reply.stop, _SIZE)
    text = " ".join(" ".join(map(plain_text, ballot.blocks)).split())
    advice = f"check that the model suits the {expert.adapter} adapter, and its chat template"
    said = f"it said {safe(reply.text)[:120]!r}"
    steps = [
        (
            "the reply ends by itself",
            reply.stop == "stop",
            f"the reply stopped with {reply.stop} ({said}); check max_tokens and the context size",
        ),
        (
            f"the reply parses as {expert.adapter}",
            not ballot.fault,
            f"the reply is {ballot.fault} ({said}); {advice}",
        ),
        (
            "the test page is read correctly",
            fuzz.ratio(text, " ".join(TEST_LINES)) >= _LEAST_SIMILARITY,
            f"the test page was misread as {safe(text)[:120]!r}; {advice}",
        ),
    ]
    checks = []
    for name, good, problem in steps:
        checks.append(Check(name, "" if good else problem))
        if not good:
            break
    return checks


def _test_page() -> bytes:
    page = Image.new("L", _SIZE, "white")
    font = ImageFont.load_default(24)  # Pillow's own, so that every machine draws the same page
    ImageDraw.Draw(page).multiline_text((70, 90), "\n".join(TEST_LINES), "black", font, spacing=12)
    return encode_png(np.asarray(page))


async def _greet_all(expert: Expert) -> list[str]:
    async with connect(expert) as connection:
        return await asyncio.gather(*(_greet(connection, expert, url) for url in addresses(expert)))


async def _greet(connection: Connection, expert: Expert, url: str) -> str:
    """Why the replica is down, if it is. Raises `UserError` if it is the wrong server."""
    pipeline = expert.adapter in PIPELINES
    for attempt in count(1):
        try:
            body = await connection.send(f"{url}/{'health' if pipeline else 'models'}", None)
            break
        except Failure as failure:
            if failure.status in _UP_BUT_SILENT:  # the first page shows a wrong model or path
                return ""
            if not failure.is_passing:
                raise connection.mistake(url, failure) from None
            if not failure.status or attempt == _GREETINGS:
                return f"cannot reach {url} ({connection.quote(failure)}); start the server"
        await asyncio.sleep(back_off(attempt))
    if pipeline:
        return ""
    try:
        served = [str(model["id"]) for model in json.loads(body)["data"]]
    except (ValueError, LookupError, TypeError):
        raise UserError(f"{url} is not an OpenAI-compatible API; check the url") from None
    if expert.model not in served:
        names = connection.safe(", ".join(served)) or "no model"
        raise UserError(f"{url} serves {names}, not {expert.model}; check model (--model)")
    return ""
