"""Asks a vision-language model through a vLLM server's OpenAI-compatible API."""

import base64
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx
import numpy as np

from pagemill.engine.errors import Outage, UserError
from pagemill.engine.experts import Expert
from pagemill.engine.images import encode_png

ATTEMPTS = 6
FIRST_WAIT_SECONDS = 1.0
REPLY_SECONDS = 600
_REFUSED = (400, 422)  # not 413: a proxy's limit on size is no fault of the page
_TRANSIENT = (408, 429)


def connect(expert: Expert) -> httpx.Client:
    headers = {}
    if expert.api_key_env:
        if not (key := os.environ.get(expert.api_key_env, "").strip()):
            raise UserError(f"${expert.api_key_env} is not set; put the key of {expert.url} in it")
        headers["Authorization"] = f"Bearer {key}"
    return httpx.Client(
        base_url=str(expert.url),
        headers=headers,
        trust_env=not _is_this_machine(expert),  # or a proxy would be sent the pages and the key
        timeout=httpx.Timeout(REPLY_SECONDS, connect=10),
        limits=httpx.Limits(max_connections=expert.concurrency),
    )


def _is_this_machine(expert: Expert) -> bool:
    host = (expert.urls and expert.urls[0].host) or ""
    return host in ("localhost", "[::1]", "0.0.0.0") or host.startswith("127.")


def check_server(expert: Expert) -> None:
    with connect(expert) as client:
        try:
            response = client.get("models", timeout=10)
        except httpx.TransportError as error:
            raise UserError(f"cannot reach {expert.url} ({error}); start the server") from None
    if not response.is_success:
        raise _misconfigured(expert, response)
    try:
        served = [model["id"] for model in response.json()["data"]]
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{expert.url} is not an OpenAI-compatible API; check the url") from None
    if expert.model not in served:
        raise UserError(f"{expert.url} serves {', '.join(served)}, not {expert.model}; check model")


def ask_all(
    client: httpx.Client, expert: Expert, images: Sequence[bytes], prompt: str
) -> list[tuple[str, str]]:
    """Each image's reply, with the reason that it stopped. An outage raises: it is not a vote."""

    def ask(image: bytes) -> tuple[str, str]:
        response = _post(client, expert, image, prompt)
        if response.status_code in _REFUSED:
            # It is this page's fault only if the same request works with another image.
            blank = encode_png(np.full((256, 256, 3), 255, np.uint8))
            if _post(client, expert, blank, prompt).is_success:
                return response.text, "refused"
        if not response.is_success:
            raise _misconfigured(expert, response)
        choice = response.json()["choices"][0]
        return choice["message"]["content"] or "", choice["finish_reason"]

    with ThreadPoolExecutor(expert.concurrency) as pool:
        return list(pool.map(ask, images))


def _post(client: httpx.Client, expert: Expert, image: bytes, prompt: str) -> httpx.Response:
    url = "data:image/png;base64," + base64.b64encode(image).decode()
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": prompt}]
    body: dict[str, Any] = {
        "model": expert.model,
        "messages": [{"role": "user", "content": content}],
        "temperature": 0,
        "max_tokens": expert.max_tokens,
        "skip_special_tokens": False,  # DocTags are special tokens
    }
    for attempt in range(ATTEMPTS):
        if attempt:
            time.sleep(FIRST_WAIT_SECONDS * 2 ** (attempt - 1))
        try:
            response = client.post("chat/completions", json=body)
        except httpx.TransportError as error:
            fault = repr(error)
            continue
        if not (fault := _server_fault(response)):
            return response
    raise Outage(f"{expert.url} failed {ATTEMPTS} times ({fault}); run again once it is back")


def _server_fault(response: httpx.Response) -> str:
    if response.is_server_error or response.status_code in _TRANSIENT:
        return f"HTTP {response.status_code}"
    if not response.is_success:
        return ""
    try:
        reason = response.json()["choices"][0]["finish_reason"]
    except (ValueError, LookupError, TypeError):
        return "the reply is not a chat completion"
    return f"generation ended with {reason}" if reason in ("abort", "error", None) else ""


def _misconfigured(expert: Expert, response: httpx.Response) -> UserError:
    answered = f"{expert.url} answered HTTP {response.status_code}"
    if response.status_code in (401, 403):  # the body may quote the key
        return UserError(f"{answered}; name a variable that holds its key in api_key_env")
    message = " ".join(response.text.split())[:300]
    return UserError(f"{answered}: {message}; check url (it ends in /v1), model and max_tokens")
