"""Finds the user's files."""

# os.path answers False where pathlib raises, as for a folder that may not be entered.
# ruff: noqa: PTH110, PTH112, PTH207, PTH208

import glob
import os
import stat
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pagemill.engine import s3
from pagemill.engine.errors import Outage, UserError
from pagemill.engine.filenames import LITTER, is_litter
from pagemill.engine.identity import digest
from pagemill.engine.ingest.buckets import find_objects
from pagemill.engine.s3_path import Location, S3Path
from pagemill.engine.store import MARKER

# Of a file system's clock: the kernel's, or that of FAT and of others that keep whole seconds.
_FINE_TICK, _COARSE_TICK = 0.02, 2.0


@dataclass(frozen=True, slots=True)
class Listed:
    path: Location
    stamp: str  # changes whenever the file may have, so an unchanged file is not read again
    source: str  # names the original, as in /data/a.zip/inner/b.pdf for a member of an archive
    size: int = 0
    tick: float = 0.0  # two writes within this many seconds may leave one stamp
    with_folder: bool = False  # whether the files beside it are listed too


def check_inputs(inputs: Sequence[str | Path]) -> None:
    firsts = [first_file(each) for each in inputs]
    if inputs and not any(firsts):
        raise UserError(f"no files in {', '.join(map(as_text, inputs))}; add PDFs or images")


def first_file(given: str | Path) -> Listed | None:
    return next(_find(given, set(), set()), None)


def list_files(
    inputs: Sequence[str | Path], note: Callable[[int], None] = lambda count: None
) -> list[Listed]:
    """The files under files, folders, prefixes and patterns, each once and in order of path."""
    folders: set[str] = set()
    found: dict[str, Listed] = {}
    for given in inputs:
        stores: set[str] = set()
        listing = []
        for each in _find(given, folders, stores):
            listing.append(each)
            if not len(listing) % 1000:
                note(len(found) + len(listing))
        barred = tuple(stores)
        # Paths compare part by part.
        found |= {
            str(each.path).replace("/", "\0"): each
            for each in listing
            if not each.source.startswith(barred)
        }
    return [found[key] for key in sorted(found)]


def list_paths(inputs: Sequence[str | Path]) -> list[Path]:
    """For the commands that read this machine's files only."""
    return [each.path for each in list_files(inputs) if isinstance(each.path, Path)]


def list_unpacked(archive: Listed, folder: Location) -> list[Listed]:
    members = (
        (_object(each, True) for each in s3.scan(f"{folder}/"))
        if isinstance(folder, S3Path)
        else _walk(folder, set())
    )
    start = len(as_text(folder))
    return [replace(each, source=archive.source + each.source[start:]) for each in members]


def stamp(path: Location) -> str:
    if isinstance(path, S3Path):
        return _object(found, False).stamp if (found := s3.head(path)) else ""
    return _file(path, _status(path), False).stamp


def let_settle(listing: Iterable[Listed]) -> None:
    """Call this between listing files and reading them.

    A write after the read then falls in a later tick than the stamp, and so cannot hide behind it.
    """
    time.sleep(max((each.tick for each in listing), default=0))


@contextmanager
def on_disk(listed: Listed) -> Iterator[Path]:
    """The file for decoders, which want a path. An object is downloaded for as long as needed."""
    if isinstance(listed.path, Path):
        yield listed.path
        return
    with tempfile.NamedTemporaryFile(prefix="pagemill-") as file:
        try:
            same = _object(s3.download(listed.path, file), False).stamp == listed.stamp
        except FileNotFoundError:
            same = False
        if not same:
            raise changed(listed)
        yield Path(file.name)


def changed(listed: Listed) -> Outage:
    """Whatever was read would be filed under the digest of other bytes."""
    return Outage(f"{listed.source} changed while it was being read; run again")


def is_regular(path: Path) -> bool:
    return stat.S_ISREG(path.stat().st_mode)


def as_text(path: str | Path) -> str:
    """A path as valid text, also when its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _find(given: str | Path, folders: set[str], stores: set[str]) -> Iterator[Listed]:
    if isinstance(given, S3Path):
        return (_object(*each) for each in find_objects(given, stores))
    return (each for top in _expand(given) for each in _walk(top, folders))


def _object(found: s3.Found, with_folder: bool) -> Listed:
    mark = digest(found.url, found.size, found.etag)
    return Listed(S3Path(found.url), mark, found.url, found.size, 0.0, with_folder)


def _status(path: Path) -> os.stat_result | int | None:
    try:
        return path.stat()
    except OSError as error:
        return error.errno


def _file(path: Path, status: os.stat_result | int | None, with_folder: bool) -> Listed:
    name = os.fsencode(path)
    source = name.decode(errors="backslashreplace")
    if not isinstance(status, os.stat_result):
        return Listed(path, digest(name, status), source)
    # The change time moves with permissions too, so a file that was locked is tried again.
    mark = digest(name, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    tick = _FINE_TICK if status.st_ctime_ns % 10**9 else _COARSE_TICK
    return Listed(path, mark, source, status.st_size, tick, with_folder)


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
            if name not in LITTER and not _is_store(path / name):
                yield from _match(path / name, parts if deep else parts[1:], seen)


def _is_store(path: Path) -> bool:
    return os.path.exists(path / MARKER)


def _walk(top: Path, folders: set[str]) -> Iterator[Listed]:
    waiting = [top]
    while waiting:
        status = _status(path := waiting.pop())
        if not (isinstance(status, os.stat_result) and stat.S_ISDIR(status.st_mode)):
            yield _file(path, status, path is not top)
        elif (path is top or not _is_store(path)) and (
            real := os.path.realpath(path)
        ) not in folders:
            folders.add(real)  # links may form a ring
            try:
                names = sorted(os.listdir(path), reverse=True)
            except OSError:
                yield _file(path, status, False)  # to be rejected, with the reason, when opened
            else:
                waiting += [path / name for name in names if not is_litter(name)]
