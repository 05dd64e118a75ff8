"""Ends what is left of a run's own Ray, however the run ended.

Ray's head dies with a killed driver, but its agents and idle workers then try to reach it for a
minute or two. The sweeper waits for the end of its input, which comes with the driver's.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def swept_home() -> Iterator[str]:
    """A new folder. Afterwards it goes, with every process that was started with it as HOME."""
    home = tempfile.mkdtemp(prefix="pagemill-ray-")
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, home],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # out of reach of Ctrl-C, and of a kill of the whole job
    ):
        yield home


def _sweep(home: str) -> None:
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("HOME") == home:
                process.kill()
    shutil.rmtree(home, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.read()
    _sweep(sys.argv[1])
