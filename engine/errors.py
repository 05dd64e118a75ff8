"""The three ways in which work fails, each with its own consequence."""

import errno
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A mistake that the user can mend. The message is one line: the cause, then the fix."""


class Outage(Exception):
    """A service or worker failed. Nothing is committed, so the next run tries again."""


class Rejected(Exception):
    """One file, page or view is unusable. It becomes a reject row and the run goes on."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail


EXPECTED = UserError, Outage, OSError  # these get one line and no traceback


_FIXES = {
    errno.EROFS: "name a place that you can write to",
    errno.EACCES: "mend its permissions, or name another place",
    errno.ENOSPC: "free some room and run again",
    errno.EDQUOT: "free some room and run again",
    errno.ENOTDIR: "a file stands where that path needs a folder",
    errno.EISDIR: "name a file",
    errno.ENOENT: "check the path",
}


def one_line(error: Exception) -> str:
    text = str(error)
    if isinstance(error, OSError) and error.errno in _FIXES:
        place = f"{error.filename}: " if error.filename else ""
        text = f"{place}{error.strerror}; {_FIXES[error.errno]}"
    return " ".join(text.splitlines())


def exit_status(command: Callable[[], int]) -> int:
    """Runs a program's work, and says in one line why it failed."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that child processes are stopped
    try:
        return command()
    except EXPECTED as error:
        print("pagemill:", one_line(error), file=sys.stderr)
        return 1
    except (KeyboardInterrupt, SystemError) as error:
        # An interrupt inside a compiled call, such as `ray.wait`, can surface as a SystemError.
        if isinstance(error, SystemError) and not isinstance(error.__cause__, KeyboardInterrupt):
            raise
        print("pagemill: interrupted", file=sys.stderr)
        return 130


@contextmanager
def plain_os_errors() -> Iterator[None]:
    """Polars, safetensors, tokenizers and torch each report a full disk as a fault of their own."""
    try:
        yield
    except (OSError, UserError, Outage, Rejected):
        raise
    except Exception as error:
        if number := re.search(r"\(os error (\d+)\)", str(error)):  # as Rust spells it
            raise OSError(int(number[1]), os.strerror(int(number[1]))) from error
        if isinstance(error, RuntimeError) and isinstance(error.__context__, OSError):
            raise error.__context__ from None
        raise
