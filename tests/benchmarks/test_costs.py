import subprocess
import sys

import pytest

from benchmarks.costs import rows
from benchmarks.costs.desk import Trial
from benchmarks.meter import Failed, Usage, measure
from benchmarks.table import cpu_seconds

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the meter reads /proc")

ORPHAN = """
import os, time
if not os.fork():
    held = b"x" * 200_000_000
    while time.process_time() < 0.5:
        pass
"""


def test_an_orphans_cpu_and_memory_count():
    used = measure(sys.executable, "-c", ORPHAN)
    assert used.cpu >= 0.5 and used.peak > 200e6


def test_a_program_that_a_function_runs_counts():
    spin = "import time\nwhile time.process_time() < 0.2: pass"
    assert cpu_seconds(lambda: subprocess.run([sys.executable, "-c", spin], check=True)) >= 0.2


def test_a_command_that_fails_or_hangs_is_reported():
    with pytest.raises(Failed, match=r"^the cause$"):
        measure(sys.executable, "-c", "print('noise', flush=True); exit('the cause')")
    with pytest.raises(Failed, match="it took over 0 s"):
        measure("sleep", 600, limit=0.1)


def test_a_failing_row_or_peer_loses_nothing_else(monkeypatch, capsys):
    def fail(*_):
        raise Failed("no | way")

    def trial(theirs):
        return lambda _, size: Trial(Usage(1 + size / 10, 0, size * 10**6, 0, {}), "cat", theirs)

    trials = {"a": fail, "b": trial(fail), "c": trial(lambda: 5.5)}
    monkeypatch.setattr(rows, "SUBJECTS", {n: rows.Subject(n, t, 10) for n, t in trials.items()})
    assert rows.print_table([]) == 1
    a, b, c = capsys.readouterr().out.splitlines()[2:]
    assert a.startswith(r"| a | Failed: no \| way |")
    assert b.startswith("| b | 10 and 100 pages | 2.0 | 11 | 10 | 100 | 100 | Failed: ")
    assert c == "| c | 10 and 100 pages | 2.0 | 11 | 10 | 100 | 100 | cat | 5.5 | 2.0 |"
