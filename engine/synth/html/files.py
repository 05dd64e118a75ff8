"""Which HTML files there are, and what each may read: style, fonts and images in its own folder."""

import os
from collections.abc import Sequence, Set
from contextlib import suppress
from pathlib import Path

from pagemill.engine.errors import Rejected, UserError
from pagemill.engine.identity import digest, image_digest
from pagemill.engine.ingest.listing import as_text, is_regular, list_paths

MAX_DOCUMENT_BYTES = 16 << 20
MAX_ASSET_BYTES = 64 << 20  # for all that one document loads

DOCUMENTS = {".html": "text/html", ".htm": "text/html", ".xhtml": "application/xhtml+xml"}
ASSETS = {
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".jpg": "image/jpeg",
    **{
        f".{name}": f"image/{name}" for name in ("png", "jpeg", "gif", "webp", "avif", "bmp", "ico")
    },
    **{f".{name}": f"font/{name}" for name in ("ttf", "otf", "ttc", "woff", "woff2")},
}


def list_documents(inputs: Sequence[str | Path]) -> list[Path]:
    """The HTML files under files, folders and patterns, in order of path."""
    for given in inputs:
        if not any(map(_is_document, list_paths([given]))):
            raise UserError(f"no HTML at {as_text(given)}; give .html, .htm or .xhtml files")
    return [path for path in list_paths(inputs) if _is_document(path)]


def _is_document(path: Path) -> bool:
    return path.suffix.lower() in DOCUMENTS


def asset_type(path: Path) -> str | None:
    """A browser that saves a page names a style sheet after its address: css2, or load.php."""
    saved = path.parent.name.endswith("_files") and path.suffix in ("", ".php")
    return "text/css" if saved else ASSETS.get(path.suffix.lower())


def read_inside(folder: Path, name: str, limit: int) -> bytes:
    """Raises Rejected unless `name`, with its links followed, is a plain file under `folder`."""
    try:
        path = Path(os.path.realpath(folder / name))
        if not path.is_relative_to(folder.resolve()):
            raise Rejected("outside_folder", "it is a link that leads out of its folder")
        if not is_regular(path):
            raise Rejected("unreadable", "it is not a plain file")
        if (size := path.stat().st_size) > limit:
            raise Rejected("too_large", f"it has {size:,} bytes, where {limit:,} are allowed")
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise Rejected("unreadable", getattr(error, "strerror", None) or str(error)) from error


def document_keys(paths: Sequence[Path]) -> list[str]:
    """For each document, a digest of it and of all that it could load."""
    assets: dict[Path, dict[Path, str]] = {}
    keys = []
    for path in paths:
        folder = path.parent
        if folder not in assets:
            files = (
                Path(top, name).relative_to(folder)
                for top, _, names in os.walk(folder)
                for name in names
                if asset_type(Path(top, name))
            )
            assets[folder] = {file: _content(folder, file, MAX_ASSET_BYTES) for file in files}
        loadable = sorted((as_text(file), content) for file, content in assets[folder].items())
        own = _content(folder, Path(path.name), MAX_DOCUMENT_BYTES) or as_text(path)
        keys.append(digest(own, path.suffix.lower(), loadable))
    return keys


def html_family(content: str) -> str:
    return digest("html", content)


def is_among(path: Path, contents: Set[str]) -> bool:
    """A document that is gone is known only by its family, so `contents` may hold either."""
    content = _content(path.parent, Path(path.name), MAX_DOCUMENT_BYTES)
    return content in contents or html_family(content) in contents


def _content(folder: Path, file: Path, limit: int) -> str:
    with suppress(Rejected):
        return image_digest(read_inside(folder, str(file), limit))
    return ""
