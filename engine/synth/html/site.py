"""Answers every request of one document from its folder, so the browser needs no file access."""

from base64 import b64encode
from collections.abc import Callable
from functools import lru_cache
from os.path import lexists
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from pagemill.engine.errors import Rejected
from pagemill.engine.filenames import loose_finder
from pagemill.engine.synth.html.files import DOCUMENTS, MAX_ASSET_BYTES, asset_type, read_inside

# One level down, so that `../x` and `/x` are seen to leave the folder instead of landing in it.
_ROOT = "https://document.invalid/own-folder/"
# A sandbox runs no scripts and follows no refresh. What may be asked for is all answered here.
_POLICY = (
    "sandbox allow-same-origin; default-src 'none'; "
    "style-src * data: 'unsafe-inline'; img-src * data:; font-src * data:"
)


class Site:
    def __init__(self, path: Path, content: bytes) -> None:
        self.url = f"{_ROOT}document{path.suffix.lower()}"
        self._folder, self._content = path.parent, content
        self._type = DOCUMENTS[path.suffix.lower()] + _charset(content)
        self.rewind()

    def rewind(self) -> None:
        """For a browser that loads the document from its start."""
        self.missing: set[str] = set()  # addresses that were asked for and not given
        self._allowance = MAX_ASSET_BYTES

    def respond(self, paused: dict[str, Any]) -> dict[str, Any]:
        url = paused["request"]["url"]
        if url == self.url and paused["resourceType"] == "Document":
            kind, body = self._type, self._content
        else:
            kind, body = self._asset(url)
        if not kind and url != self.url:
            self.missing.add(as_written(url))
        headers = {
            "Content-Type": kind or "text/plain",
            "Content-Security-Policy": _POLICY,
            "Cache-Control": "no-store",  # the next document has other files at these addresses
        }
        return {
            "requestId": paused["requestId"],
            "responseCode": 200 if kind else 404,
            "responseHeaders": [{"name": name, "value": value} for name, value in headers.items()],
            "body": b64encode(body).decode(),
        }

    def _asset(self, url: str) -> tuple[str, bytes]:
        name = unquote(urlsplit(url).path).removeprefix(urlsplit(_ROOT).path)
        if not url.startswith(_ROOT) or not (kind := asset_type(Path(name))):
            return "", b""
        found = [] if lexists(self._folder / name) else _finder(self._folder)(self._folder, name)
        if len(found) == 1:
            name = str(found[0].relative_to(self._folder))
        try:
            body = read_inside(self._folder, name, self._allowance)
        except Rejected:
            return "", b""
        self._allowance -= len(body)
        return kind, body


@lru_cache(maxsize=2)  # or each of a folder's many documents would list it again
def _finder(folder: Path) -> Callable[[Path, str], list[Path]]:
    return loose_finder(lambda: folder.rglob("*"))


def as_written(url: str) -> str:
    return unquote(url.replace(_ROOT, "").replace(_ROOT.removesuffix("own-folder/"), "../"))[:200]


def _charset(content: bytes) -> str:
    """Valid UTF-8 is UTF-8: an editor that saves it so leaves an older <meta charset> standing."""
    try:
        content.decode()
    except UnicodeDecodeError:
        return ""
    return "" if b"\x1b$" in content else "; charset=utf-8"  # ISO-2022-JP is all ASCII
