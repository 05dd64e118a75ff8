"""Finds and reads the files of a corpus, one at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pagemill.engine.errors import UserError
from pagemill.engine.filenames import MARKDOWN, is_litter
from pagemill.engine.formats.page_folder import is_metadata, read_rows
from pagemill.engine.textfiles import check_size, read_text, without_front_matter

_MARKDOWN = (".md", ".markdown", ".mmd")
_SUFFIXES = (".txt", ".text", *_MARKDOWN)


class Source(NamedTuple):
    text: str
    markdown: bool
    folders: Sequence[str]  # that it lies in, nearest first; one may name its language
    name: str = "a label"


def read_sources(paths: Sequence[Path]) -> Iterator[Source]:
    files = [found for path in paths for found in _files(path)]
    for file, _ in files:
        check_size(file)
    for file, folders in files:
        try:
            markdown = _is_markdown(file) or is_metadata(file)
            for text in _texts(file):
                yield Source(text, markdown, folders, str(file))
        except OSError as error:
            raise UserError(f"{file} cannot be read ({error.strerror}): mend or move it") from None


def _files(path: Path) -> Iterator[tuple[Path, Sequence[str]]]:
    if not path.exists():
        raise UserError(f"The corpus {path} does not exist: correct the path")
    if path.is_file():
        if path.suffix and not _is_text(path):
            raise UserError(f"{path} is not a corpus: give .txt or .md files, or a page folder")
        yield path, [path.absolute().parent.name]
        return
    for file in sorted(path.rglob("*")):
        parts = file.relative_to(path).parts
        if not any(map(is_litter, parts)) and _is_text(file) and file.is_file():
            yield file, [*reversed(parts[:-1]), path.resolve().name]


def _is_text(file: Path) -> bool:
    return file.suffix.lower() in _SUFFIXES or is_metadata(file)


def _is_markdown(file: Path) -> bool:
    return file.suffix.lower() in _MARKDOWN or bool(MARKDOWN.search(file.name))


def _texts(file: Path) -> list[str]:
    if is_metadata(file):
        return [row.markdown or "" for row in read_rows(file)]
    return ["\n".join(without_front_matter(read_text(file)).splitlines())]
