"""The `local` recipe through the command line: a first run, then the same run again.

It reads the sample documents, or the path in PAGEMILL_INPUT. Memory is read from Linux's /proc.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from benchmarks.table import PAGEMILL, Row


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as store:
        command = [str(PAGEMILL), "run", "local", "--store", store]
        if source := os.environ.get("PAGEMILL_INPUT"):
            command += ["--input", source]
        for run in ("first run", "second run"):
            seconds, peak = _watch(command)
            yield Row(f"local recipe, {run}", seconds, "s")
            yield Row(f"local recipe, {run}, peak of all processes", peak / 1e9, "GB")


def _watch(command: list[str]) -> tuple[float, int]:
    started, peak = time.monotonic(), 0
    with subprocess.Popen(command, stdout=sys.stderr) as process:
        while process.poll() is None:
            peak = max(peak, _memory(process.pid))
            time.sleep(1)
    if process.returncode:
        raise SystemExit(process.returncode)
    return time.monotonic() - started, peak


def _memory(pid: int) -> int:
    """Proportional set size of a process and its descendants, so shared pages count once."""
    total = 0
    with suppress(OSError, IndexError):  # it may end as it is read
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        total += int(rollup.split("Pss:")[1].split()[0]) * 1024
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(_memory(int(child)) for child in children.read_text().split())
    return total
