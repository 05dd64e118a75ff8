"""The chat completions of an OpenAI-compatible server, as they are spelt on the wire."""

import base64
import math
import re
from typing import Any

from pydantic_core import from_json

from pagemill.engine.experts import Expert
from pagemill.models.questions import Question, Reply

# Comments and an opening event without text say only that the server's front end is alive.
TOKEN = re.compile(rb'"(?:content|reasoning\w*)"\s*:\s*"[^"]')
_NO_ROOM = re.compile(r"maximum context length|maximum model length|max_model_len|is too large")
_MESSAGES = "message", "error", "errorMsg", "detail"
# Servers other than vLLM have their own words for a reply that ended by itself.
_STOPS = {"content_filter": "refused", "max_tokens": "length"} | dict.fromkeys(
    ("eos", "eos_token", "end_turn", "stop_sequence"), "stop"
)


class Failure(Exception):
    """One attempt gave no reply. `status` is HTTP's, or 0 where the server gave none."""

    def __init__(self, status: int, detail: str, retry_after: float = 0) -> None:
        super().__init__(status, detail)
        self.status, self.detail, self.retry_after = status, detail, retry_after

    @property
    def is_passing(self) -> bool:
        return self.status in (0, 408, 429) or self.status >= 500

    @property
    def lacks_room(self) -> bool:
        return self.status == 400 and bool(_NO_ROOM.search(self.detail))


class Stall(Failure):
    """No token came for too long."""


def request_body(expert: Expert, question: Question) -> dict[str, Any]:
    kind = "jpeg" if question.image.startswith(b"\xff\xd8") else "png"
    url = f"data:image/{kind};base64,{base64.b64encode(question.image).decode()}"
    parts = [
        {"type": "image_url", "image_url": {"url": url}},
        {"type": "text", "text": question.prompt},
    ]
    system = [{"role": "system", "content": question.system}] if question.system else []
    user = {"role": "user", "content": parts[::-1] if question.prompt_first else parts}
    return {
        "model": expert.model,
        "messages": [*system, user],
        "temperature": 0,
        "max_tokens": expert.max_tokens,
        **question.options,
        "stream": True,  # tokens as they come are what tells a long reply from a stall
    }


def parse_completion(body: bytes) -> Reply:
    """Reads a stream of events, or the single object of a server that does not stream."""
    parts, stop = [], None
    try:
        for event in map(from_json, _events(body)):
            if event.get("error") or event.get("object") == "error":
                raise _failure(event)
            for choice in event["choices"][:1]:
                if "message" in choice and "finish_reason" not in choice:  # retrying cannot help
                    raise Failure(200, "no finish_reason, so a cut-off reply would pass as whole")
                parts.append((choice.get("delta") or choice.get("message") or {}).get("content"))
                looped = choice.get("stop_reason") == "repetition_detected"
                stop = "repetition" if looped else choice.get("finish_reason") or stop
        text = "".join(filter(None, parts))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Failure(0, "the reply is not a chat completion") from None
    if stop in ("abort", "error") or not isinstance(stop, str):
        raise Failure(0, f"generation ended with {stop or 'no stop reason'}")
    return Reply(text, _STOPS.get(stop.lower(), stop.lower()))


def first_token_odds(body: bytes) -> dict[str, float] | None:
    """The likeliest first words, from a completion's `logprobs`. None if it has none."""
    try:
        for event in map(from_json, _events(body)):
            for choice in event["choices"][:1]:
                for token in (choice.get("logprobs") or {}).get("content") or ():
                    if token["token"].strip():
                        rivals = [token, *(token.get("top_logprobs") or ())]
                        return {each["token"]: math.exp(min(each["logprob"], 0)) for each in rivals}
    except (LookupError, TypeError, AttributeError):
        pass
    return None


def parse_result(body: bytes) -> Reply:
    """A pipeline's reply. A proxy's holding page or a failure may come under HTTP 200 too."""
    try:
        result = from_json(body)
        code = result.get("errorCode")
    except (ValueError, AttributeError):
        raise Failure(0, "the reply is not a JSON object") from None
    if code or result.get("error"):
        raise _failure(result)
    return Reply(body.decode(), "stop")


def error_message(body: bytes) -> str:
    """Without the JSON around it, which would crowd the cause out of a line."""
    try:
        event = from_json(body)
        if any(map(event.get, _MESSAGES)):
            return _failure(event).detail
    except (ValueError, AttributeError):
        pass
    return body.decode(errors="replace")


def _events(body: bytes) -> list[bytes]:
    if body.lstrip().startswith(b"{"):
        return [body]
    lines = (line[5:].strip() for line in body.splitlines() if line.startswith(b"data:"))
    return [line for line in lines if line and line != b"[DONE]"]


def _failure(event: dict[str, Any]) -> Failure:
    """A stream has answered 200 before it fails, so the real status is in its last event."""
    error = event["error"] if isinstance(event.get("error"), dict) else event
    code = error.get("code") or error.get("errorCode")
    status = code if isinstance(code, int) and code >= 400 else 0
    return Failure(status, str(next(filter(None, map(error.get, _MESSAGES)), "no message")))
