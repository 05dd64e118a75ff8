"""The `local` recipe through the command line: a first run, then the same run again.

It reads the sample documents, or the path in PAGEMILL_INPUT.
"""

import os
import tempfile
from collections.abc import Iterator

from benchmarks.meter import measure
from benchmarks.table import PAGEMILL, Row


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as store:
        command = [str(PAGEMILL), "run", "local", "--store", store]
        if source := os.environ.get("PAGEMILL_INPUT"):
            command += ["--input", source]
        for run in ("first run", "second run"):
            used = measure(*command)
            yield Row(f"local recipe, {run}", used.wall, "s")
            yield Row(f"local recipe, {run}", used.cpu, "CPU s")
            yield Row(f"local recipe, {run}, peak of all processes", used.peak / 1e9, "GB")
