"""The three ways in which work fails, each with its own consequence."""

import os
import re
from collections.abc import Iterator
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
