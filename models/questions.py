"""What an adapter asks of a served model, and what it gets back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol


@dataclass(frozen=True)
class Question:
    image: bytes  # a PNG or a JPEG, as the model should see it
    prompt: str
    system: str | None = None
    prompt_first: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)  # further fields of the request


class Reply(NamedTuple):
    text: str
    stop: str  # as in `Reading`


class Server(Protocol):
    """Both calls wait for a free slot and retry. They raise `Outage` or `UserError`."""

    async def ask(self, question: Question) -> Reply:
        """One chat completion."""

    async def post(self, path: str, image: bytes, field: str, body: Mapping[str, Any]) -> Reply:
        """The reply of a service that takes JSON, with the image in base64 under `field`."""
