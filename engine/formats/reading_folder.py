"""What `pagemill annotate` writes: `readings.jsonl`, and `<id>.md` for each usable reply."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import TypeAdapter

from pagemill.engine.experts import Adapter
from pagemill.engine.textfiles import Json, parse_json, read_text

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


def read_readings(path: Path) -> Iterator[ReadingRow]:
    adapter = TypeAdapter(ReadingRow)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            yield parse_json(adapter, line, f"line {number} of {path} is not a reading")
