"""Where all work is kept: named objects that are created once and whole (docs/store.md)."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from pagemill.engine.errors import UserError

FORMAT = 1
MARKER = "pagemill.json"


@dataclass(frozen=True)
class Store:
    """A local folder. Names are relative, with `/` between their parts."""

    root: Path

    def exists(self, name: str) -> bool:
        return (self.root / name).exists()

    def open(self, name: str) -> BinaryIO:
        return (self.root / name).open("rb")

    def read(self, name: str) -> bytes:
        return (self.root / name).read_bytes()

    def names(self, pattern: str) -> list[str]:
        return sorted(path.relative_to(self.root).as_posix() for path in self.root.glob(pattern))

    def path(self, name: str) -> Path:
        """Where people, and libraries that want a folder, find the object."""
        return self.root / name

    def fetch(self, name: str) -> Path:
        """The object, or the folder of objects, on this machine, for libraries that want a path."""
        return self.root / name

    def url(self, name: str = "") -> str:
        """Where people find the object."""
        return str(self.root / name)

    def listing(self, prefix: str) -> Iterator[tuple[str, int, float]]:
        """Each object under a folder, drafts too, with its bytes and when it was written."""
        for path in filter(Path.is_file, (self.root / prefix).rglob("*")):
            found = path.stat()
            yield path.relative_to(self.root).as_posix(), found.st_size, found.st_mtime

    def delete(self, names: Iterable[str]) -> None:
        """In the order given. A name that is not there is no fault."""
        for name in names:
            (self.root / name).unlink(missing_ok=True)

    def create(self, name: str, data: bytes) -> None:
        """Commits atomically. If the name is taken, the first writer's bytes stay."""
        with self._draft(name, data) as draft, suppress(FileExistsError):
            os.link(draft, self.root / name)

    def replace(self, name: str, data: bytes) -> None:
        """Only for `latest` pointers: everything else is immutable."""
        with self._draft(name, data) as draft:
            draft.replace(self.root / name)

    @contextmanager
    def create_folder(self, name: str) -> Iterator[Path]:
        """Yields a folder to fill, which appears under `name` whole or not at all."""
        final = self.root / name
        final.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=final.parent) as scratch:
            draft = Path(scratch, "folder")
            draft.mkdir()
            yield draft
            for path in filter(Path.is_file, draft.rglob("*")):
                with path.open("rb") as file:
                    os.fsync(file.fileno())
            if not any(final.glob("*")):
                draft.rename(final)

    @contextmanager
    def _draft(self, name: str, data: bytes) -> Iterator[Path]:
        draft = (self.root / name).with_name(f".draft-{uuid4().hex}")
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            yield draft
        finally:
            draft.unlink(missing_ok=True)


def open_store(root: Path) -> Store:
    store = Store(root.absolute())
    if not store.exists(MARKER):
        raise UserError(f"no store at {root}; name one with --store, or make it with pagemill run")
    try:
        found = json.loads(store.read(MARKER))["format"]
    except (ValueError, LookupError, TypeError):
        raise UserError(f"{store.path(MARKER)} is not a store's; name another folder") from None
    if found > FORMAT:
        raise UserError(f"the store at {root} has the newer format {found}; upgrade Pagemill")
    return store


def prepare_store(root: Path, splits: dict[str, object]) -> Store:
    """Opens the store at `root`, making it if need be. A store keeps its first splits for good."""
    # A store is left out when inputs are listed, and would take the user's own files with it.
    if root.is_file() or (any(root.glob("[!.]*")) and not (root / MARKER).exists()):
        raise UserError(f"{root} is not a store and not empty; name a new folder for the store")
    Store(root).create(MARKER, json.dumps({"format": FORMAT, "splits": splits}).encode())
    store = open_store(root)
    if (first := json.loads(store.read(MARKER))["splits"]) != splits:
        raise UserError(
            f"the store at {root} was split with {json.dumps(first)}, and other splits would put "
            "held-out pages into training; restore [splits] or use a new store"
        )
    return store
