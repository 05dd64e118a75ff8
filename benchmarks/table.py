"""One figure of a study, and how it is printed."""

import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    subject: str
    ours: float
    unit: str
    peer: str = ""  # what was run beside it, in the same unit
    theirs: float | None = None


# Public benchmark pages and reference values. Rows that need them are left out without them.
SHARED = Path(__file__).parents[2] / "shared" / "data" / "benchmarks"
PAGEMILL = Path(sys.executable).with_name("pagemill")


def cpu_seconds(work: Callable[[], object]) -> float:
    """Of this process alone. A command goes to `meter.measure`."""
    before = time.process_time()
    work()
    return time.process_time() - before


def print_rows(rows: Iterable[Row]) -> None:
    for row in rows:
        line = f"{row.subject:<52} {row.ours:>10,.2f} {row.unit:<14}"
        if row.theirs is not None:
            line += f" {row.peer}: {row.theirs:,.2f} ({row.theirs / row.ours:.1f} times ours)"
        print(line.rstrip(), flush=True)
