"""What every command returns."""

from collections import Counter
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    summary: dict[str, object]  # printed under --json
    text: str  # printed otherwise
    status: int = 0


def counted(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())
