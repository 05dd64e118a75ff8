"""Finds and decodes the files of a corpus, one at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pagemill.engine.errors import UserError
from pagemill.engine.formats.page_folder import METADATA, read_rows

MOST_BYTES = 50_000_000  # of one file
_MARKDOWN = (".md", ".markdown", ".mmd")
_SUFFIXES = (".txt", ".text", *_MARKDOWN)


class Source(NamedTuple):
    text: str
    markdown: bool
    folders: Sequence[str]  # that it lies in, nearest first; one may name its language


def read_sources(paths: Sequence[Path]) -> Iterator[Source]:
    files = [found for path in paths for found in _files(path)]
    for file, _ in files:
        if file.stat().st_size > MOST_BYTES:
            raise UserError(f"{file} is over {MOST_BYTES // 10**6} MB: split it into smaller files")
    for file, folders in files:
        try:
            if file.name == METADATA:
                yield from (Source(row.markdown or "", True, folders) for row in read_rows(file))
            else:
                yield Source(_decode(file), file.suffix.lower() in _MARKDOWN, folders)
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
        hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in parts)
        if _is_text(file) and file.is_file() and not hidden:
            yield file, [*reversed(parts[:-1]), path.resolve().name]


def _is_text(file: Path) -> bool:
    return file.suffix.lower() in _SUFFIXES or file.name == METADATA


def _decode(file: Path) -> str:
    from charset_normalizer import from_bytes  # slow to import, and most runs have no corpus

    # Legacy code pages can only be guessed, and a wrong guess would print nonsense on every page.
    unicode = ["utf_8", "utf_16", "utf_32"]
    match = from_bytes(file.read_bytes(), cp_isolation=unicode, threshold=10).best()
    if match is None:
        raise UserError(f"{file} is not Unicode text: save it as UTF-8")
    return "\n".join(str(match).splitlines())
