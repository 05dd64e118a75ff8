"""The store on S3, which has no folders and cannot rename."""

import json
import os
import shutil
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from pagemill.engine import s3
from pagemill.engine.errors import Outage, UserError, plain_os_errors
from pagemill.engine.identity import digest
from pagemill.engine.s3_path import S3Path, literal_start
from pagemill.engine.store import Data, FolderStore, Store, chunks, draft_name, in_threads

# In a created folder. It names the draft that is being copied in, and is empty once that is done.
_CLAIM = ".folder"
_CACHE_SECONDS = 7 * 24 * 3600


class S3Store(Store):
    root: S3Path

    def read(self, name: str, start: int = 0, end: int | None = None) -> bytes:
        return s3.read(self.url(name), start, end)

    def exists(self, name: str) -> bool:
        if self.locate(name).is_file():
            return True
        if not self.locate(name).is_dir():
            return False
        claim = s3.head(self.root / name / _CLAIM)
        return not (claim and claim.size)

    def names(self, pattern: str) -> list[str]:
        wanted, found, unfinished = pattern.split("/"), set(), []
        for each in s3.scan(f"{self.root}/{literal_start(pattern)}"):
            parts = self._name(each).split("/")
            if parts[-1] == _CLAIM:
                unfinished += ["/".join([*parts[:-1], ""])] * bool(each.size)
            elif len(parts) >= len(wanted) and all(map(fnmatchcase, parts, wanted)):
                found.add("/".join(parts[: len(wanted)]))
        hidden = tuple(unfinished)
        return sorted(name for name in found if not f"{name}/".startswith(hidden))

    def listing(self, prefix: str) -> Iterator[tuple[str, int, float]]:
        for each in s3.scan(f"{self.url(prefix.rstrip('/'))}/"):
            yield self._name(each), each.size, each.written

    def fetch(self, name: str) -> Path:
        """Into this machine's cache, by ETag, so that its workers download it once."""
        top = self.root / name
        if not self.exists(name):
            raise FileNotFoundError(f"there is no {top}")
        objects = [one] if (one := s3.head(top)) else list(s3.scan(f"{top}/"))
        cache, key = _cache(), digest([(each.url, each.etag) for each in objects])

        def download(each: s3.Found) -> None:
            parts = each.url[len(top.parent) + 1 :].split("/")
            if ".." not in parts and parts[-1] != _CLAIM:
                (path := folder.joinpath(*parts)).parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as file:
                    s3.download(each.url, file)

        if not cache.exists(key):
            with cache.create_folder(key) as folder:
                deque(in_threads(download, objects), 0)
        os.utime(cache.fetch(key))
        return cache.fetch(key) / top.name

    def create(self, name: str, data: Data) -> None:
        s3.write(self.url(name), chunks(data))

    def replace(self, name: str, data: Data) -> None:
        s3.write(self.url(name), chunks(data), overwrite=True)

    @contextmanager
    def create_folder(self, name: str) -> Iterator[Path]:
        """Uploads a draft and claims the name for it. Any writer then copies in the one that won.

        So the files of two writers never mix, and one that dies half way blocks nobody.
        """
        draft = draft_name()
        with tempfile.TemporaryDirectory(prefix="pagemill-") as scratch:
            with plain_os_errors():
                yield (folder := Path(scratch))
            if self.exists(name):
                return
            paths = filter(Path.is_file, folder.rglob("*"))
            sizes = {path.relative_to(folder).as_posix(): path.stat().st_size for path in paths}
            deque(in_threads(lambda n: self.create(f"{draft}/{n}", chunks(folder / n)), sizes), 0)
        self.create(f"{name}/{_CLAIM}", json.dumps([draft, sizes]).encode())
        drafts = {draft, self._copy_claimed(name)} - {None}
        left = [found for each in drafts for found in s3.scan(f"{self.root}/{each}/")]
        deque(in_threads(lambda found: s3.delete(found.url), left), 0)

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            s3.delete(self.url(name))

    def _copy_claimed(self, name: str) -> str | None:
        """The draft, unless another writer has finished the folder."""
        if not (text := self.read(claim := f"{name}/{_CLAIM}")):
            return None
        draft, sizes = json.loads(text)
        source, target = self.root / draft, self.root / name
        try:
            deque(in_threads(lambda n: s3.copy(source / n, target / n, sizes[n]), sizes), 0)
        except (FileNotFoundError, s3.Refused):
            if self.read(claim) != text:
                return None
            if all(in_threads(lambda n: (source / n).is_file(), sizes)):
                raise
            if self.read(claim) == text:
                self.delete([*(f"{name}/{each}" for each in sizes), claim])
            raise Outage(f"the draft of {target} has been deleted; run again") from None
        self.replace(claim, b"")
        return str(draft)

    def _name(self, found: s3.Found) -> str:
        return found.url[len(self.root) + 1 :]


def require_conditional_writes(root: S3Path) -> None:
    """Some stores accept the condition and overwrite all the same, so it is tried."""
    probe = root / draft_name()
    try:
        s3.write(probe, [b"first"])
        s3.write(probe, [b"second"])
        honoured = s3.read(probe) == b"first"
    except s3.Refused as error:
        if error.code != "NotImplemented":
            raise
        honoured = False
    s3.delete(probe)
    if not honoured:
        raise UserError(
            f"the server of {root} ignores conditional writes (If-None-Match), so two workers "
            "could overwrite each other; upgrade it, or use another store"
        )


def _cache() -> Store:
    root = Path(os.environ.get("PAGEMILL_CACHE") or Path.home() / ".cache/pagemill", "s3")
    for entry in root.glob("*"):
        with suppress(OSError):
            if time.time() - entry.stat().st_mtime > _CACHE_SECONDS:
                # Renamed first, so that half an entry is never taken for a whole one.
                shutil.rmtree(entry.rename(root / draft_name()))
    return FolderStore(root)
