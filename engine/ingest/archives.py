"""Unpacks zip and tar archives as plain files, in one pass and within stated limits."""

import bz2
import errno
import gzip
import lzma
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, cast

from pagemill.engine.document import Reject
from pagemill.engine.errors import Outage, Rejected
from pagemill.engine.filenames import is_litter
from pagemill.engine.identity import digest
from pagemill.engine.ingest.listing import Listed, as_text, on_disk

MAX_MEMBERS = 1_000_000
MAX_BYTES = 256 << 30
MAX_RATIO = 200
RATIO_FREE_BYTES = 256 << 20  # a few uncompressed scans of white paper do shrink a thousandfold

_NAME_BYTES, _FOLDER_BYTES = 200, 600
_DAMAGE = (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError)
_COMPRESSED: dict[bytes, Callable[[Path], object]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
# Office and XPS; OpenDocument and EPUB; Java and Android; Apple's iWork.
_DOCUMENT_PARTS = {"[Content_Types].xml", "mimetype", "META-INF/MANIFEST.MF", "Index/Document.iwa"}

Member = tuple[str, Callable[[], IO[bytes]]]
"""A name, and a way to open the bytes before the next member is asked for."""


def archive_format(path: Path, head: bytes) -> str | None:
    if head.startswith((b"PK\3\4", b"PK\5\6", b"PK00PK")):
        with _as_rejection(), zipfile.ZipFile(path) as archive:
            if _DOCUMENT_PARTS.intersection(archive.namelist()):
                raise Rejected("unsupported", "an office document or e-book; export it as a PDF")
        return "ZIP"
    compressed = head.startswith(tuple(_COMPRESSED))
    if compressed:
        with _as_rejection(), _decompress(path) as stream:
            head = stream.read(tarfile.BLOCKSIZE)
    with suppress(tarfile.HeaderError):
        tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "surrogateescape")
        return "TAR"
    if compressed:
        raise Rejected("unsupported", "compressed, but not a tar archive; decompress it first")
    return None


def unpack(archive: Listed, format: str, into: Path) -> list[Reject]:
    """Writes the members under the empty folder `into`, and returns those that it could not."""
    with on_disk(archive) as path:
        return _unpack(path, archive.source, format, into)


def _unpack(path: Path, archive: str, format: str, into: Path) -> list[Reject]:
    rejects: list[Reject] = []
    folders: dict[tuple[str, ...], Path] = {(): into}
    clashes: Counter[Path] = Counter()
    members = _zip_members if format == "ZIP" else _tar_members
    seen = 0
    try:
        for name, opener in members(path):
            parts = [as_text(part) for part in re.split(r"[/\\]", name) if part.strip(".")]
            if any(map(is_litter, parts)):
                continue
            seen += 1
            try:
                with _as_rejection(), opener() as stream:
                    _write(stream, _place(parts or ["unnamed"], folders, clashes))
            except Rejected as why:
                source = "/".join([archive, *parts])
                rejects.append(Reject(source, None, why.reason, why.detail))
    except Rejected as why:
        if why.reason != "unreadable" or not seen:
            raise
        detail = f"only its first {seen} members could be reached: {why.detail}"
        rejects.append(Reject(archive, None, why.reason, detail))
    if not seen:
        raise Rejected("unreadable", "the archive holds no files")
    return rejects


@contextmanager
def _as_rejection() -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, zipfile.BadZipFile, tarfile.TarError, NotImplementedError) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise Outage("the disk filled up while an archive was being unpacked") from error
        reason = "unsupported" if isinstance(error, NotImplementedError) else "unreadable"
        raise Rejected(reason, str(error) or "the archive ends early") from error


def _check_limits(path: Path, members: int, size: int) -> None:
    if members > MAX_MEMBERS:
        raise Rejected("too_large", f"the archive has over {MAX_MEMBERS:,} members")
    if size > MAX_BYTES:
        raise Rejected("too_large", f"the archive unpacks to over {MAX_BYTES >> 30} GiB")
    if size > RATIO_FREE_BYTES and size > MAX_RATIO * path.stat().st_size:
        raise Rejected("too_large", f"the archive unpacks to over {MAX_RATIO} times its size")


def _zip_members(path: Path) -> Iterator[Member]:
    def open_member(member: zipfile.ZipInfo) -> IO[bytes]:
        if member.flag_bits & 1:
            raise Rejected("encrypted", "unpack the archive with its password first")
        if stat.S_ISLNK(member.external_attr >> 16):
            raise Rejected("unsupported", "a link or a device, not a file")
        return archive.open(member)

    with _as_rejection(), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        # zipfile never gives more than a member's declared size.
        _check_limits(path, len(members), sum(member.file_size for member in members))
        for member in members:
            name = member.filename
            if not member.flag_bits & 0x800:  # many programs write UTF-8 without saying so
                with suppress(UnicodeError):
                    name = name.encode("cp437").decode()
            if member.file_size or not name.endswith(("/", "\\")):
                yield name, partial(open_member, member)


def _tar_members(path: Path) -> Iterator[Member]:
    def open_member(member: tarfile.TarInfo) -> IO[bytes]:
        if not member.isreg():
            raise Rejected("unsupported", "a link or a device, not a file")
        return cast(IO[bytes], archive.extractfile(member))

    with _as_rejection(), _decompress(path) as stream, tarfile.TarFile(fileobj=stream) as archive:
        size = 0
        for count, member in enumerate(iter(archive.next, None), 1):
            size += member.offset_data - member.offset + max(member.size, 0)
            _check_limits(path, count, size)
            archive.members.clear()  # type: ignore[attr-defined]  # or it keeps every header
            if not member.isdir():
                yield member.name, partial(open_member, member)
        # tarfile takes a damaged header for the end. Reading on also verifies a checksum.
        if stream.tell() % tarfile.BLOCKSIZE or stream.read(1 << 20).strip(b"\0"):
            raise Rejected("unreadable", "a member's header is damaged")


def _decompress(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        head = file.read(tarfile.BLOCKSIZE)
    for mark, opener in _COMPRESSED.items():
        if head.startswith(mark):
            return cast(IO[bytes], opener(path))
    return path.open("rb")


def _place(parts: list[str], folders: dict[tuple[str, ...], Path], clashes: Counter[Path]) -> Path:
    """A free path for a member, as near to its own as the file system allows."""
    *above, name = map(_short, parts)
    if len(joined := "/".join(above).encode()) > _FOLDER_BYTES:
        above = [digest(joined)]
    key: tuple[str, ...] = ()
    for part in above:
        parent, key = folders[key], (*key, part)
        if key not in folders:
            folders[key] = _free(parent / part, clashes)
            folders[key].mkdir()
    return _free(folders[key] / name, clashes)


def _short(name: str) -> str:
    name = name.replace("\0", "")
    if len(name.encode()) <= _NAME_BYTES:
        return name or "unnamed"
    # The digest leaves the suffix out, so that a label stays beside its image.
    stem, suffix = Path(name).stem.encode(), Path(name).suffix[:10]
    return f"{stem[:150].decode(errors='ignore')}-{digest(stem)[:8]}{suffix}"


def _free(wanted: Path, clashes: Counter[Path]) -> Path:
    path = wanted
    while path.exists():
        clashes[wanted] += 1
        path = wanted.with_name(f"{wanted.stem} ({clashes[wanted] + 1}){wanted.suffix}")
    return path


def _write(stream: IO[bytes], path: Path) -> None:
    try:
        with path.open("xb") as file:
            shutil.copyfileobj(stream, file)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
