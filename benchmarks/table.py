"""One figure of a study, and how it is printed."""

import resource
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
    """Of this process, and of children that end during the work. A command goes to `meter`."""

    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    before = used()
    work()
    return used() - before


def print_rows(rows: Iterable[Row]) -> None:
    for row in rows:
        line = f"{row.subject:<52} {row.ours:>10,.2f} {row.unit:<14}"
        if row.theirs is not None:
            line += f" {row.peer}: {row.theirs:,.2f} ({row.theirs / row.ours:.1f} times ours)"
        print(line.rstrip(), flush=True)
