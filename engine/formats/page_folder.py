"""A page folder: images, `metadata.jsonl` and `rejects.jsonl`, as Hugging Face's `imagefolder`."""

from collections.abc import Callable, Iterator
from pathlib import PureWindowsPath

from pydantic import TypeAdapter

from pagemill.engine.document import Kind, Outline
from pagemill.engine.s3_path import Location
from pagemill.engine.textfiles import Json, parse_json, read_text

METADATA, REJECTS = "metadata.jsonl", "rejects.jsonl"


class RowBlock(Json):
    id: str = ""
    kind: Kind
    markdown: str
    outline: Outline | None = None
    rotation: int = 0


class Row(Json):
    file_name: str = ""
    id: str | None = None
    source: str | None = None
    page: int | None = None
    markdown: str | None = None
    blocks: list[RowBlock] | None = None
    family: str | None = None
    capture: str | None = None
    licence: str | None = None

    @property
    def name(self) -> str:
        return self.id or PureWindowsPath(self.file_name).stem

    @property
    def faithful_blocks(self) -> list[RowBlock]:
        """The blocks, unless somebody has corrected the Markdown and left them as they were."""
        blocks = self.blocks or []
        same = " ".join(block.markdown for block in blocks).split() == (self.markdown or "").split()
        return blocks if same else []


def read_rows(metadata: Location, read: Callable[[Location], str] = read_text) -> Iterator[Row]:
    adapter = TypeAdapter(Row)
    for number, line in enumerate(read(metadata).split("\n"), 1):
        if line.strip():
            yield parse_json(adapter, line, f"line {number} of {metadata} is not a page")
