"""Progress and summaries in Prefect's UI. They are a courtesy: no run fails for want of them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import Any

import httpx
from prefect.artifacts import (
    create_markdown_artifact,
    create_progress_artifact,
    update_progress_artifact,
)
from prefect.context import FlowRunContext
from prefect.exceptions import PrefectException
from prefect.settings import get_current_settings

from pagemill.tasks.progress import Progress

UPDATE_SECONDS = 5
_PATIENCE_SECONDS = 10


def as_text(text: str) -> str:
    """Markdown that shows `text` as it is. A fence could be closed from inside."""
    return "\n".join(f"    {line}" for line in text.splitlines())


def publish_summary(text: str) -> None:
    if _is_watched():
        with suppress(httpx.HTTPError, PrefectException):
            create_markdown_artifact(as_text(text), key="pagemill-summary")


@contextmanager
def publish_progress(progress: Progress) -> Iterator[None]:
    """From the driver alone, every few seconds: many writers would lock the server's SQLite."""
    if not _is_watched():
        yield
        return
    over, finished = threading.Event(), threading.Event()

    def follow() -> None:
        artifact: Any = None  # its id
        last = False
        while not last:
            last = over.wait(UPDATE_SECONDS)
            share = 1 if finished.is_set() else min(1, progress.done / (progress.total or 1))
            text = as_text(" ".join(str(progress).split()))
            with suppress(httpx.HTTPError, PrefectException):
                if artifact:
                    update_progress_artifact(artifact, 100 * share, text)
                else:
                    artifact = create_progress_artifact(100 * share, description=text)

    thread = threading.Thread(target=copy_context().run, args=(follow,), daemon=True)
    thread.start()
    try:
        yield
        finished.set()
    finally:
        over.set()
        thread.join(_PATIENCE_SECONDS)


def _is_watched() -> bool:
    """The server that `pagemill run` starts for itself has no UI."""
    return FlowRunContext.get() is not None and get_current_settings().server.ui.enabled
