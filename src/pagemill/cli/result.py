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


def printable(text: str) -> str:
    """A file's name may hold a line break, or an order to the terminal."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )
