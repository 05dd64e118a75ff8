"""What `pagemill annotate` writes: `readings.jsonl`, and `<id>.md` for each usable reply."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from pagemill.engine.errors import UserError
from pagemill.engine.experts import Adapter
from pagemill.engine.textfiles import Json, parse_json

READINGS = "readings.jsonl"


class ReadingRow(Json):
    id: str  # the page's, in its folder
    adapter: Adapter
    model: str
    pixels: str  # digest of the image that was read
    width: int
    height: int
    reply: str
    stop: str
    request: str = ""  # digest of all that shaped the reply, the image aside


_ROW = TypeAdapter(ReadingRow)


class Bookmark(NamedTuple):
    """Where a reading is in its file, for commands that have too many to hold."""

    path: Path
    start: int
    id: str
    pixels: str

    def read(self) -> ReadingRow:
        with self.path.open("rb") as file:
            file.seek(self.start)
            line = file.readline()
        with suppress(ValueError):
            if (row := _ROW.validate_json(line.removeprefix(BOM_UTF8))).id == self.id:
                return row
        raise UserError(f"{self.path} changed while it was being read; run again")


def read_readings(path: Path) -> Iterator[ReadingRow]:
    return (row for row, _ in mark_readings(path))


def mark_readings(path: Path) -> Iterator[tuple[ReadingRow, Bookmark]]:
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                text = line.decode("utf-8-sig")
            except UnicodeDecodeError:
                raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
            if text.strip():
                row = parse_json(_ROW, text, f"line {number} of {path} is not a reading")
                yield row, Bookmark(path, file.tell() - len(line), row.id, row.pixels)
