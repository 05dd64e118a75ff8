"""Reads the text files that users write: every one is decoded here, and all their JSON parsed."""

import io
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from itertools import count
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, StrictStr, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, to_json

from pagemill.engine.errors import UserError
from pagemill.engine.s3_path import Location

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

MOST_BYTES = 50_000_000
# A file of records grows with the corpus. While it is decoded, it is in memory several times.
_MOST_RECORD_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4
_RECORD_FILE = re.compile(r"\.jsonl?$", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\A---\n[\w-]+:.*\n(?:(?:[\w-]+:.*|[ \t#].*|- .*|)\n)*?---\n")
_TOO_DEEP = "it is nested more than 200 deep"
_GAP = re.compile(r"[\s\ufeff]*")
_JSON_FIXES = {
    r"\s*\Z": "the file is cut short, so copy or export it again",
    r"[]},]": "remove the comma before it, or the stray sign",
    r"//|/\*|#": "JSON has no comments, so remove it",
    r"['“”‘’]": 'use straight double quotes (")',
    r"\\|u": r"write each backslash as \\",
    r"\0": "part of it is UTF-16, as PowerShell's >> appends, so write it again in one encoding",
    r"[\0-\x1f]": r"close the quotes, or write a line break as \n and a tab as \t",
    r"None|True|False": "write null, true or false",
    r'"[^"]*\Z': "the file is cut short, so copy or export it again",
}
"""By what stands where the parser stopped."""

Printed = Annotated[StrictStr, BeforeValidator(lambda it: str(it) if type(it) is int else it)]
"""A page's text. A page number may come as a number, but 12.50 would have lost a digit."""


class Json(BaseModel):
    """An object in somebody else's file, which may hold more than we read."""

    model_config = ConfigDict(coerce_numbers_to_str=True, extra="allow", allow_inf_nan=False)


def check_size(path: Location, most: int = MOST_BYTES) -> None:
    if isinstance(path, Path) and path.stat().st_size > most:
        raise UserError(f"{path} is over {most // 10**6:,} MB; split it into smaller files")


def read_text(path: Location, read: Callable[[], bytes] | None = None) -> str:
    """From UTF-8, -16 or -32. A code page could only be guessed, and a wrong guess is mojibake."""
    check_size(path, _MOST_RECORD_BYTES if _RECORD_FILE.search(path.name) else MOST_BYTES)
    data = (read or path.read_bytes)()
    try:
        text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{path} is not UTF-8 text: line {line} has the byte 0x{error.object[error.start]:02X}"
            ", as in Windows-1252, GBK or a file cut short; save it as UTF-8"
        ) from None
    return text.replace("\n\ufeff", "\n")  # files that were joined keep their byte order marks


def without_front_matter(markdown: str, *, any_case: bool = False) -> str:
    """Tools write keys in lower case. A page may print a rule, and then "Date: 3 May"."""
    found = _FRONT_MATTER.match(markdown)
    if found and (re.match("---\n[a-z_]", markdown) or (any_case and "\n\n" not in found[0])):
        return markdown[found.end() :]
    return markdown


def parse_records(model: type[M], text: str, path: Location, what: str) -> Iterator[M]:
    """`what` completes "is not", as in "a page"."""
    for (start, item), value in json_records(text, path):
        try:
            yield model.model_validate_json(to_json(value))
        except (ValidationError, PydanticSerializationError) as error:
            place = f"item {item}" if item else f"line {_line(text, start)}"
            raise UserError(f"{place} of {path} is not {what}: {_fault(error)}; mend it") from None


def json_records(text: str, path: Location) -> Iterator[tuple[tuple[int, int], Any]]:
    """The items of an array, or values that follow each other, whatever the file's suffix.

    Each comes with where its value starts and, in an array, its number.
    """
    # pandas writes NaN for an empty cell.
    decoder = json.JSONDecoder(object_pairs_hook=_object, parse_constant=lambda _: None)
    end = 0
    while (start := _past_gap(text, end)) < len(text):
        try:
            if text[start] == "[":
                end = yield from _items(decoder, text, start)
            else:
                value, end = decoder.raw_decode(text, start)
                yield (start, 0), value
        except json.JSONDecodeError as error:
            raise UserError(f"{path} is not valid JSON: {_syntax(error)}") from None
        except (ValueError, RecursionError) as error:
            cause = error if isinstance(error, ValueError) else _TOO_DEEP
            raise UserError(f"{path}, from line {_line(text, start)}: {cause}; mend it") from None


def _items(
    decoder: json.JSONDecoder, text: str, start: int
) -> Generator[tuple[tuple[int, int], Any], None, int]:
    """One at a time, since as objects they are many times as large. Returns the array's end."""
    end = _past_gap(text, start + 1)
    for item in count(1):
        if text.startswith("]", end):
            break
        if item > 1:
            if not text.startswith(",", end):
                raise json.JSONDecodeError("Expecting ',' delimiter", text, end)
            end = _past_gap(text, end + 1)
        value, end = decoder.raw_decode(text, end)
        yield (start, item), value
        end = _past_gap(text, end)
    return end + 1


def _past_gap(text: str, place: int) -> int:
    return gap.end() if (gap := _GAP.match(text, place)) else place


def parse_json(adapter: TypeAdapter[T], text: str, problem: str) -> T:
    """For a file that Pagemill wrote."""
    try:
        return adapter.validate_json(text)
    except ValidationError as error:
        raise UserError(f"{problem}: {_fault(error)}; mend it") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {key!r} twice")
    return found


def _line(text: str, place: int) -> int:
    return text.count("\n", 0, place) + 1


def _syntax(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :]
    fix = next((fix for sign, fix in _JSON_FIXES.items() if re.match(sign, rest)), "mend it")
    cause = error.msg.removesuffix(" at")
    return f"{cause} at line {error.lineno}, column {error.colno}, before {rest[:20]!r}; {fix}"


def _fault(error: ValidationError | PydanticSerializationError) -> str:
    if not isinstance(error, ValidationError):
        return (
            r"it has half a character, such as \ud83d" if "surrogate" in str(error) else _TOO_DEEP
        )
    first = error.errors()[0]
    if first["type"] == "json_invalid" and "recursion" in first["msg"]:
        return _TOO_DEEP
    return first["msg"] + (f" at {'.'.join(map(str, first['loc']))}" if first["loc"] else "")
