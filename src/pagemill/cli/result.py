"""What every command returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    summary: dict[str, object]  # printed under --json
    text: str  # printed otherwise
    status: int = 0
