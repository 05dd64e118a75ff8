"""A place on S3, with as much of `Path` as lets one piece of code read from either."""

import os
import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import BinaryIO, Literal, cast

from pagemill.engine import s3


class S3Path(str):
    """A whole URL. Keys are taken as they are spelt: `..` and `//` mean nothing on S3."""

    __slots__ = ()

    def __truediv__(self, name: str | Path) -> "S3Path":
        return self if str(name) in ("", ".") else S3Path(f"{self}/{str(name).removeprefix('./')}")

    @property
    def name(self) -> str:
        return self.rpartition("/")[2]

    @property
    def parent(self) -> "S3Path":
        return S3Path(self.rpartition("/")[0]) if self.count("/") > 2 else self

    @property
    def stem(self) -> str:
        return posixpath.splitext(self.name)[0]

    @property
    def suffix(self) -> str:
        return posixpath.splitext(self.name)[1]

    def with_name(self, name: str) -> "S3Path":
        return self.parent / name

    def absolute(self) -> "S3Path":
        return self

    def is_file(self) -> bool:
        return self != self.parent and s3.head(self) is not None

    def is_dir(self) -> bool:
        return any(s3.scan(f"{self}/", page=2))

    def open(self, mode: Literal["rb"]) -> BinaryIO:
        return cast(BinaryIO, s3.Reader(self))

    def read_bytes(self) -> bytes:
        return s3.read(self)

    def glob(self, pattern: str) -> Iterator["S3Path"]:
        """Objects only."""
        wanted = pattern.split("/")
        for found in s3.scan(f"{self}/{literal_start(pattern)}", deep=len(wanted) > 1):
            parts = found.url[len(self) + 1 :].split("/")
            if len(parts) == len(wanted) and all(map(fnmatchcase, parts, wanted)):
                yield S3Path(found.url)


Location = Path | S3Path


def location(given: object) -> Location:
    """Raises ValueError, which argparse and pydantic both put into their own words."""
    if isinstance(given, Path):
        return given
    if not isinstance(given, str):
        raise ValueError("it must be a path or an s3:// URL, in quotes")
    if "://" not in given:
        return Path(os.path.expanduser(given))
    if re.match("[^/]*//[^/]*[:@].*@|[^/]*//[^/]*@", given):  # not quoted, since it holds a secret
        raise ValueError("a URL may not hold credentials; give them as AWS_ variables")
    if not re.match(r"s3://[\w.-]+(/|$)", given):
        raise ValueError(f"{given} is a URL, but not s3://BUCKET/PREFIX; give that or a local path")
    if re.match(r"s3://[^/]*--x-s3(/|$)", given):
        raise ValueError(
            f"{given} is in a directory bucket, which lists its keys in no order; "
            "use a general purpose bucket"
        )
    return S3Path(given.rstrip("/"))


def written(path: Location) -> float:
    if isinstance(path, Path):
        return path.stat().st_mtime
    return found.written if (found := s3.head(path)) else 0.0


def literal_start(pattern: str) -> str:
    return re.split(r"[*?[]", pattern)[0]
