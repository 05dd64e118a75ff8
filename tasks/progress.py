"""Progress on standard error: a live line on a terminal, and a line now and then in a log."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

HEARTBEAT_SECONDS = 15


@dataclass
class Progress:
    label: str
    total: int = 0
    done: int = 0
    note: str = ""
    started: float = field(default_factory=time.monotonic)

    def __str__(self) -> str:
        count = f"{self.done}/{self.total}" if self.total else ""
        seconds = f"{time.monotonic() - self.started:.0f} s"
        return f"{self.label:<28} {count:>9} {seconds:>7}  {self.note}".rstrip()

    def __rich__(self) -> Text:
        return Text(str(self))


# Each is entered for as long as a stage's progress is shown. Only flows add one: see artifacts.py.
WATCHERS: list[Callable[[Progress], AbstractContextManager[None]]] = []


@contextmanager
def show_progress(label: str, total: int = 0) -> Iterator[Progress]:
    console = Console(stderr=True, soft_wrap=True)
    progress = Progress(label, total)
    over = threading.Event()

    def beat() -> None:
        while not over.wait(HEARTBEAT_SECONDS):
            console.print(Text(f"… {progress}"))

    live = Live(Spinner("dots", progress), console=console, transient=True, redirect_stdout=False)
    if not console.is_terminal:
        threading.Thread(target=beat, daemon=True).start()
    try:
        with ExitStack() as stack:
            if console.is_terminal:
                stack.enter_context(live)
            for watch in WATCHERS:
                stack.enter_context(watch(progress))
            yield progress
    finally:
        over.set()
    console.print(Text(f"✓ {progress}"))
