"""What a command costs, with every process under it. It needs Linux.

A small process of its own does the watching, since a child starts with its parent's peak memory.
That one adopts the command's orphans, so that the kernel adds their CPU time to its account. Ray's
workers are reaped without that, so the processes are also polled, and the larger sum counts.
"""

import ctypes
import json
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_GRACE = 10  # seconds for which a process may outlive the command
_CALL = "import pickle, sys; work, given = pickle.load(open(sys.argv[1], 'rb')); work(*given)"


class Usage(NamedTuple):
    cpu: float  # seconds
    wall: float
    peak: int  # bytes of all processes together, in which shared pages count once
    own_peak: int  # resident bytes of the command's first process
    steps: dict[str, float]  # CPU seconds, by the progress line that they came before


class Failed(Exception):
    """With the last line that the command printed."""


def measure(*command: object, limit: float = 86_400) -> Usage:
    watcher = [sys.executable, "-P", __file__, str(limit), *map(str, command)]
    done = subprocess.run(watcher, stdout=subprocess.PIPE, text=True, check=True)
    if isinstance(report := json.loads(done.stdout), str):
        raise Failed(report)
    return Usage(*report)


def measure_call(work: Callable[..., object], *given: object, limit: float = 86_400) -> Usage:
    """Of a module's function, in a new Python."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(pickle.dumps((work, given)))
        root = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r}); "
        return measure(sys.executable, "-c", root + _CALL, file.name, limit=limit)


class _Tree:
    def __init__(self, first: int) -> None:
        self.first, self.peak, self.own_peak = first, 0, 0
        self._seconds: dict[psutil.Process, float] = {}
        self._lock = threading.Lock()

    def cpu(self) -> float:
        with self._lock:
            for process in _descendants():
                with suppress(psutil.Error):
                    self._seconds[process] = sum(process.cpu_times()[:2])
            return sum(self._seconds.values())

    def poll(self) -> None:
        self.cpu()
        self.peak = max(
            self.peak, sum(_bytes(p.pid, "smaps_rollup", "Pss") for p in _descendants())
        )
        self.own_peak = max(self.own_peak, _bytes(self.first, "status", "VmHWM"))
        for child in psutil.Process().children():
            if child.pid != self.first:  # an orphan, for whose end the command may be waiting
                os.waitpid(child.pid, os.WNOHANG)


def _descendants() -> list[psutil.Process]:
    return psutil.Process().children(recursive=True)


def _bytes(pid: int, file: str, field: str) -> int:
    with suppress(OSError, IndexError):  # it may end as it is read
        return 1024 * int(Path(f"/proc/{pid}/{file}").read_text().split(f"{field}:")[1].split()[0])
    return 0


def _watch(limit: float, command: list[str]) -> Usage | str:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    started, lines, steps = time.monotonic(), [""], dict[str, float]()
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )
    tree = _Tree(process.pid)

    def listen() -> None:
        for line in filter(None, map(str.strip, process.stdout or ())):
            lines[0] = line
            if line.startswith("✓"):
                step = line[2:30].strip().partition(":")[0]
                steps[step] = steps.get(step, 0) + tree.cpu() - sum(steps.values())

    (listener := threading.Thread(target=listen, daemon=True)).start()
    while process.poll() is None and (began := time.monotonic()) < started + limit:
        tree.poll()
        with suppress(subprocess.TimeoutExpired):  # polling takes a tenth of a core at most
            process.wait(max(0.02, 9 * (time.monotonic() - began)))
    wall, late = time.monotonic() - started, process.returncode is None
    _reap(0 if late else _GRACE)
    listener.join()
    if late or process.returncode:
        return f"it took over {limit:.0f} s" if late else lines[0] or f"status {process.returncode}"
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu, peak = max(used.ru_utime + used.ru_stime, tree.cpu()), 1024 * used.ru_maxrss
    return Usage(cpu, wall, max(peak, tree.peak), tree.own_peak, steps)


def _reap(grace: float) -> None:
    deadline = time.monotonic() + grace
    with suppress(ChildProcessError):
        while True:
            for process in _descendants() if time.monotonic() >= deadline else ():
                with suppress(psutil.Error):
                    process.kill()
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.02)


if __name__ == "__main__":
    print(json.dumps(_watch(float(sys.argv[1]), sys.argv[2:])))
