"""Where all work is kept: named objects that are created once and whole (docs/formats.md)."""

import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TypeVar
from uuid import uuid4

from pagemill.engine.errors import UserError, plain_os_errors
from pagemill.engine.s3 import THREADS
from pagemill.engine.s3_path import Location, S3Path, location

T = TypeVar("T")
R = TypeVar("R")
Data = bytes | Iterable[bytes]

FORMAT = 1
MARKER = "pagemill.json"
DRAFT = ".draft-"  # starts the name of whatever an interrupted writer may leave behind


@dataclass(frozen=True)
class Store:
    """`Store(root)` gives a `FolderStore` or an `S3Store`. Names have `/` between their parts."""

    root: Location

    def __new__(cls, root: Location) -> "Store":
        from pagemill.engine.s3_store import S3Store

        return object.__new__(S3Store if isinstance(root, S3Path) else FolderStore)

    def __reduce__(self) -> tuple[type["Store"], tuple[Location]]:
        return Store, (self.root,)

    def locate(self, name: str = "") -> Location:
        return self.root / name

    def url(self, name: str = "") -> str:
        """Where people find the object."""
        return str(self.locate(name))

    def open(self, name: str) -> BinaryIO:
        return self.locate(name).open("rb")

    def read(self, name: str, start: int = 0, end: int | None = None) -> bytes:
        raise NotImplementedError

    def exists(self, name: str) -> bool:
        """Of an object, or of a folder."""
        raise NotImplementedError

    def names(self, pattern: str) -> list[str]:
        """In order. A wildcard stays within one part of a name: there is no `**`."""
        raise NotImplementedError

    def listing(self, prefix: str) -> Iterator[tuple[str, int, float]]:
        """Each object under a folder, drafts too, with its bytes and when it was written."""
        raise NotImplementedError

    def fetch(self, name: str) -> Path:
        """The object, or the folder of objects, on this machine, for libraries that want a path."""
        raise NotImplementedError

    def create(self, name: str, data: Data) -> None:
        """Commits atomically. If the name is taken, the first writer's bytes stay."""
        raise NotImplementedError

    def replace(self, name: str, data: Data) -> None:
        """Only for pointers and for what training resumes from: everything else is immutable."""
        raise NotImplementedError

    def create_folder(self, name: str) -> AbstractContextManager[Path]:
        """Yields a folder to fill, which appears under `name` whole or not at all."""
        raise NotImplementedError

    def delete(self, names: Iterable[str]) -> None:
        """In the order given. A name that is not there is no fault."""
        raise NotImplementedError


class FolderStore(Store):
    root: Path

    def path(self, name: str) -> Path:
        return self.root / name

    def read(self, name: str, start: int = 0, end: int | None = None) -> bytes:
        with self.open(name) as file:
            file.seek(start)
            return file.read(-1 if end is None else end - start)

    def exists(self, name: str) -> bool:
        return (self.root / name).exists()

    def names(self, pattern: str) -> list[str]:
        return sorted(path.relative_to(self.root).as_posix() for path in self.root.glob(pattern))

    def listing(self, prefix: str) -> Iterator[tuple[str, int, float]]:
        for path in filter(Path.is_file, (self.root / prefix).rglob("*")):
            with suppress(FileNotFoundError):  # a draft, which its writer has just removed
                found = path.stat()
                yield path.relative_to(self.root).as_posix(), found.st_size, found.st_mtime

    def fetch(self, name: str) -> Path:
        return self.root / name

    def create(self, name: str, data: Data) -> None:
        with self._draft(name, data) as draft, suppress(FileExistsError):
            os.link(draft, self.root / name)

    def replace(self, name: str, data: Data) -> None:
        with self._draft(name, data) as draft:
            draft.replace(self.root / name)

    @contextmanager
    def create_folder(self, name: str) -> Iterator[Path]:
        final = self.root / name
        final.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=DRAFT, dir=final.parent) as scratch:
            draft = Path(scratch, "folder")
            draft.mkdir()
            with plain_os_errors():
                yield draft
            for path in filter(Path.is_file, draft.rglob("*")):
                with path.open("rb") as file:
                    os.fsync(file.fileno())
            try:
                draft.rename(final)
            except OSError:
                if not any(final.glob("*")):  # or else another writer was first
                    raise

    def delete(self, names: Iterable[str]) -> None:
        """A folder goes with its last object, as on S3, or it would still be said to exist."""
        for name in names:
            (self.root / name).unlink(missing_ok=True)
            with suppress(OSError):
                for folder in Path(name).parents[:-1]:
                    (self.root / folder).rmdir()

    @contextmanager
    def _draft(self, name: str, data: Data) -> Iterator[Path]:
        draft = (self.root / name).with_name(draft_name())
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.writelines(chunks(data))
                file.flush()
                os.fsync(file.fileno())
            yield draft
        finally:
            draft.unlink(missing_ok=True)


def draft_name() -> str:
    return DRAFT + uuid4().hex


def chunks(data: Data | Path) -> Iterator[bytes]:
    if isinstance(data, Path):
        with data.open("rb") as file:
            yield from iter(lambda: file.read(1 << 20), b"")
    else:
        yield from [data] if isinstance(data, bytes) else data


def in_threads(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """As `map`, for requests to a store, which mostly wait. Few results are held at a time."""
    waiting = iter(items)
    with ThreadPoolExecutor(THREADS) as pool:
        while lot := list(islice(waiting, 8 * THREADS)):
            yield from pool.map(work, lot)


def open_store(root: Location | str) -> Store:
    store = Store(location(root).absolute())
    if not store.exists(MARKER):
        raise UserError(f"no store at {root}; name one with --store, or make it with pagemill run")
    try:
        found = json.loads(store.read(MARKER))["format"]
    except (ValueError, LookupError, TypeError):
        raise UserError(f"{store.url(MARKER)} is not a store's; name another folder") from None
    if found > FORMAT:
        raise UserError(f"the store at {root} has the newer format {found}; upgrade Pagemill")
    return store


def prepare_store(root: Location | str, splits: dict[str, object]) -> Store:
    """Opens the store at `root`, making it if need be. A store keeps its first splits for good."""
    from pagemill.engine.s3_store import require_conditional_writes

    store = Store(root := location(root))
    # A store is left out when inputs are listed, and would take the user's own files with it.
    held = root.glob("[!.]*") if isinstance(root, Path) else _visible(store)
    if root.is_file() or (any(held) and not store.exists(MARKER)):
        raise UserError(f"{root} is not a store and not empty; name a new folder for the store")
    if isinstance(root, S3Path):
        require_conditional_writes(root)
    store.create(MARKER, json.dumps({"format": FORMAT, "splits": splits}).encode())
    store = open_store(root)
    if (first := json.loads(store.read(MARKER))["splits"]) != splits:
        raise UserError(
            f"the store at {root} was split with {json.dumps(first)}, and other splits would put "
            "held-out pages into training; restore [splits] or use a new store"
        )
    return store


def _visible(store: Store) -> Iterator[str]:
    return (name for name, _, _ in store.listing("") if not name.startswith("."))
