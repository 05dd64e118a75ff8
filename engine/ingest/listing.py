"""Finds the user's files."""

import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pagemill.engine.errors import UserError
from pagemill.engine.identity import digest
from pagemill.engine.store import MARKER

_LITTER = {"Thumbs.db", "desktop.ini", "__MACOSX"}


@dataclass(frozen=True, slots=True)
class Listed:
    path: Path
    stamp: str  # changes whenever the file may have, so an unchanged file is not read again

    @property
    def source(self) -> str:
        """The path as text, also when its bytes are not UTF-8."""
        return os.fsencode(self.path).decode(errors="backslashreplace")


def check_inputs(inputs: Sequence[Path]) -> None:
    for path in inputs:
        if not path.exists():
            raise UserError(f"no file or folder at {path}; check the path")
    if inputs and not any(next(_walk(path, set()), None) for path in inputs):
        raise UserError(f"no files in {', '.join(map(str, inputs))}; add PDFs or images")


def list_files(inputs: Sequence[str | Path]) -> list[Listed]:
    folders: set[Path] = set()
    paths = {path for top in inputs for path in _walk(Path(top).absolute(), folders)}
    return [Listed(path, stamp(path)) for path in sorted(paths)]


def stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError as error:
        return digest(os.fsencode(path), error.errno)
    # The change time moves with permissions too, so a file that was locked is tried again.
    return digest(os.fsencode(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def is_regular(path: Path) -> bool:
    return stat.S_ISREG(path.stat().st_mode)


def _walk(path: Path, folders: set[Path]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in folders:
        folders.add(real)  # links may form a ring
        try:
            children = sorted(path.iterdir())
        except OSError:
            yield path  # to be rejected, with the reason, when it is opened
            return
        for child in children:
            hidden = child.name.startswith(".") or child.name in _LITTER
            if not hidden and not os.path.exists(child / MARKER):  # noqa: PTH110 (never raises)
                yield from _walk(child, folders)
