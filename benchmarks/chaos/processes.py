"""One `pagemill run`, and whatever it leaves behind. Linux only."""

import ctypes
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import psutil

from benchmarks.table import PAGEMILL

MARKER = "CHAOS_RUN"
GRACE_SECONDS = 15  # for a run's other processes to end, once its driver has
_PR_SET_CHILD_SUBREAPER = 36
_DIRECTLY_OURS: set[int] = set()  # drivers and servers, whose children are no orphans


def adopt_orphans() -> None:
    """So that all which a run starts stays below this process, and nothing else is signalled."""
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "cannot adopt orphans")
    _DIRECTLY_OURS.update(each.pid for each in psutil.Process().children())


class Run:
    def __init__(self, arguments: Sequence[str], environment: dict[str, str], logs: Path) -> None:
        self.id = f"{time.strftime('%H%M%S')}-{uuid4().hex[:4]}"
        self.out, self.log = logs / f"{self.id}.json", logs / f"{self.id}.log"
        with self.out.open("w") as out, self.log.open("w") as log:
            self.driver = subprocess.Popen(
                [PAGEMILL, "run", *arguments, "--json"],
                env=environment | {MARKER: self.id},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=log,
                start_new_session=True,  # a job of its own, as in a terminal
            )
        _DIRECTLY_OURS.add(self.driver.pid)

    @property
    def is_in_stage_two(self) -> bool:
        return "✓ train stage 1" in self.log.read_text()

    def complaints(self) -> list[str]:
        """All that it has said, other than progress."""
        return [line for line in self.log.read_text().splitlines() if line[:1] not in ("✓", "…")]

    def interrupt(self) -> None:
        os.killpg(self.driver.pid, signal.SIGINT)

    def process(self, pid: int) -> psutil.Process:
        """Raises unless it is the driver or below it."""
        found = psutil.Process(pid)
        if self.driver.pid not in (each.pid for each in [found, *found.parents()]):
            raise psutil.NoSuchProcess(pid)
        return found

    def clear_up(self) -> tuple[float, list[str]]:
        """How long its orphans lived on, and the names of those that had to be killed."""
        ended = time.monotonic()
        # Chromium overwrites its environment, so an orphan with no marker may be this run's.
        while left := [each for each in _orphans() if _marker(each) in (self.id, None)]:
            if time.monotonic() - ended > GRACE_SECONDS:
                break
            time.sleep(0.2)
        names = []
        for each in left:
            with suppress(psutil.NoSuchProcess):
                names.append(" ".join(each.cmdline())[:60])
                each.kill()
        return time.monotonic() - ended, names


def _orphans() -> list[psutil.Process]:
    found = []
    for child in psutil.Process().children():
        if child.pid not in _DIRECTLY_OURS:
            with suppress(psutil.NoSuchProcess, ChildProcessError):
                if child.status() == psutil.STATUS_ZOMBIE:
                    os.waitpid(child.pid, os.WNOHANG)
                else:
                    found += [child, *child.children(recursive=True)]
    return found


def _marker(process: psutil.Process) -> str | None:
    with suppress(psutil.Error):
        return process.environ().get(MARKER)
    return None
