"""Finds the user's files on S3, by the rules that hold for a folder."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from pagemill.engine import s3
from pagemill.engine.errors import UserError
from pagemill.engine.filenames import is_litter
from pagemill.engine.s3_path import S3Path, literal_start
from pagemill.engine.store import MARKER


def find_objects(given: S3Path, stores: set[str]) -> Iterator[tuple[s3.Found, bool]]:
    """Those of a key, a prefix or a pattern, each with whether its whole folder is listed too.

    Adds to `stores` those that it meets. Their objects that sort before the marker are given.
    """
    if given != given.parent and (found := s3.head(given)):
        yield found, False
    elif given.is_dir():
        yield from ((each, True) for each in _below(given, f"{given}/", stores))
    elif (start := literal_start(given)) == given:
        raise UserError(f"no object or prefix at {given}; check the URL")
    else:
        top = S3Path(start.rpartition("/")[0])
        pattern, matched = given[len(top) + 1 :].split("/"), False
        for each in _below(top, start, stores):
            if _matches(each.url[len(top) + 1 :].split("/"), pattern):
                matched = True
                yield each, False
        if not matched:
            raise UserError(f"nothing matches {given}; check the pattern")


def _below(top: S3Path, prefix: str, stores: set[str]) -> Iterator[s3.Found]:
    objects = s3.scan(prefix)
    while each := next(objects, None):
        folder, _, name = each.url.rpartition("/")
        if name == MARKER and folder != top:
            stores.add(f"{folder}/")
            objects = s3.scan(prefix, after=f"{folder}/\U0010ffff")  # it may hold millions
        elif not any(map(is_litter, each.url[len(top) + 1 :].split("/"))):
            yield each


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """Also when a folder above the object does."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(parts[skip:], pattern[1:]) for skip in range(len(parts)))
    return bool(parts) and fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
