"""What each process that works on the store is doing, and has used (docs/operations.md).

A run's own record comes only at its end. The journal is written as it goes, so that `status` can
account for a run that never ended, and `collect` and `forget` never work under a running one.
"""

import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import wraps
from typing import Literal, ParamSpec, TypeVar
from uuid import uuid4

import psutil
import pyarrow as pa
from pydantic import BaseModel

from pagemill.engine.errors import Outage, UserError
from pagemill.engine.identity import digest
from pagemill.engine.recipe import Recipe
from pagemill.engine.schemas import to_parquet
from pagemill.engine.store import Store, prepare_store
from pagemill.engine.upkeep.forgotten import read_tombstones

P = ParamSpec("P")
T = TypeVar("T")
Kind = Literal["run", "forget", "collect"]

JOURNAL = "journal"
BEAT_SECONDS = 30
SILENT_SECONDS = 600  # after which a process on another machine counts as dead
_POLL_SECONDS = 2


class Visit(BaseModel):
    id: str
    kind: Kind
    host: str
    pid: int
    born: float  # tells the process from a later one with its number
    started: float
    heard: float
    stage: str = ""
    state: Literal["running", "finished", "stopped", "killed"] = "running"
    cause: str = ""

    @property
    def folder(self) -> str:
        return f"{JOURNAL}/{self.id}"


_current: ContextVar[tuple[Store, Visit] | None] = ContextVar("visit", default=None)
_saving = threading.Lock()


def attended(flow: Callable[P, T]) -> Callable[P, T]:
    """Journals a flow that is given a recipe. One that it calls shares its visit."""

    @wraps(flow)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        if _current.get():
            return flow(*args, **kwargs)
        recipe = next(each for each in (*args, *kwargs.values()) if isinstance(each, Recipe))
        with visiting(prepare_store(recipe.store, recipe.splits.model_dump()), "run"):
            return flow(*args, **kwargs)

    return run


@contextmanager
def visiting(store: Store, kind: Kind) -> Iterator[None]:
    now, over = time.time(), threading.Event()
    visit = Visit(
        id=f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{uuid4().hex[:4]}",
        kind=kind,
        host=_host(),
        pid=os.getpid(),
        born=psutil.Process().create_time(),
        started=now,
        heard=now,
    )

    def beat() -> None:
        while not over.wait(BEAT_SECONDS):
            with suppress(OSError, Outage):  # the work itself will meet it, and say so
                _save(store, visit)

    # Each side shows itself before it looks for the other, so they cannot both miss.
    _save(store, visit)
    (heart := threading.Thread(target=beat, daemon=True)).start()
    token = _current.set((store, visit))
    try:
        (_wait_for_upkeep if kind == "run" else _refuse_company)(store, visit)
        yield
        visit.state = "finished"
    except BaseException as error:
        said = "interrupted" if isinstance(error, KeyboardInterrupt) else str(error)
        visit.state, visit.cause = "stopped", " ".join(said.split())[:500] or type(error).__name__
        raise
    finally:
        _current.reset(token)
        over.set()
        heart.join()
        with suppress(OSError, Outage):  # on a full disk it passes for killed
            _save(store, visit) if kind == "run" else store.delete([_state(visit)])


def read_visits(store: Store) -> list[Visit]:
    """The oldest first."""
    visits = []
    for name in store.names(f"{JOURNAL}/*/visit.json"):
        with suppress(FileNotFoundError):  # upkeep takes its own away as it ends
            visit = Visit.model_validate_json(store.read(name))
            if visit.state == "running" and not _is_alive(visit):
                visit.state = "killed"
            visits.append(visit)
    return visits


def note_stage(store: Store, label: str) -> None:
    if visit := _visit_of(store):
        visit.stage = label
        _save(store, visit)


def note_use(store: Store, folder: str, shards: Iterable[str]) -> None:
    """With the folder, since a stage that needed none of its shards has still been run."""
    if visit := _visit_of(store):
        text = "\n".join([folder, *sorted(set(shards) - {""})])
        store.create(f"{visit.folder}/used-{digest(text)}.txt", text.encode())


def read_uses(store: Store, visit: Visit) -> set[str]:
    names = store.names(f"{visit.folder}/used-*.txt")
    return {line for name in names for line in store.read(name).decode().splitlines()}


def note_table(store: Store, name: str, make: Callable[[], pa.Table]) -> None:
    if visit := _visit_of(store):
        store.replace(f"{visit.folder}/{name}.parquet", to_parquet(make()))


def _visit_of(store: Store) -> Visit | None:
    current = _current.get()
    return current[1] if current and current[0].url() == store.url() else None


def _state(visit: Visit) -> str:
    return f"{visit.folder}/visit.json"


def _save(store: Store, visit: Visit) -> None:
    with _saving:
        visit.heard = time.time()
        store.replace(_state(visit), visit.model_dump_json().encode())


def _host() -> str:
    """Containers may share a name and still not see each other's processes."""
    with suppress(OSError):
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"  # noqa: PTH115
    return socket.gethostname()


def _is_alive(visit: Visit) -> bool:
    if visit.host == _host():
        try:
            process = psutil.Process(visit.pid)
            if process.status() == psutil.STATUS_ZOMBIE:
                return False
            if abs(process.create_time() - visit.born) < 1:
                return True
        except psutil.NoSuchProcess:
            return False
        except psutil.AccessDenied:
            pass
    return time.time() - visit.heard < SILENT_SECONDS


def _others(store: Store, own: Visit) -> list[Visit]:
    return [each for each in read_visits(store) if each.state == "running" and each.id != own.id]


def _refuse_company(store: Store, own: Visit) -> None:
    for other in _others(store, own):
        raise UserError(
            f"a {other.kind} is at work on this store (process {other.pid} on "
            f"{other.host.split()[0]}); stop it or let it end, then {own.kind} again"
        )


def _wait_for_upkeep(store: Store, own: Visit) -> None:
    said = False
    while busy := [each.kind for each in _others(store, own) if each.kind != "run"]:
        if not said:
            print(f"waiting for pagemill {busy[0]} to end", file=sys.stderr)
        said = True
        time.sleep(_POLL_SECONDS)
    for tombstone in read_tombstones(store):
        if not tombstone.finished:
            raise UserError(
                f"pagemill forget was interrupted; run it again for {tombstone.sources[0]}"
            )
