"""Matches names in users' files to files on disk, as they matched on Windows or macOS."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TypeVar

from pagemill.engine.errors import UserError
from pagemill.engine.s3_path import Location

P = TypeVar("P", bound=Location)

MARKDOWN = re.compile(r"\.md(\.txt)?$", re.IGNORECASE)  # Notepad adds the .txt
LITTER = {"Thumbs.db", "desktop.ini", "__MACOSX"}


def is_litter(name: str) -> bool:
    return name.startswith((".", "~$")) or name in LITTER


def composed(name: str) -> str:
    """macOS spells an accent in a file's name as a character of its own."""
    return unicodedata.normalize("NFC", name)


def relative_name(name: str) -> PurePosixPath | None:
    """With either separator. None unless it lies under the folder in which it is written."""
    path = PurePosixPath(name.replace("\\", "/"))
    outside = re.match(r"([A-Za-z]:)?[/\\]", name) or ".." in path.parts
    return None if outside or not path.parts or "\0" in name else path


def loose_finder(paths: Callable[[], Iterable[P]]) -> Callable[[Location, str], list[P]]:
    """Finds those under a folder that differ from a name only in case or in accents' spelling."""

    def loose(path: Location) -> str:
        return composed(str(path.absolute())).lower()

    @cache
    def index() -> dict[str, list[P]]:  # built at the first miss, which most runs never have
        found = defaultdict(list)
        for path in paths():
            found[loose(path)].append(path)
        return found

    def find(folder: Location, name: str) -> list[P]:
        relative, top = relative_name(name), str(folder.absolute())
        alike = index().get(loose(folder / str(relative)), []) if relative else []
        return [path for path in alike if str(path.absolute()).startswith(top)]

    return find


def markdown_files(folder: Path) -> dict[str, Path]:
    """By the id that each is named after."""
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if MARKDOWN.search(path.name) and not is_litter(path.name) and path.is_file():
            id = composed(MARKDOWN.sub("", path.name))
            if files.setdefault(id, path) != path:
                raise UserError(f"{files[id]} and {path} are both the page {id}; remove one")
    return files
