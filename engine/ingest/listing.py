"""Finds the user's files."""

# os.path answers False where pathlib raises, as for a folder that may not be entered.
# ruff: noqa: PTH110, PTH112, PTH207

import glob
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
    source: str  # names the original, as in /data/a.zip/inner/b.pdf for a member of an archive


def check_inputs(inputs: Sequence[str | Path]) -> None:
    tops = [top for each in inputs for top in _expand(each)]
    if inputs and not any(next(_walk(top, set()), None) for top in tops):
        raise UserError(f"no files in {', '.join(map(as_text, inputs))}; add PDFs or images")


def list_files(inputs: Sequence[str | Path]) -> list[Listed]:
    """The files under files, folders and glob patterns, each once and in order of path."""
    folders: set[Path] = set()
    paths = {path for each in inputs for top in _expand(each) for path in _walk(top, folders)}
    return [Listed(path, stamp(path), as_text(path)) for path in sorted(paths)]


def list_unpacked(archive: Listed, folder: Path) -> list[Listed]:
    return [
        Listed(path, stamp(path), f"{archive.source}/{as_text(path.relative_to(folder))}")
        for path in _walk(folder, set())
    ]


def stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError as error:
        return digest(os.fsencode(path), error.errno)
    # The change time moves with permissions too, so a file that was locked is tried again.
    return digest(os.fsencode(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def is_regular(path: Path) -> bool:
    return stat.S_ISREG(path.stat().st_mode)


def is_litter(name: str) -> bool:
    return name.startswith(".") or name in _LITTER


def as_text(path: str | Path) -> str:
    """A path as valid text, also when its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _expand(given: str | Path) -> list[Path]:
    if os.path.lexists(given):
        path = Path(given).absolute()
        if os.path.exists(path):
            return [path]
        raise UserError(f"{as_text(given)} is a link to nothing; check the path")
    # Folders that exist are taken as they are spelt, so "scans [2024]/*.pdf" works.
    path = Path(os.path.expanduser(given)).absolute()
    root = next(folder for folder in path.parents if os.path.isdir(folder))
    pattern = str(path.relative_to(root))
    if glob.escape(pattern) == pattern:
        raise UserError(f"no file or folder at {as_text(given)}; check the path")
    if not (matches := list(_match(root, Path(pattern).parts, set()))):
        raise UserError(f"nothing matches {as_text(given)}; check the pattern")
    return matches


def _match(path: Path, parts: tuple[str, ...], seen: set[tuple[Path, int]]) -> Iterator[Path]:
    """As `glob` does, but passing over what a walk would: litter, stores and rings of links."""
    if not parts or parts == ("**",):
        yield path
    elif os.path.isdir(path) and (visit := (path.resolve(), len(parts))) not in seen:
        seen.add(visit)
        deep = parts[0] == "**"
        if deep:
            yield from _match(path, parts[1:], seen)
        for name in sorted(glob.glob(parts[0], root_dir=path)):
            if name not in _LITTER and not _is_store(path / name):
                yield from _match(path / name, parts if deep else parts[1:], seen)


def _is_store(path: Path) -> bool:
    return os.path.exists(path / MARKER)


def _walk(top: Path, folders: set[Path]) -> Iterator[Path]:
    waiting = [top]
    while waiting:
        path = waiting.pop()
        if not os.path.isdir(path):
            yield path
        elif (path == top or not _is_store(path)) and (real := path.resolve()) not in folders:
            folders.add(real)  # links may form a ring
            try:
                children = sorted(path.iterdir(), reverse=True)
            except OSError:
                yield path  # to be rejected, with the reason, when it is opened
            else:
                waiting += [child for child in children if not is_litter(child.name)]
